"""Where one file mentions each name, so that a rewrite can tell whether it sees every use."""

from __future__ import annotations

import ast
from collections import defaultdict
from functools import cached_property

from aliasing.source.scopes import Import, Scope, bound_name
from aliasing.tools.analysis.library import is_vllm


class Left(Exception):
    """A use stays as it is. The message says why, and follows "Left, since"."""


class Mentions:
    """Scopes are not told apart: a namesake in another function counts as a use too."""

    def __init__(self, tree: ast.Module, shared: set[tuple[str, str]]) -> None:
        """``shared`` holds the path and the name of all that one of the user's modules takes from another."""
        self._tree, self._shared = tree, shared
        self.reads: dict[str, list[ast.Name]] = defaultdict(list)
        self.attributes: dict[str, list[ast.Attribute]] = defaultdict(list)
        self.strings: set[str] = set()
        self.formatted: set[ast.AST] = set()  # all that stands in an f-string
        self._nonlocal: set[str] = set()
        self._imported_on: dict[str, int] = {}
        self._last_star = 0  # the line of the last star import from another library
        for node in ast.walk(tree):
            if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Store):
                self.reads[node.id].append(node)
            elif isinstance(node, ast.Attribute):
                self.attributes[node.attr].append(node)
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                self.strings.add(node.value)
            elif isinstance(node, ast.JoinedStr):
                self.formatted.update(ast.walk(node))
            elif isinstance(node, ast.Nonlocal):
                self._nonlocal.update(node.names)
            elif isinstance(node, Import):
                self._imported_on.update((bound_name(alias), node.lineno) for alias in node.names)
                if node.names[0].name == "*" and not is_vllm(getattr(node, "module", None) or ""):
                    self._last_star = max(self._last_star, node.lineno)

    def may_be_rebound(self, name: str) -> bool:
        """Whether an inner function, or a later star import, may give the name a value that its scope does not show."""
        return name in self._nonlocal or self._imported_on.get(name, self._last_star) < self._last_star

    @cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        return {child: node for node in ast.walk(self._tree) for child in ast.iter_child_nodes(node)}

    def is_private(self, name: str, scope: Scope) -> bool:
        """Whether the name, which ``scope`` binds, is reached only by reading it in this file."""
        if isinstance(scope.node, ast.ClassDef) or name in self.strings:
            return False
        if any(self.reads.get(each) for each in ("globals", "locals", "eval")):
            return False
        is_offered = scope.path.endswith("__init__.py") or (scope.path, name) in self._shared
        return scope.parent is not None or not is_offered
