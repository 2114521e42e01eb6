"""Edits the arguments of calls: renames keywords, names positional arguments, and spells out defaults."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Mapping

from aliasing.tools.analysis.traversal import Located
from aliasing.tools.analysis.walker import Walker
from aliasing.tools.rewriting.text import Text


def rewrite(text: Text, walker: Walker) -> set[Located]:
    """Gives the nodes whose findings that does away with."""
    settled: set[Located] = set()
    names: dict[ast.AST, str] = {}
    added: dict[ast.Call, list[str]] = {}
    replaced: dict[ast.AST, Mapping[str, str]] = {}
    for node, outcome, guarded, new in walker.uses:
        is_argument = outcome.name.endswith("(positional arguments)")
        if new is None or guarded or node in settled:
            continue
        if not isinstance(new, str):
            replaced[node] = new
        elif isinstance(node, ast.Attribute) and text.of(node).endswith(node.attr) and not is_argument:
            text.replace(_at(node.end_lineno or 0, (node.end_col_offset or 0) - len(node.attr), len(node.attr)), new)
            settled.add(node)
        elif isinstance(node, ast.Constant) and not is_argument:
            text.replace(node, text.of(node).replace(str(node.value), new))
            settled.add(node)
        elif isinstance(node, ast.keyword):
            name = _at(node.lineno, node.col_offset, len(node.arg or ""))
            if text.of(name) == node.arg:
                text.replace(name, new)
                settled.add(node)
        elif isinstance(node, ast.Call) and not new.isidentifier():
            added.setdefault(node, []).append(new)
        else:
            names[node] = new
    for call in (
        (node for node in ast.walk(walker.source.tree) if isinstance(node, ast.Call)) if names or replaced else ()
    ):
        settled.update(_replace_keywords(text, call, replaced))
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


def _replace_keywords(
    text: Text, call: ast.Call, replaced: Mapping[ast.AST, Mapping[str, str]]
) -> Iterator[ast.keyword]:
    """Settings for one dict come together, in the place of the first. Gives the keywords that are done."""
    own = [keyword for keyword in call.keywords if keyword in replaced and not text.is_edited(keyword)]
    groups: dict[str, tuple[ast.keyword, dict[str, str]]] = {}
    for keyword in own:
        value = text.of(keyword).partition("=")[2].strip()
        for path, source in replaced[keyword].items():
            name, _, key = path.partition(".")
            groups.setdefault(name, (keyword, {}))[1][key] = source.replace("\0", value)
    for keyword in own:
        parts = [f"{name}={_source(values)}" for name, (first, values) in groups.items() if first is keyword]
        text.replace(keyword, ", ".join(parts)) if parts else text.remove_item(keyword)
        yield keyword


def _source(values: Mapping[str, str]) -> str:
    return values[""] if "" in values else "{" + ", ".join(f'"{key}": {each}' for key, each in values.items()) + "}"


def _at(line: int, column: int, length: int = 0) -> ast.Name:
    return ast.Name("", lineno=line, col_offset=column, end_lineno=line, end_col_offset=column + length)


def _stands_bare(text: Text, node: ast.expr | ast.keyword) -> bool:
    """Whether no brackets of its own surround it, which its place in the tree would leave out."""
    is_special = isinstance(node, ast.GeneratorExp | ast.NamedExpr | ast.Starred)
    return not is_special and not re.search(r"(^|[,(])\s*\(\s*$", re.sub(r"#.*", "", text.above(node))[-200:])
