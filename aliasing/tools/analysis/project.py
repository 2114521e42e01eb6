"""The user's own modules, through which vLLM's names and classes may reach a file that never mentions it."""

from __future__ import annotations

import ast
import os
from typing import NamedTuple

from aliasing.source.files import Source, Unreadable, read_source
from aliasing.source.scopes import Import, Scope, statements

#: Characters of source whose trees are kept, so as not to parse them twice.
_MOST_KEPT = 1_000_000


class Imports(NamedTuple):
    """Each is a level and a dotted path."""

    everywhere: frozenset[tuple[int, str]] = frozenset()
    at_top: frozenset[tuple[int, str]] = frozenset()

    @classmethod
    def of(cls, source: Source) -> Imports:
        return cls(_paths(source.tree.body, deep=True), _paths(source.tree.body, deep=False))


class Project:
    """A module is known by its stem: its path without ``.py`` or ``/__init__.py``."""

    def __init__(self) -> None:
        #: The names that one module has been seen to take from another, with the path of that other.
        self.shared: set[tuple[str, str]] = set()
        self._imports: dict[str, Imports] = {}
        self._offers_vllm: dict[str, bool] = {}
        self._scopes: dict[str, Scope | None] = {}
        self._roots: dict[tuple[str, str], str | None] = {}
        self._files: dict[str, str | None] = {}
        self._kept: dict[str, Source] = {}
        self._room = _MOST_KEPT

    def stem(self, importer: str, level: int, dotted: str) -> str | None:
        """Where a module that the file ``importer`` asks for would be, if it is one of the project's."""
        parts = dotted.split(".") if dotted else []
        folder = os.path.dirname(importer)
        if level:
            return os.path.normpath(os.path.join(folder, *[os.pardir] * (level - 1), *parts))
        root = None if parts[0] == "vllm" else self._root(folder, parts[0])
        return root and os.path.join(root, *parts)

    def file(self, stem: str) -> str | None:
        if stem not in self._files:
            self._files[stem] = next(filter(os.path.isfile, (os.path.join(stem, "__init__.py"), f"{stem}.py")), None)
        return self._files[stem]

    def scope(self, stem: str) -> Scope | None:
        """The module's names, if any of them may stand for something of vLLM's."""
        path = self.file(stem)
        return self.any_scope(stem) if path and self._offers(path) else None

    def any_scope(self, stem: str) -> Scope | None:
        if (path := self.file(stem)) is None:
            return None
        if path not in self._scopes:
            source = self._kept.get(path) or _read(path)
            self._scopes[path] = Scope.of_file(source) if source else None
        return self._scopes[path]

    def forget(self) -> None:
        self._scopes.clear()

    def note_imports(self, path: str, imports: Imports) -> None:
        self._imports[os.path.abspath(path)] = imports

    def keep(self, source: Source) -> None:
        if len(source.text) <= self._room:
            self._room -= len(source.text)
            self._kept[os.path.abspath(source.path)] = source

    def kept(self, path: str) -> Source | None:
        return self._kept.pop(os.path.abspath(path), None)

    def imports(self, path: str) -> Imports:
        return self._imports.get(os.path.abspath(path), Imports())

    def may_reach_vllm(self, path: str) -> bool:
        """False for a file whose imports have not been noted."""
        path = os.path.abspath(path)
        return any(map(self._offers, self._imported_files(path, self._imports.get(path, Imports()).everywhere)))

    def _offers(self, start: str) -> bool:
        """Whether the module's top level imports vLLM, or a module of which that is so."""
        if start not in self._offers_vllm:
            seen, pending = {start}, [start]
            while pending:
                path = pending.pop()
                if path not in self._imports:
                    source = _read(path)
                    self._imports[path] = Imports(at_top=_paths(source.tree.body if source else [], deep=False))
                imports = self._imports[path].at_top
                if self._offers_vllm.get(path) or any(
                    not up and f"{name}.".startswith("vllm.") for up, name in imports
                ):
                    self._offers_vllm[start] = True
                    return True
                new = {file for file in self._imported_files(path, imports) - seen if self._offers_vllm.get(file, True)}
                seen |= new
                pending += new
            self._offers_vllm.update(dict.fromkeys(seen, False))
        return self._offers_vllm[start]

    def _imported_files(self, importer: str, imports: frozenset[tuple[int, str]]) -> set[str]:
        stems = (self.stem(importer, level, dotted) for level, dotted in imports)
        return {file for stem in stems if stem and (file := self.file(stem))}

    def _root(self, folder: str, top: str) -> str | None:
        """The nearest folder that could be on the import path, and that holds the module ``top``."""
        if (folder, top) not in self._roots:
            stem, above = os.path.join(folder, top), os.path.dirname(folder)
            is_here = (self.file(stem) or os.path.isdir(stem)) and not os.path.isfile(f"{folder}/__init__.py")
            self._roots[folder, top] = folder if is_here else None if above == folder else self._root(above, top)
        return self._roots[folder, top]


def _read(path: str) -> Source | None:
    try:
        return read_source(path)
    except Unreadable:
        return None  # It is reported if it is among the files to check.


def _paths(body: list[ast.stmt], deep: bool) -> frozenset[tuple[int, str]]:
    found: set[tuple[int, str]] = set()
    for node in statements(body, deep):
        if isinstance(node, Import):
            level, module = getattr(node, "level", 0), getattr(node, "module", None)
            found.update((level, f"{module}.{alias.name}" if module else alias.name) for alias in node.names)
            found.update([(level, module or "")] if isinstance(node, ast.ImportFrom) else [])
    return frozenset(found)
