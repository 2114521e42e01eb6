"""Edits the uses that are no imports: calls, attributes, and the keys of dicts. It says why it leaves the others."""

from __future__ import annotations

import ast
import contextlib
from collections import defaultdict
from collections.abc import Iterator, Sequence

from aliasing.catalog.periods import Place
from aliasing.plan.calls import Unknown
from aliasing.tools.analysis.calls import Planned
from aliasing.tools.analysis.declared import value_of
from aliasing.tools.analysis.traversal import Context, Located, Use
from aliasing.tools.analysis.walker import Walker
from aliasing.tools.rewriting import keywords
from aliasing.tools.rewriting.arguments import CallEdit
from aliasing.tools.rewriting.mentions import Left, Mentions
from aliasing.tools.rewriting.text import Text, span


class Uses:
    def __init__(self, walker: Walker, text: Text, context: Context, mentions: Mentions, patched: set[str]) -> None:
        """``patched`` holds the names of all that any of the files replaces in vLLM."""
        self._patched = patched
        #: The nodes whose findings the edits do away with, and for others the reason why not.
        self.settled: set[Located] = set()
        self.left: dict[Located, str] = {}
        self._walker, self._text, self._context, self._mentions = walker, text, context, mentions
        self._unguarded = {use.node for use in walker.uses} - {use.node for use in walker.uses if use.guarded}

    def make_edits(self) -> None:
        attributes: dict[str, list[Use]] = defaultdict(list)
        for use in dict.fromkeys(each for each in self._walker.uses if each.change and each.change.is_rename):
            if isinstance(use.node, ast.Attribute):
                attributes[use.node.attr].append(use)
            elif use.holder is not None:
                with self._settling([use.node]):
                    self._key(use)
        for name, uses in attributes.items():
            with self._settling([use.node for use in uses]):
                self._attributes(name, uses)
        read_back = {
            use.change.label
            for use in self._walker.uses
            if use.change and not use.change.is_rename and use.holder is None
        }
        for planned in self._walker.calls.values():
            if planned.found:
                with self._settling([found.node for found in planned.found]):
                    self._call(planned, read_back)

    @contextlib.contextmanager
    def _settling(self, nodes: Sequence[Located]) -> Iterator[None]:
        try:
            yield
        except Left as reason:
            self.left.update(dict.fromkeys(nodes, str(reason)))
        else:
            self.settled.update(nodes)

    def _require_unguarded(self, nodes: Sequence[Located]) -> None:
        if not self._unguarded.issuperset(nodes):
            raise Left("a use that belongs with it is guarded or ignored")

    def _call(self, planned: Planned, read_back: set[str]) -> None:
        """``read_back`` holds the labels of the old fields whose value the file gets or sets."""
        self._require_unguarded([found.node for found in planned.found])
        if doubt := self._doubt(planned):
            raise Left(doubt)
        if any(found.outcome.name in read_back for found in planned.found):
            raise Left("the file also uses one of the call's old keywords as an attribute")
        edit = CallEdit(self._text, planned)
        if any(part in self._unguarded for value in edit.overwritten() for part in ast.walk(value)):
            raise Left("the value of an old keyword has a legacy use of its own")
        edit.write()

    def _doubt(self, planned: Planned) -> str:
        """Why the call cannot be edited, whatever its arguments."""
        callee = planned.callee
        if not self._patched.isdisjoint([callee.place.name, f"{callee.place.name}.{callee.method or '__init__'}"]):
            return "the code patches what it calls"
        if not planned.is_sure or self._mentions.may_be_rebound(_root(planned.call.func)):
            return "what is called may not be vLLM's own"
        return "it stands in an f-string" if planned.call in self._mentions.formatted else ""

    def _attributes(self, name: str, uses: list[Use]) -> None:
        """All that the file has of one name are renamed, or none."""
        nodes = self._mentions.attributes[name]
        if name in self._mentions.strings or not {use.node for use in uses}.issuperset(nodes):
            raise Left(f"the file has another use of {name}, which may be of the same object")
        self._require_unguarded(nodes)
        if not all(use.is_sure and not self._mentions.may_be_rebound(_root(use.node)) for use in uses):
            raise Left("the object may be of another class")
        for use in uses:
            assert isinstance(use.node, ast.Attribute) and use.change is not None
            is_field = use.change.form == "keyword"
            if not isinstance(use.node.ctx, ast.Load) and not (is_field and isinstance(use.node.ctx, ast.Store)):
                raise Left("assigning to the new name has another effect")
            if not self._text.of(use.node).endswith(name):
                raise Left("its name is not spelled in ASCII")
        for use in uses:
            assert use.change is not None
            end = use.node.end_col_offset or 0
            self._text.replace(span(use.node.end_lineno or 0, end - len(name), len(name)), use.change.new)

    def _key(self, use: Use) -> None:
        """Of a dict that goes to vLLM, and nowhere else."""
        node, change, parents = use.node, use.change, self._mentions.parents
        assert change is not None and isinstance(node, ast.Constant | ast.keyword)
        self._require_unguarded([node])
        items = _items(mapping := parents[node])
        keyword = parents.get(use.holder) if use.holder else None
        planned = self._walker.calls.get(parents.get(keyword)) if isinstance(keyword, ast.keyword) else None
        if planned is None or self._doubt(planned) or not self._goes_only_to(mapping, use):
            raise Left("the dict may be used for more than an argument of vLLM's")
        if items is None or change.new in items:
            raise Left(f"the dict may also have {change.new}")
        signature = self._context.library.history.signature(Place.parse(change.target.path))
        if signature is None or change.new not in signature.names:
            raise Left(keywords.NEEDS_CODE)
        value = value_of(items[change.name])
        if change.harmless and (isinstance(value, Unknown) or change.is_harmless(value)):
            raise Left(f"its value may be {change.harmless[0]!r}, which {change.new} may not take")
        place = span(node.lineno, node.col_offset, len(change.name)) if isinstance(node, ast.keyword) else node
        if change.name not in (written := self._text.of(place)):
            raise Left("its name is not spelled out")
        self._text.replace(place, written.replace(change.name, change.new))

    def _goes_only_to(self, mapping: ast.AST, use: Use) -> bool:
        if not isinstance(use.holder, ast.Name):
            return mapping is use.holder
        name = use.holder.id
        bindings = use.scope.find(name)
        return (
            len(bindings) == 1
            and bindings[0].node is mapping
            and len(getattr(bindings[0].statement, "targets", [name])) == 1
            and self._mentions.reads[name] == [use.holder]
            and self._mentions.is_private(name, bindings[0].scope)
        )


def _root(node: ast.AST) -> str:
    """``a`` for ``a.b.c``."""
    while isinstance(node, ast.Attribute):
        node = node.value
    return getattr(node, "id", "")


def _items(mapping: ast.AST) -> dict[str, ast.expr] | None:
    """None unless every key is written out, and once."""
    if isinstance(mapping, ast.Dict):
        pairs = [
            (key.value if isinstance(key, ast.Constant) else None, value)
            for key, value in zip(mapping.keys, mapping.values, strict=True)
        ]
    elif isinstance(mapping, ast.Call) and not mapping.args:
        pairs = [(each.arg, each.value) for each in mapping.keywords]
    else:
        return None
    items = {key: value for key, value in pairs if isinstance(key, str)}
    return items if len(items) == len(pairs) else None
