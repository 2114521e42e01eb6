"""What ``ALIASING_WRITTEN_FOR`` says of a package."""

import os
from collections.abc import Callable, Iterable

from aliasing import environment
from aliasing.catalog.store import Catalog
from aliasing.runtime.dating.ages import CURRENT, VARIABLE


class Setting:
    """The variable is looked at for each question, since a program may set it late."""

    def __init__(self, catalog: Callable[[], Catalog]) -> None:
        self._catalog = catalog
        self._parsed: tuple[str, dict[str, str]] = "", {}
        #: The entries that the user has been told are no releases.
        self.said: set[str] = set()

    def entries(self) -> dict[str, str]:
        """Each release as it is written, by name. The entry for all code has an empty name."""
        value = os.environ.get(VARIABLE, "")
        if value != self._parsed[0]:
            self._parsed = value, {_plain(name): text for name, text in environment.written_for().items()}
        return self._parsed[1]

    def mentions(self, names: Iterable[str]) -> bool:
        entries = self.entries()
        return bool(entries) and any(_plain(name) in entries for name in names)

    def release(self, *names: str) -> str:
        """For the first of these that has an entry: one of the catalog's releases, CURRENT, or nothing."""
        entries = self.entries()
        text = next((entries[name] for name in map(_plain, names) if name in entries), "")
        if text in ("", CURRENT):
            return text
        try:
            return self._catalog().release_named(text)
        except LookupError as error:
            if text not in self.said:
                self.said.add(text)
                environment.say(f"{VARIABLE}: {error}; ignoring it")
            return ""


def _plain(name: str) -> str:
    return name.lower().replace("-", "_").replace(".", "_")
