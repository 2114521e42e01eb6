"""Edits the arguments of calls: renames keywords, names positional arguments, and spells out defaults."""

from __future__ import annotations

import ast
import re

from aliasing.analysis.traversal import Located
from aliasing.analysis.walker import Walker
from aliasing.rewriting.text import Text


def rewrite(text: Text, walker: Walker) -> set[Located]:
    """Gives the nodes whose findings that does away with."""
    settled: set[Located] = set()
    names: dict[ast.AST, str] = {}
    added: dict[ast.Call, list[str]] = {}
    for node, _, guarded, new in walker.uses:
        if not new or guarded:
            continue
        if isinstance(node, ast.keyword):
            name = _at(node.lineno, node.col_offset, len(node.arg or ""))
            if text.of(name) == node.arg:
                text.replace(name, new)
                settled.add(node)
        elif isinstance(node, ast.Call) and not new.isidentifier():
            added.setdefault(node, []).append(new)
        else:
            names[node] = new
    for call in (node for node in ast.walk(walker.source.tree) if isinstance(node, ast.Call)) if names else ():
        moved = [node for node in call.args if node in names]
        if all(_stands_bare(text, node) for node in moved):  # All or none, since no position may follow a keyword.
            for node in moved:
                text.replace(_at(node.lineno, node.col_offset), f"{names[node]}=")
            settled.update(moved)
    for call, more in added.items():
        if not call.args and not call.keywords:
            text.replace(_at(call.end_lineno or 0, (call.end_col_offset or 0) - 1), ", ".join(more))
        elif call.keywords:
            text.replace(_at(call.keywords[0].lineno, call.keywords[0].col_offset), ", ".join([*more, ""]))
        elif _stands_bare(text, last := call.args[-1]):
            text.replace(_at(last.end_lineno or 0, last.end_col_offset or 0), ", ".join(["", *more]))
        else:
            continue
        settled.add(call)
    return settled


def _at(line: int, column: int, length: int = 0) -> ast.Name:
    return ast.Name("", lineno=line, col_offset=column, end_lineno=line, end_col_offset=column + length)


def _stands_bare(text: Text, node: ast.expr | ast.keyword) -> bool:
    """Whether no brackets of its own surround it, which its place in the tree would leave out."""
    is_special = isinstance(node, ast.GeneratorExp | ast.NamedExpr | ast.Starred)
    return not is_special and not re.search(r"(^|[,(])\s*\(\s*$", re.sub(r"#.*", "", text.above(node))[-200:])
