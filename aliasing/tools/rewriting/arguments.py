"""Edits the arguments of a call: replaces old keywords, names positional arguments, and spells out defaults.

A call is rewritten whole or not at all, since one old argument can decide what another means.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping

from aliasing.plan.change import Change
from aliasing.tools.analysis.calls import Planned
from aliasing.tools.rewriting import keywords
from aliasing.tools.rewriting.mentions import Left
from aliasing.tools.rewriting.text import Text, span


class CallEdit:
    """Works out the edits to one call, or raises Left."""

    def __init__(self, text: Text, planned: Planned) -> None:
        self._text, self._planned, self._call = text, planned, planned.call
        self._replaced: dict[ast.keyword, Mapping[str, str]] = {}
        self._named: dict[ast.expr, str] = {}
        self._added: dict[str, str] = {}
        if not planned.is_complete:
            raise Left("* or ** gives the call arguments that cannot be seen")
        for found in planned.found:
            try:
                self._consider(found.node, found.change, found.outcome.fails)
            except Left as reason:
                if len(planned.found) == 1 or not isinstance(found.node, ast.keyword):
                    raise
                raise Left(f"the call's {found.node.arg} has to stay: {reason}") from None
        if self._added and self._call.args and not self._call.keywords:
            self._require_bare(self._call.args[-1])

    def _consider(self, node: ast.expr | ast.keyword, change: Change | None, fails: bool) -> None:
        planned = self._planned
        if fails or change is None:
            raise Left("the call fails even with aliasing")
        if change.by_hook or (change.action == "note" and change.form != "default"):
            raise Left(keywords.NEEDS_CODE)
        if isinstance(node, ast.keyword) and node in self._call.keywords:
            step = next(each for each in planned.plan.steps if each.change is change)
            if node in self._replaced or change.name != node.arg:
                raise Left(keywords.NEEDS_CODE)
            self._replaced[node] = keywords.replacement(step, node.value, planned.given, planned.callee)
            if self._text.of(span(node.lineno, node.col_offset, len(change.name))) != node.arg:
                raise Left("its name is not spelled in ASCII")
        elif change.form == "position" and node in planned.moved:
            assert isinstance(node, ast.expr)
            self._require_bare(node)
            self._named[node] = planned.moved[node]
        elif change.name in planned.restored and change.form in ("default", "value"):
            value = planned.plan.kwargs.get(change.name)  # The plan has made what plain vLLM takes of the old default.
            if not keywords.is_literal(value) or (value is None and change.name in planned.callee.signature.defaults):
                raise Left(f"plain vLLM may not take the old default of {change.name}")
            self._added[change.name] = f"{change.name}={value!r}"
        else:
            raise Left(keywords.NEEDS_CODE)

    def _require_bare(self, node: ast.expr) -> None:
        """Its place in the tree leaves out any brackets of its own."""
        before = re.sub(r"#.*", "", self._text.above(node))[-200:]
        if isinstance(node, ast.GeneratorExp | ast.NamedExpr) or re.search(r"(^|[,(])\s*\(\s*$", before):
            raise Left("an argument stands in brackets of its own")

    def write(self) -> None:
        text, call, added = self._text, self._call, list(self._added.values())
        for node, name in self._named.items():
            text.replace(span(node.lineno, node.col_offset), f"{name}=")
        self._write_keywords()
        if added and call.keywords:
            text.replace(span(call.keywords[0].lineno, call.keywords[0].col_offset), ", ".join([*added, ""]))
        elif added and call.args:
            last = call.args[-1]
            text.replace(span(last.end_lineno or 0, last.end_col_offset or 0), ", ".join(["", *added]))
        elif added:
            text.replace(span(call.end_lineno or 0, (call.end_col_offset or 0) - 1), ", ".join(added))

    def _write_keywords(self) -> None:
        """Settings for one dict come together, in the place of the first."""
        groups: dict[str, dict[str, str]] = {}
        for keyword, new in self._replaced.items():
            value = self._text.of(keyword).partition("=")[2].strip()
            for path, source in new.items():
                name, _, key = path.partition(".")
                groups.setdefault(name, {})[key] = source.replace(keywords.VALUE, value)
        for keyword in (each for each in self._call.keywords if each in self._replaced):
            names = dict.fromkeys(path.partition(".")[0] for path in self._replaced[keyword])
            own = {name: groups.pop(name) for name in names if name in groups}
            if len(own) == 1 and self._replaced[keyword] == dict.fromkeys(own, keywords.VALUE):
                # Only the name is touched, so the value may have edits of its own.
                self._text.replace(span(keyword.lineno, keyword.col_offset, len(keyword.arg or "")), *own)
            elif own:
                self._text.replace(keyword, ", ".join(f"{name}={_source(values)}" for name, values in own.items()))
            else:
                self._text.remove_item(keyword)

    def overwritten(self) -> list[ast.expr]:
        """The values that it removes or copies. They must have no edits of their own."""
        return [each.value for each, new in self._replaced.items() if list(new.values()) != [keywords.VALUE]]


def _source(values: Mapping[str, str]) -> str:
    return values[""] if "" in values else "{" + ", ".join(f'"{key}": {each}' for key, each in values.items()) + "}"
