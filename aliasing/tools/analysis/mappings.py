"""The keywords of a call, with those that ``**`` is seen to bring."""

from __future__ import annotations

import ast
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from aliasing.source.scopes import Binding, Function, Scope, statements
from aliasing.tools.analysis.guards import Spans, from_first_to_last

#: Of the assignments to one name, and of those to one of its keys, only so many are read: the nearest above a call.
_NEAREST = 6
_MOST_KEYS = 300
_DEEPEST = 3


class Keyword(NamedTuple):
    name: str
    node: ast.keyword | ast.Constant  # where it is written: in the call, or as a key of what ``**`` spreads
    value: ast.expr | None


class Arguments(NamedTuple):
    call: ast.Call
    keywords: list[Keyword]
    is_complete: bool  # False if ``**`` may bring further keywords


class _Body:
    """What the statements of one scope do to mappings."""

    def __init__(self, scope: Scope) -> None:
        self.sieved: set[str] = set()  # the names from which keys that are computed are taken out
        self.stored: dict[str, dict[str, list[ast.Constant]]] = defaultdict(dict)
        self._forks: dict[ast.stmt, tuple[ast.If | None, list[ast.stmt]]] = {}  # the nearest if, and its other side
        self._statements = list(statements(scope.node.body) if isinstance(scope.node, Function | ast.Module) else ())
        for node in self._statements:
            self._note(node)
        self._statements.sort(key=_start)
        for name, keys in scope.keys.items():
            for key in keys:
                if key.value in self.stored[name] or len(self.stored[name]) < _MOST_KEYS:
                    self.stored[name].setdefault(str(key.value), []).append(key)

    def _note(self, node: ast.stmt) -> None:
        match node:
            case ast.If() if node.orelse:
                for side, other in ((node.body, node.orelse), (node.orelse, node.body)):
                    self._forks.update(dict.fromkeys(side, (node, other)))
            case ast.Delete([ast.Subscript(ast.Name(name), ast.Name())]) | ast.Expr(
                ast.Call(ast.Attribute(ast.Name(name), "pop"), [ast.Name(), *_])
            ):
                self.sieved.add(name)
        for field in ("body", "orelse", "finalbody"):
            for inner in getattr(node, field, ()):
                self._forks.setdefault(inner, self._forks.get(node, (None, [])))

    def other_branches(self, name: ast.Name) -> Spans:
        """Those that do not run if the name is read."""
        index = bisect_left(self._statements, (name.lineno, name.col_offset + 1), key=_start)
        node: ast.stmt | None = self._statements[index - 1] if index else None
        others: list[ast.stmt] = []
        while node is not None and len(others) < _NEAREST:
            node, other = self._forks.get(node, (None, []))
            others += [from_first_to_last(other[0], other[-1])] if other else []
        return Spans(others)


class Mappings:
    """For one file."""

    def __init__(self) -> None:
        self._bodies: dict[Scope, _Body] = {}

    def arguments_of(self, call: ast.Call, scope: Scope) -> Arguments:
        keywords: list[Keyword] = []
        is_complete = self._collect(call.keywords, scope, keywords, 0)
        return Arguments(call, keywords, is_complete)

    def _collect(self, given: list[ast.keyword], scope: Scope, found: list[Keyword], depth: int) -> bool:
        found += [Keyword(keyword.arg, keyword, keyword.value) for keyword in given if keyword.arg]
        complete = [self._spread(keyword.value, scope, found, depth) for keyword in given if not keyword.arg]
        return all(complete)

    def _spread(self, node: ast.AST | None, scope: Scope, found: list[Keyword], depth: int) -> bool:
        """Collect the keys that a mapping is seen to be given, and tell whether that is all of them."""
        match node:
            case ast.Call(func=ast.Name(id="dict")):
                return self._collect(node.keywords, scope, found, depth) and not node.args
            case ast.Dict():
                complete = []
                for key, value in zip(node.keys, node.values, strict=True):
                    if isinstance(key, ast.Constant) and isinstance(key.value, str):
                        found.append(Keyword(key.value, key, value))
                    else:
                        complete.append(key is None and self._spread(value, scope, found, depth))
                return all(complete)
            case ast.Name() if depth < _DEEPEST and node.id not in self._body(scope).sieved:
                other = self._body(scope).other_branches(node)
                bindings = nearest(scope.find(node.id), node)
                bindings = [each for each in bindings if not (each.statement and each.statement in other)]
                for binding in bindings:
                    self._spread(binding.node, binding.scope, found, depth + 1)
                for holder in dict.fromkeys([scope, *(binding.scope for binding in bindings)]):
                    for name, keys in self._body(holder).stored.get(node.id, {}).items():
                        near = _window(bisect_left(keys, node.lineno, key=lambda key: key.lineno))
                        found += [Keyword(name, key, None) for key in keys[near] if key not in other]
        return False  # A mapping with a name may be filled anywhere.

    def _body(self, scope: Scope) -> _Body:
        if scope not in self._bodies:
            self._bodies[scope] = _Body(scope)
        return self._bodies[scope]


def nearest(bindings: Sequence[Binding], read: ast.expr) -> Sequence[Binding]:
    """All of a few bindings. Of many, those just above the place where the name is read."""
    if len(bindings) <= _NEAREST:
        return bindings
    return bindings[_window(bisect_left(bindings, read.lineno, key=lambda each: getattr(each.statement, "lineno", 0)))]


def _window(index: int) -> slice:
    start = max(index - _NEAREST, 0)
    return slice(start, start + _NEAREST)


def _start(node: ast.stmt) -> tuple[int, int]:
    return node.lineno, node.col_offset
