"""Whether a file can import a stand-in's successor in its place."""

from __future__ import annotations

import ast

from aliasing.source.scopes import bound_name, last_name
from aliasing.tools.analysis.name_uses import Imported
from aliasing.tools.rewriting.mentions import Left, Mentions
from aliasing.tools.rewriting.uses import Uses

#: A successor that, unlike the old class, cannot be built without a value for one of these keywords.
_NEEDS_ONE_OF = {"StructuredOutputsParams": ("json", "regex", "choice", "grammar", "json_object", "structural_tag")}


def obstacle(imported: Imported, successor: str, mentions: Mentions, uses: Uses) -> str:
    """Why it cannot. Empty if it can."""
    try:
        _require_replaceable(imported, successor, mentions, uses)
    except Left as reason:
        return str(reason)
    return ""


def _require_replaceable(imported: Imported, successor: str, mentions: Mentions, uses: Uses) -> None:
    """The file may only name it in annotations and ``isinstance``, and call it as its successor is called."""
    name = bound_name(imported.alias)
    if not isinstance(imported.statement, ast.ImportFrom) or not mentions.is_private(name, imported.scope):
        raise Left("other code may use the stand-in under this name")
    for node in mentions.reads[name]:
        parent = mentions.parents[node]
        if isinstance(parent, ast.Call) and parent.func is node:
            _require_plain(parent, successor, uses)
        elif not _only_names_a_type(node, mentions):
            raise Left(f"line {node.lineno} uses the stand-in in a way that {successor} may not allow")


def _require_plain(call: ast.Call, successor: str, uses: Uses) -> None:
    if call.args or any(each.arg is None or each in uses.left for each in call.keywords):
        raise Left(f"the call on line {call.lineno} has arguments that {successor} may not take")
    given = {each.arg for each in call.keywords if _is_never_none(each.value)}
    if successor in _NEEDS_ONE_OF and given.isdisjoint(_NEEDS_ONE_OF[successor]):
        raise Left(f"the call on line {call.lineno} may give only None, which {successor} rejects")


def _is_never_none(node: ast.expr) -> bool:
    if isinstance(node, ast.Constant):
        return node.value is not None
    return isinstance(node, ast.JoinedStr | ast.List | ast.Dict | ast.ListComp | ast.DictComp)


def _only_names_a_type(node: ast.AST, mentions: Mentions) -> bool:
    parent = mentions.parents[node]
    while isinstance(parent, ast.Subscript | ast.Tuple | ast.BinOp):
        node, parent = parent, mentions.parents[parent]
    if isinstance(parent, ast.Call):
        return last_name(parent) == "isinstance" and parent.args[1:] == [node]
    return any(getattr(parent, field, None) is node for field in ("annotation", "returns"))
