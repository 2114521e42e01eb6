"""Where one file mentions each name, so that a rewrite can tell whether it sees every use."""

from __future__ import annotations

import ast
from collections import defaultdict
from functools import cached_property

from aliasing.source.scopes import Scope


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
        for node in ast.walk(tree):
            if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Store):
                self.reads[node.id].append(node)
            elif isinstance(node, ast.Attribute):
                self.attributes[node.attr].append(node)
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                self.strings.add(node.value)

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
