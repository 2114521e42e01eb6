"""The release that each package or script was written for, found as the run time finds it."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterable
from importlib.util import decode_source
from pathlib import Path
from typing import NamedTuple

from aliasing.catalog.resolver import Resolver
from aliasing.runtime.dating.ages import CURRENT, Age
from aliasing.runtime.dating.dater import Dater
from aliasing.tools.analysis import transformers

_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg", ".git")


class Date(NamedTuple):
    path: str  # of a package's folder, or of a script
    vllm: Age
    transformers: Age


class Dates:
    """``given`` is the release that the user has named for all the code, CURRENT, or None."""

    def __init__(self, resolver: Resolver, given: str | None) -> None:
        self.is_given = given is not None
        #: By path, each that has been asked for.
        self.found: dict[str, Date] = {}
        source = "--written-for or pyproject.toml says so"
        self._given = Age(given, source) if given == CURRENT else Age(given or "", source, given or "", is_firm=True)
        self._dater = Dater(lambda library: resolver if library == "vllm" else transformers.resolver_for(resolver))
        self._catalog = resolver.catalog
        self._top_of = functools.cache(_top_of)

    def of(self, file: str) -> Date:
        top = self._top_of(Path(os.path.abspath(file)).parent)
        path = file if top is None else str(top) if os.path.isabs(file) else os.path.relpath(top)
        if self.is_given:
            return self.found.setdefault("", Date("", self._given, Age()))
        if top and top.name in ("vllm", "transformers"):
            return Date(path, Age(), Age())
        if path not in self.found:
            dated = self._dater.date(top.name if top else "__main__", os.path.abspath(path))
            self.found[path] = Date(path, _settled(dated.vllm, top), dated.transformers)
        return self.found[path]

    def would_be_as_old(self, contents: Iterable[bytes], releases: Iterable[str]) -> bool:
        """Whether the code of one of these files alone would date it to each of these releases of vLLM, or earlier."""
        needed = [self._catalog.rank(each) for each in releases if self._catalog.knows(each)]
        found = (self._dater.date_source("__main__", decode_source(each)).vllm.release for each in contents)
        return not needed or any(
            self._catalog.knows(each) and self._catalog.rank(each) <= min(needed) for each in found
        )


def _settled(age: Age, package: Path | None) -> Age:
    """Its ``earliest`` is the release on which a use must have worked, to count as broken since.

    An installed package is taken to have worked on the latest release that is possible. Other code may be half ported,
    and so mix releases: unless its date is firm, all its uses count.
    """
    is_installed = package is not None and any(package.parent.glob("*.dist-info"))
    return age._replace(earliest=age.release if age.is_firm or is_installed else "")


def _top_of(folder: Path) -> Path | None:
    """The top-level package that a folder is in. A folder on the way there need not have an ``__init__.py``."""
    top = None
    for each in (folder, *folder.parents):
        if not each.name.isidentifier() or any((each / name).exists() for name in _PROJECT_FILES):
            break
        if each.parent.name in ("site-packages", "dist-packages"):
            return each
        top = each if (each / "__init__.py").is_file() else top
    return top
