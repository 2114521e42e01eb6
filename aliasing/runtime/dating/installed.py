"""Which distribution installed a package's files, and which distributions vLLM runs on."""

import os
import sys
from collections.abc import Iterator
from typing import NamedTuple

from aliasing.plan.releases import LIBRARIES
from aliasing.runtime.dating.cache import cached, own_stamp, stamp

#: Ray is optional, and passes vLLM's own calls on to its workers.
_ALSO_CURRENT = ("ray", "vllm_aliasing")
_INFO_SUFFIXES = (".dist-info", ".egg-info")


class Distribution(NamedTuple):
    info: str  # the path of its .dist-info or .egg-info
    name: str  # in lower case, with underscores
    version: str
    packages: tuple[str, ...]
    requires: tuple[str, ...]  # without its extras
    is_client: bool  # It is in the table of days, requires vLLM or transformers, or has an entry point of vLLM's.
    project: str  # the folder of an editable install

    def paths(self) -> Iterator[tuple[str, str]]:
        """Each top-level package that it installed, with its folder or file."""
        folders = [os.path.dirname(self.info), *([self.project, f"{self.project}/src"] if self.project else [])]
        for package in sorted({each.partition("/")[0] for each in self.packages} or {self.name}):
            paths = (os.path.join(folder, package + suffix) for folder in folders for suffix in ("", ".py"))
            if path := next(filter(os.path.exists, paths), ""):
                yield package, path


class Installed:
    """What is in the folders of ``sys.path``. After ``refresh``, no question reads a file or imports a module."""

    def __init__(self) -> None:
        self._path: list[str] = []
        self._folders: dict[str, list[Distribution]] = {}
        self._owners: dict[str, list[Distribution]] = {}  # by the path of a top-level package, without any suffix
        self._editable: list[Distribution] = []
        self._dependencies: set[str] = set()

    def refresh(self) -> None:
        """Take in the folders that have been put on the path since the last call."""
        path = [entry for entry in sys.path if isinstance(entry, str)]
        if path == self._path:
            return
        for entry in path:
            self.add(entry)
        self._path = path

    def add(self, folder: str) -> None:
        try:
            folder = os.path.abspath(folder)
        except FileNotFoundError:  # The working directory has been deleted.
            return
        if folder in self._folders:
            return
        found = _distributions_in(folder)
        owners: dict[str, list[Distribution]] = {}
        for each in found:
            for top in {package.partition("/")[0] for package in each.packages}:
                owners.setdefault(f"{folder}{os.sep}{top}", []).append(each)
        # Each is replaced whole, and the folder comes last, since another thread may be asking.
        self._owners = {**self._owners, **owners}
        self._editable = [*self._editable, *(each for each in found if each.project)]
        if found:
            self._dependencies = _dependencies([*self.all(), *found])
        self._folders = {**self._folders, folder: found}

    def all(self) -> list[Distribution]:
        return [each for found in self._folders.values() for each in found]

    def owners(self, package: str, path: str) -> list[Distribution]:
        """Those that installed the files at ``path``. Only a namespace package or a stray ``tests`` has several."""
        if not path or package == "__main__":
            return []
        found = self._owners.get(f"{os.path.dirname(os.path.normpath(path))}{os.sep}{package}")
        if found or not self._editable:
            return found or []
        # An editable install may list no packages. Its project may hold an environment, or other people's code.
        claiming = [each for each in self._editable if package in each.packages or not each.packages]
        real = os.path.realpath(path) if claiming else path
        return [each for each in claiming if _is_in_project(real, each.project)]

    def is_dependency(self, distribution: Distribution) -> bool:
        return distribution.name in self._dependencies


def _is_in_project(path: str, project: str) -> bool:
    """At its top, or in a folder such as ``src``."""
    folder = os.path.dirname(path)
    return project in (folder, os.path.dirname(folder))


def _distributions_in(folder: str) -> list[Distribution]:
    try:
        names = sorted(name for name in os.listdir(folder) if name.endswith(_INFO_SUFFIXES))
    except (OSError, ValueError):
        return []
    if not names:
        return []

    def summarise_all() -> list[tuple[str, str, str, tuple[str, ...], tuple[str, ...], bool, str]]:
        from aliasing.runtime.dating.distributions import summarise

        return [(info, *summarise(info)) for info in (os.path.join(folder, name) for name in names)]

    return [Distribution(*row) for row in cached(folder, (names, stamp(folder), own_stamp()), summarise_all)]


def _dependencies(distributions: list[Distribution]) -> set[str]:
    """vLLM, transformers, and what they require, directly or not. A hardware build of vLLM has another name."""
    requires: dict[str, tuple[str, ...]] = {}
    for each in distributions:
        requires.setdefault(each.name, each.requires)
    found = {*LIBRARIES, *(each.name for each in distributions if "vllm" in each.packages)}
    pending = list(found)
    while pending:
        new = set(requires.get(pending.pop(), ())) - found
        found |= new
        pending += new
    return found.union(_ALSO_CURRENT)
