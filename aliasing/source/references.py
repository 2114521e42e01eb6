"""What import statements and dotted expressions refer to, as dotted paths. A relative path keeps its leading dots."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping

#: For each local name, the paths that it may have been imported from.
Paths = Mapping[str, list[str]]

#: Stands for the module that is being read, whose name a scan does not know.
HERE = "@"


def imported(node: ast.Import | ast.ImportFrom) -> Iterator[tuple[str, str]]:
    """Each name that the statement binds, with its path."""
    for alias in node.names:
        if isinstance(node, ast.ImportFrom):
            module = "." * node.level + (f"{node.module}." if node.module else "")
            yield alias.asname or alias.name, module + alias.name
        elif alias.asname:
            yield alias.asname, alias.name
        else:
            root = alias.name.partition(".")[0]
            yield root, root


def imports_within(node: ast.AST) -> dict[str, list[str]]:
    scope: dict[str, list[str]] = {}
    for child in ast.walk(node):
        if isinstance(child, ast.Import | ast.ImportFrom):
            for name, path in imported(child):
                scope.setdefault(name, []).append(path)
    return scope


def paths_of(node: ast.expr | None, scope: Paths) -> list[str]:
    """The paths that ``a`` or ``a.b.c`` may denote. Any other expression has none."""
    if isinstance(node, ast.Name):
        return scope.get(node.id) or [f"{HERE}.{node.id}"]
    if isinstance(node, ast.Attribute):
        return [f"{path}.{node.attr}" for path in paths_of(node.value, scope)]
    return []


def strings_in(node: ast.AST) -> list[str]:
    return [child.value for child in ast.walk(node) if isinstance(child, ast.Constant) and isinstance(child.value, str)]
