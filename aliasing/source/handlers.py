"""Which ``except`` clauses surround a line."""

import ast
import functools
from collections.abc import Set

from aliasing.source.files import Unreadable, read_source
from aliasing.source.scopes import last_name


def is_diverted(path: str, line: int, own: Set[str], base: str) -> bool:
    """Whether an error of the classes ``own`` would meet another handler at that line if it were also a ``base``."""
    for first, last, clauses in _handlers(path):
        taking = next((names for names in clauses if base in names or names & own), set())
        if first <= line <= last and base in taking and not taking & own:
            return True
    return False


@functools.cache
def _handlers(path: str) -> list[tuple[int, int, list[set[str]]]]:
    try:
        nodes = list(ast.walk(read_source(path).tree))
    except Unreadable:  # Such as a frozen module.
        return []
    found = []
    for node in nodes:
        if isinstance(node, ast.Try):
            clauses = [_names(handler.type or ast.Name("BaseException")) for handler in node.handlers]
            found.append((node.lineno, node.body[-1].end_lineno or 0, clauses))
        elif isinstance(node, ast.With):
            calls = [item.context_expr for item in node.items if last_name(item.context_expr) == "suppress"]
            found.append((node.lineno, node.end_lineno or 0, list(map(_names, calls))))
    return found


def _names(node: ast.expr) -> set[str]:
    return {last_name(part) for part in ast.walk(node) if isinstance(part, ast.Name | ast.Attribute)}
