"""Finds the calls in a file that reach a definition by its old path, and rely on its parameters as they were then.

The path tells which parameters the caller means. The definition cannot: it is one object, whichever path led to it.
"""

from __future__ import annotations

import ast
import linecache
import warnings
from collections.abc import Iterable, Iterator
from itertools import takewhile

from aliasing import notices
from aliasing.catalog.parameters import Change, Given, ParameterChanges
from aliasing.catalog.resolver import Resolver
from aliasing.catalog.stints import Place


class OldPaths:
    """One file's ways to vLLM. Names are not scoped: each stands for all that any of ``statements`` imports as it."""

    def __init__(self, statements: Iterable[ast.AST], changes: ParameterChanges) -> None:
        self._changes = changes
        self._paths: dict[str, list[str]] = {}
        for name, path in (pair for node in statements for pair in _imports(node)):
            if path.partition(".")[0] == "vllm":
                self._paths.setdefault(name, []).append(path)

    def stale(self, node: ast.AST) -> Iterator[tuple[ast.Call, list[Change]]]:
        """The call itself, or for a class the calls of its base's constructor, with the changes that affect it."""
        for call, callee, skipped in _calls(node) if self._paths else ():
            if changes := [change for change in self._lookup(callee) if change.affects(_given(call, skipped))]:
                yield call, changes

    def _lookup(self, node: ast.expr) -> list[Change]:
        attributes: list[str] = []
        while isinstance(node, ast.Attribute):
            attributes.insert(0, node.attr)
            node = node.value
        if not isinstance(node, ast.Name):
            return []
        for root in self._paths.get(node.id) or [f"{module}.{node.id}" for module in self._paths.get("*", ())]:
            module, _, name = ".".join([root, *attributes]).rpartition(".")
            if changes := list(self._changes.of(Place(module, name))):
                return changes
        return []


def stale_calls(tree: ast.Module, changes: ParameterChanges) -> list[tuple[int, Change]]:
    """Each with its line, in order."""
    nodes = [node for node in ast.walk(tree) if type(node) in (ast.Call, ast.ClassDef, ast.Import, ast.ImportFrom)]
    paths = OldPaths(nodes, changes)
    return sorted((call.lineno, change) for node in nodes for call, found in paths.stale(node) for change in found)


def _given(call: ast.Call, skipped: int) -> Given:
    count = len(list(takewhile(lambda argument: not isinstance(argument, ast.Starred), call.args)))
    keywords = {keyword.arg for keyword in call.keywords}
    return Given(count - skipped, keywords, count == len(call.args) and None not in keywords)


def _imports(node: ast.AST) -> Iterator[tuple[str, str]]:
    """Each name that is bound, with its dotted path. For a star, the module's."""
    if isinstance(node, ast.Import):
        for alias in node.names:
            root = alias.name.partition(".")[0]
            yield (alias.asname, alias.name) if alias.asname else (root, root)
    elif isinstance(node, ast.ImportFrom) and not node.level:
        for alias in node.names:
            yield alias.asname or alias.name, f"{node.module}.{alias.name}".removesuffix(".*")


def _calls(node: ast.AST) -> Iterator[tuple[ast.Call, ast.expr, int]]:
    """Each call with what it calls, and how many of its arguments are ``self``."""
    match node:
        case ast.Call(func=ast.Attribute(attr="__init__", value=cls)):
            yield node, cls, 1
        case ast.Call(func=ast.Subscript(value=callee)) | ast.Call(func=callee):  # A Triton kernel is given its grid.
            yield node, callee, 0
        case ast.ClassDef(bases=[base, *_]):
            inits = (member for member in node.body if getattr(member, "name", "") == "__init__")
            for part in (part for init in inits for part in ast.walk(init)):
                match part:
                    case ast.Call(func=ast.Attribute(attr="__init__", value=ast.Call(func=ast.Name(id="super")))):
                        yield part, base.value if isinstance(base, ast.Subscript) else base, 0


class Reviewer:
    """Warns of such calls at run time, as the file that has them imports the name."""

    def __init__(self, resolver: Resolver) -> None:
        self.changes = ParameterChanges(resolver)
        self._reviewed: set[tuple[str, str]] = set()
        self._found: dict[str, list[tuple[int, Change]]] = {}

    def review(self, module: str) -> None:
        """Read the file that is using the legacy ``module``."""
        frame = notices.caller()
        path = frame.f_code.co_filename
        if (path, module) in self._reviewed:
            return
        self._reviewed.add((path, module))
        if path not in self._found:
            text = "".join(linecache.getlines(path, frame.f_globals))
            if any(name in text for name in self.changes.names(module)):
                self._found[path] = self._read(text)
        for line, change in self._found.get(path, ()):
            if change.place.module == module:  # The file may have other old paths in a branch that does not run.
                notices.legacy_use(change.label, message=change.message, always_warn=True, line=line)

    def _read(self, text: str) -> list[tuple[int, Change]]:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # Its bad escapes were reported when it was compiled.
                tree = ast.parse(text)
        except (SyntaxError, ValueError, RecursionError):  # It has been edited since, or the stack is too deep.
            return []
        return stale_calls(tree, self.changes)
