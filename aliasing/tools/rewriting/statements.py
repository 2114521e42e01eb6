"""Writes one import statement as one or several, keeping each comment with its name."""

from __future__ import annotations

import re
from typing import NamedTuple

import libcst as cst

from aliasing.source.files import Unreadable, parse
from aliasing.source.scopes import Import
from aliasing.tools.rewriting.text import Text

_WIDTH = 88
_PRAGMA = re.compile(r"#\s*(noqa|type:|pyright:|pylint:|isort:|ruff:|fmt: *skip)", re.IGNORECASE)


class Entry(NamedTuple):
    """``from module import name as local``, or with no module, ``import name as local``."""

    module: str | None
    name: str
    local: str | None = None

    @property
    def clause(self) -> str:
        return f"{self.name} as {self.local}" if self.local else self.name


class _Comments(NamedTuple):
    above: tuple[str, ...] = ()
    beside: str = ""


def rewrite(text: Text, node: Import, entries: list[list[Entry]]) -> None:
    """``entries`` holds, for each name of the statement, what takes its place."""
    parsed = cst.parse_module(text.of(node))
    line = parsed.body[0]
    assert isinstance(line, cst.SimpleStatementLine)
    statement = line.body[0]
    assert isinstance(statement, cst.Import | cst.ImportFrom)
    modules = {entry.module for each in entries for entry in each}
    if (
        all(len(each) == 1 for each in entries)
        and len(modules) == 1
        and (None in modules) == isinstance(statement, cst.Import)
    ):
        written = parsed.code_for_node(_in_place(statement, [each[0] for each in entries]))
    else:
        written = _split(text, node, statement, entries)
    if not _says(written, {entry for each in entries for entry in each}):
        raise Unreadable(f"has an import on line {node.lineno} that could not be rewritten")
    text.replace(node, written)


def _says(written: str, entries: set[Entry]) -> bool:
    """Read the new statements back: a wrong import would be written without a word."""
    body = parse("\n".join(line.strip() for line in re.split("[\r\n]+", written))).body
    found = {
        Entry(getattr(node, "module", None), alias.name, alias.asname)
        for node in body
        if isinstance(node, Import)
        for alias in node.names
    }
    return bool(entries) and found == entries


def _in_place(statement: cst.Import | cst.ImportFrom, entries: list[Entry]) -> cst.CSTNode:
    if isinstance(statement, cst.ImportFrom):
        statement = statement.with_changes(module=cst.parse_expression(entries[0].module or ""))
    if isinstance(statement.names, cst.ImportStar):
        return statement
    names = []
    for alias, entry in zip(statement.names, entries, strict=True):
        name = cst.Name(entry.local) if entry.local else None
        local = name and (alias.asname.with_changes(name=name) if alias.asname else cst.AsName(name))
        names.append(alias.with_changes(name=cst.parse_expression(entry.name), asname=local))
    return statement.with_changes(names=names)


def _split(text: Text, node: Import, statement: cst.Import | cst.ImportFrom, entries: list[list[Entry]]) -> str:
    opening, comments, closing = _comments(statement)
    groups: dict[object, list[tuple[Entry, _Comments]]] = {}
    for each, own in zip(entries, comments, strict=True):
        for index, entry in enumerate(each):
            groups.setdefault(entry.module or entry, []).append((entry, _Comments() if index else own))

    before, after, newline = text.before(node), text.after(node), text.newline(node)
    indent = before[: len(before) - len(before.lstrip())]
    found = re.search(r"[\r\n]([ \t]+)\w", text.of(node)) if getattr(statement, "lpar", None) else None
    inner = (
        found[1]
        if found and not text.of(node).split("(", 1)[1][:1].isalpha()
        else indent + ("\t" if "\t" in indent else "    ")
    )
    pragma = after if _PRAGMA.search(after) and after.lstrip().startswith("#") else ""
    is_alone = text.starts_line(node) and after.strip()[:1] in ("", "#")

    written = []
    for index, group in enumerate(groups.values()):
        head = opening if index == 0 or _PRAGMA.search(opening) else ""
        tail = closing if index == len(groups) - 1 else ()
        module, clauses = group[0][0].module, ", ".join(entry.clause for entry, _ in group)
        flat = f"from {module} import {clauses}" if module else f"import {clauses}"
        has_comments = head or tail or any(own.above or own.beside for _, own in group)
        is_long = node.end_lineno != node.lineno and len(indent + flat) > _WIDTH
        if module is None:  # It has no parentheses to hold comments. They can only come from a `from` statement.
            remarks = [head, *group[0][1].above, group[0][1].beside, *tail]
            written.append("".join(f"{remark}{newline}{indent}" for remark in remarks if remark) + flat)
        elif has_comments or is_long:
            lines = [f"from {module} import ({_beside(head)}"]
            for entry, own in group:
                lines += [*(inner + remark for remark in own.above), f"{inner}{entry.clause},{_beside(own.beside)}"]
            written.append(newline.join([*lines, *(inner + remark for remark in tail), f"{indent})"]))
        else:
            written.append(flat)
    return (f"{pragma}{newline}{indent}" if is_alone else "; ").join(written)


def _beside(comment: str) -> str:
    return f"  {comment}" if comment else ""


def _comments(statement: cst.Import | cst.ImportFrom) -> tuple[str, list[_Comments], tuple[str, ...]]:
    """The one after the opening parenthesis, those of each name, and those before the closing parenthesis."""
    assert not isinstance(statement.names, cst.ImportStar)
    opening, above = _gather(getattr(statement, "lpar", None))
    found = []
    for alias in statement.names:
        is_last = alias is statement.names[-1]
        beside, below = _gather(alias, getattr(statement, "rpar", None) if is_last else None)
        found.append(_Comments(above, beside))
        above = below
    return opening, found, above


def _gather(*nodes: object) -> tuple[str, tuple[str, ...]]:
    """The comments within the nodes: those that end a line of code, and those on lines of their own."""
    beside: list[str] = []
    alone: list[str] = []
    pending = [node for node in reversed(nodes) if isinstance(node, cst.CSTNode)]
    while pending:
        node = pending.pop()
        if isinstance(node, cst.TrailingWhitespace | cst.EmptyLine) and node.comment:
            (alone if isinstance(node, cst.EmptyLine) else beside).append(node.comment.value)
        pending += reversed(node.children)
    return "  ".join(beside), tuple(alone)
