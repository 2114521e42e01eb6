"""The vLLM that questions are answered for: one that is installed, or a release as the catalog describes it."""

from __future__ import annotations

import os
import sys
from importlib.machinery import EXTENSION_SUFFIXES, SourceFileLoader
from typing import Protocol

from aliasing.catalog.periods import Place
from aliasing.catalog.store import Catalog
from aliasing.imports.locate import locate


class Tree(Protocol):
    #: What it calls itself. Nightlies and forks report anything.
    version: str

    def has(self, place: Place) -> bool:
        """Whether the module exists and, for a name, whether its top level mentions that name."""

    def is_open(self, module: str) -> bool:
        """Whether the module may have names that it does not mention: by a star import or a ``__getattr__``."""


class InstalledTree:
    """The files of an installed vLLM. Nothing is imported."""

    def __init__(self, directory: str) -> None:
        self.directory = directory
        self.version = self._read_version()
        self._mentions: dict[str, frozenset[str]] = {}

    @classmethod
    def find(cls, root: str = "vllm") -> InstalledTree | None:
        directory = cls.directory_on_path(root)
        return cls(directory) if directory else None

    @staticmethod
    def directory_on_path(root: str = "vllm") -> str | None:
        spec = locate(root)
        folders = list(spec.submodule_search_locations or ()) if spec else []
        if spec and spec.origin is None:  # Python takes a clone named vllm for a namespace package.
            folders[:0] = (inner for each in folders[:] if os.path.isdir(inner := os.path.join(each, root)))
        return next(map(str, folders), None)

    def source(self, module: str) -> str | None:
        """The path of the module's Python file."""
        stem = self._stem(module)
        return next(filter(os.path.isfile, (os.path.join(stem, "__init__.py"), f"{stem}.py")), None)

    def has(self, place: Place) -> bool:
        if place.name:
            loaded = getattr(sys.modules.get(place.module), "__dict__", {})
            is_ours = loaded.get("__name__") == place.module and str(loaded.get("__file__")).startswith(self.directory)
            return (is_ours and place.name in loaded) or not self._names(place.module).isdisjoint((place.name, "?"))
        stem = self._stem(place.module)
        if os.path.isdir(stem) and set(os.listdir(stem)) - {"__pycache__"}:  # An upgrade can leave that behind.
            return True
        return any(os.path.isfile(stem + suffix) for suffix in (".py", *EXTENSION_SUFFIXES))

    def is_open(self, module: str) -> bool:
        return not self._names(module).isdisjoint(("*", "__getattr__"))

    def _stem(self, module: str) -> str:
        return os.path.join(self.directory, *module.split(".")[1:])

    def _names(self, module: str) -> frozenset[str]:
        """The names in the module's top-level code, with "*" for a star import, or "?" if it does not compile."""
        if module not in self._mentions:
            path = self.source(module)
            try:
                code = SourceFileLoader(module, path).get_code(module) if path else None
                names = [*code.co_names, *(["*"] if ("*",) in code.co_consts else [])] if code else []
            except SyntaxError:
                names = ["?"]  # It counts as the home, so that importing it shows the error.
            self._mentions[module] = frozenset(names)
        return self._mentions[module]

    def _read_version(self) -> str:
        # The distribution's metadata is slow to read, and hardware builds have it under other names.
        for name in ("_version.py", "version.py", "__init__.py"):
            path = os.path.join(self.directory, name)
            if os.path.isfile(path):
                with open(path, encoding="utf-8", errors="replace") as file:
                    for line in file:
                        if line.startswith("__version__ ="):
                            return line.rpartition("=")[2].strip().strip("'\"")
        return "unknown"


class ReleaseTree:
    """A release that need not be installed."""

    def __init__(self, catalog: Catalog, version: str) -> None:
        self.version = version
        self._catalog = catalog
        self._rank = catalog.rank(version)

    def has(self, place: Place) -> bool:
        rank = self._catalog.rank
        return any(rank(period.first) <= self._rank <= rank(period.last) for period in self._catalog.periods(place))

    def is_open(self, module: str) -> bool:
        return False
