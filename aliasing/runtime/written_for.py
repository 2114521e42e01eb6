"""The release of vLLM that each package was written for. docs/written-for.md has the rules."""

import functools
import os
import sys
from collections.abc import Mapping
from types import FrameType
from typing import TYPE_CHECKING, NamedTuple

from aliasing import environment
from aliasing.catalog.resolver import Resolver
from aliasing.catalog.store import Catalog
from aliasing.imports.locate import locate

if TYPE_CHECKING:
    from aliasing.runtime.requirements import Installed

CURRENT = "current"
VARIABLE = "ALIASING_WRITTEN_FOR"

#: They make calls on behalf of other code, which is no longer on the stack.
RELAYS = frozenset({"asyncio", "concurrent", "multiprocessing", "ray", "threading"})

# Ray is optional, and passes vLLM's own calls on to its workers.
_ALWAYS_CURRENT = frozenset({"vllm", "transformers", "aliasing", "ray", *sys.stdlib_module_names}) - {"__main__"}


class Origin(NamedTuple):
    package: str
    release: str  # one of the catalog's, CURRENT, or empty where it is not known
    source: str = ""  # what says so
    restored: tuple[str, ...] = ()

    @property
    def is_known(self) -> bool:
        """Whether it was written for another release than the installed one."""
        return self.release not in ("", CURRENT)

    @property
    def is_vllms(self) -> bool:
        """Whether it is vLLM, what that requires, or the standard library."""
        return self is _OURS


_OURS = Origin("vllm", CURRENT)


class Origins:
    def __init__(self) -> None:
        self.resolver: Resolver | None = None
        self._found: dict[tuple[str, str], Origin] = {}
        self.said: set[str] = set()  # the releases that the user has been told are none
        self._doubts: dict[str, str] = {}
        self._restored: dict[str, dict[str, None]] = {}

    def use(self, resolver: Resolver | None) -> None:
        self.resolver, self._found, self._doubts = resolver, {}, {}
        vars(self).pop("installed", None)

    @property
    def catalog(self) -> Catalog:
        return self.resolver.catalog if self.resolver else Catalog()

    @functools.cached_property
    def installed(self) -> "Installed":
        from aliasing.runtime.requirements import Installed  # A script needs none.

        return Installed()

    def seen(self) -> list[Origin]:
        """The packages that have used vLLM, less those that are current by rule."""
        found = {origin.package: origin for origin in list(self._found.values()) if origin is not _OURS}
        return [origin._replace(restored=tuple(self._restored.get(name, ()))) for name, origin in found.items()]

    def note_restored(self, origin: Origin, label: str) -> None:
        self._restored.setdefault(origin.package, {})[label] = None

    def note_legacy(self, origin: Origin, last: str) -> None:
        """It has used something that no release after ``last`` has."""
        if self.resolver and self.resolver.catalog.knows(last) and self.resolver.is_after(last):
            self._doubts[origin.package] = min(
                last, self._doubts.get(origin.package, last), key=self.resolver.catalog.rank
            )

    def doubt(self, origin: Origin) -> str:
        """For a package whose release is not known: the last that had all that it has used, if that is not this one."""
        return "" if origin.release else self._doubts.get(origin.package, "")

    def of(self, namespace: Mapping[str, object]) -> Origin:
        """For a module's globals."""
        return self.of_package(package_of(namespace))

    def of_package(self, package: str) -> Origin:
        if package in _ALWAYS_CURRENT:
            return _OURS
        setting = os.environ.get(VARIABLE, "")
        if (package, setting) not in self._found:
            self._found[package, setting] = self._find(package)
        return self._found[package, setting]

    def is_set_for(self, package: str) -> bool:
        """Whether the variable names this package."""
        return self._set_for(package, *self.names_of(package)) is not None

    def for_all(self) -> Origin:
        return self._set_for("") or Origin("", "")

    def nearest(self) -> Origin:
        """Of the innermost code on the stack that is not vLLM's, for what vLLM does on its behalf."""
        frame: FrameType | None = sys._getframe(1)
        while frame and self.of(frame.f_globals) is _OURS:
            frame = frame.f_back
        return self.of(frame.f_globals) if frame else self.for_all()

    def names_of(self, package: str) -> list[str]:
        """The distributions that install it."""
        return self.installed.distributions_of(package, _path_of(package)) if package != "__main__" else []

    def _find(self, package: str) -> Origin:
        path = _path_of(package) if package != "__main__" else ""
        tree = self.resolver and self.resolver.tree
        if path.startswith(f"{getattr(tree, 'directory', '?')}{os.sep}"):  # vLLM ships some libraries.
            return _OURS
        names = self.names_of(package)
        if names and self.installed.needed_by_vllm.issuperset(names):
            return _OURS
        found = self._set_for(package, *names) or self._set_for("") or self._required_by(names)
        return (found or Origin("", ""))._replace(package=package)

    def _set_for(self, *names: str) -> Origin | None:
        settings = {_plain(name): text for name, text in environment.written_for().items()}
        text = next((settings[name] for name in map(_plain, names) if name in settings), None)
        if text is None:
            return None
        try:
            release = CURRENT if text == CURRENT else self.catalog.release_named(text)
        except LookupError as error:
            if text not in self.said:
                self.said.add(text)
                environment.say(f"{VARIABLE}: {error}; ignoring it")
            return None
        is_installed = self.resolver and self.resolver.position[:2] == (release, True)
        return Origin("", CURRENT if is_installed else release, f"{VARIABLE} says so")

    def _required_by(self, names: list[str]) -> Origin | None:
        """The nearest release that the requirement admits, unless it admits the installed one."""
        if self.resolver is None:
            return None
        catalog, now = self.resolver.catalog, self.resolver.catalog.rank(self.resolver.position.release)
        for name in names:
            specifiers = self.installed.on("vllm", name)
            admitted = [each.version for each in catalog.releases if any(each.version in one for one in specifiers)]
            if distances := {release: abs(catalog.rank(release) - now) for release in admitted}:
                release = min(distances, key=distances.__getitem__)
                text = " or ".join(dict.fromkeys(f"vllm{each}" for each in specifiers))
                return Origin("", release, f"{name} requires {text}") if distances[release] >= 1 else None
        return None


def package_of(namespace: Mapping[str, object]) -> str:
    """``python -m`` runs a package's module as ``__main__``, and a spawned worker runs the script again."""
    package = str(namespace.get("__package__") or namespace.get("__name__") or "__main__").partition(".")[0]
    return "__main__" if package == "__mp_main__" else package


def _path_of(package: str) -> str:
    spec = locate(package) if package.isidentifier() else None
    return str(spec and (spec.origin or next(iter(spec.submodule_search_locations or ()), None)))


def _plain(name: str) -> str:
    return name.lower().replace("-", "_").replace(".", "_")


ORIGINS = Origins()
