"""Finds the calls in a file that reach a definition by its old path, and rely on its parameters as they were then.

The path tells which parameters the caller means. The definition cannot: it is one object, whichever path led to it.
"""

from __future__ import annotations

import ast
import warnings
from collections.abc import Callable, Iterable, Iterator
from itertools import takewhile

from aliasing.catalog.drift import Drift, Given
from aliasing.catalog.periods import Place
from aliasing.source.references import imported

DriftOf = Callable[[Place], list[Drift]]


class OldPaths:
    """One file's ways to vLLM. Names are not scoped: each stands for all that any of ``statements`` imports as it."""

    def __init__(self, statements: Iterable[ast.AST], drift: DriftOf) -> None:
        self._drift = drift
        self._paths: dict[str, list[str]] = {}
        imports = (node for node in statements if isinstance(node, ast.Import | ast.ImportFrom))
        for name, path in (pair for node in imports for pair in imported(node)):
            if path.partition(".")[0] == "vllm":
                self._paths.setdefault(name, []).append(path.removesuffix(".*"))

    def stale(self, node: ast.AST) -> Iterator[tuple[ast.Call, list[Drift]]]:
        """The call itself, or for a class the calls of its base's constructor, with the changes that affect it."""
        for call, callee, skipped in _calls(node) if self._paths else ():
            if changes := [change for change in self._lookup(callee) if change.affects(_given(call, skipped))]:
                yield call, changes

    def _lookup(self, node: ast.expr) -> list[Drift]:
        attributes: list[str] = []
        while isinstance(node, ast.Attribute):
            attributes.insert(0, node.attr)
            node = node.value
        if not isinstance(node, ast.Name):
            return []
        for root in self._paths.get(node.id) or [f"{module}.{node.id}" for module in self._paths.get("*", ())]:
            module, _, name = ".".join([root, *attributes]).rpartition(".")
            if changes := self._drift(Place(module, name)):
                return changes
        return []


def stale_calls_in(text: str, drift: DriftOf) -> list[tuple[int, Drift]]:
    """Each with its line, in order."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Its bad escapes were reported when it was compiled.
            tree = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError):  # It has been edited since, or the stack is too deep.
        return []
    nodes = [node for node in ast.walk(tree) if type(node) in (ast.Call, ast.ClassDef, ast.Import, ast.ImportFrom)]
    paths = OldPaths(nodes, drift)
    return sorted((call.lineno, change) for node in nodes for call, found in paths.stale(node) for change in found)


def _given(call: ast.Call, skipped: int) -> Given:
    count = len(list(takewhile(lambda argument: not isinstance(argument, ast.Starred), call.args)))
    keywords = {keyword.arg for keyword in call.keywords}
    return Given(count - skipped, keywords, count == len(call.args) and None not in keywords)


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
