"""The arguments of calls into vLLM: what the planner makes of them, and whether the result fits the signature."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from aliasing.analysis import declared, logits
from aliasing.analysis.declared import Declared, Described, value_of
from aliasing.analysis.findings import Outcome
from aliasing.analysis.values import Definition, Evaluator, Foreign, Instance, Member, Value
from aliasing.catalog.periods import Place
from aliasing.changes import CHOSEN, RESPELLED
from aliasing.plan.calls import Plan, Planner
from aliasing.plan.change import Change
from aliasing.plan.signatures import Signature
from aliasing.source.scopes import Function, Scope
from aliasing.source.shapes import ClassShape, class_shape, constructor, has_decorator, signature_of

#: A use of an old form: where, what becomes of it, and a keyword's new name if that is all there is to do.
Found = tuple[ast.expr | ast.keyword, Outcome, str | None]


class Keyword(NamedTuple):
    name: str
    node: ast.keyword | ast.Constant  # where it is written: in the call, or as a key of what ``**`` spreads
    value: ast.expr | None


class Arguments(NamedTuple):
    call: ast.Call
    keywords: list[Keyword]
    is_complete: bool  # False if ``**`` may bring further keywords


class Callee(NamedTuple):
    place: Place
    method: str
    signature: Signature | None
    changes: list[Change]
    unbound: int = 0  # 1 if the first argument is ``self``
    passes_to: Callee | None = None  # what takes its ``**kwargs``

    @property
    def name(self) -> str:
        return ".".join(filter(None, [self.place.name, self.method]))


def arguments_of(call: ast.Call, scope: Scope) -> Arguments:
    keywords: list[Keyword] = []
    is_complete = _collect(call.keywords, scope, keywords, 0)
    return Arguments(call, keywords, is_complete)


def _collect(given: list[ast.keyword], scope: Scope, found: list[Keyword], depth: int) -> bool:
    found += [Keyword(keyword.arg, keyword, keyword.value) for keyword in given if keyword.arg]
    return all([_spread(keyword.value, scope, found, depth) for keyword in given if not keyword.arg])  # noqa: C419


def _spread(node: ast.AST | None, scope: Scope, found: list[Keyword], depth: int) -> bool:
    """Collect the keys that a mapping is seen to be given, and tell whether that is all of them."""
    match node:
        case ast.Call(func=ast.Name(id="dict")):
            return _collect(node.keywords, scope, found, depth) and not node.args
        case ast.Dict():
            results = []
            for key, value in zip(node.keys, node.values, strict=True):
                if isinstance(key, ast.Constant) and isinstance(key.value, str):
                    found.append(Keyword(key.value, key, value))
                else:
                    results.append(key is None and _spread(value, scope, found, depth))
            return all(results)
        case ast.Name() if depth < 3:
            bindings = scope.find(node.id)
            for binding in bindings:
                _spread(binding.node, binding.scope, found, depth + 1)
            for holder in dict.fromkeys([scope, *(binding.scope for binding in bindings)]):
                found += [Keyword(str(key.value), key, None) for key in holder.keys.get(node.id, ())]
    return False  # A mapping with a name may be filled anywhere.


class Calls:
    def __init__(self, evaluator: Evaluator, declared: Declared) -> None:
        self._evaluator = evaluator
        self._history = evaluator.library.history
        self._declared = declared
        self._shapes: dict[Definition, ClassShape] = {}

    def callee(self, value: Value) -> Callee | None:
        """None if the arguments do not go straight to vLLM. Where its source is not at hand, the history tells."""
        match value:
            case Definition(kind="class"):
                return self._constructor(value, 0)
            case Member(name="__init__"):
                return self._constructor(value.receiver, int(not isinstance(value.receiver, Instance)))
            case Definition(kind="function", place=Place() as place):
                signature = (
                    signature_of(value.node) if isinstance(value.node, Function) else self._history.signature(place)
                )
                return Callee(place, "", signature, self._declared.of(value))
            case Member(
                function=Definition(place=Place() as place, node=ast.FunctionDef() | ast.AsyncFunctionDef() as node)
            ):
                is_static = has_decorator(node, "staticmethod")
                is_bound = is_static or isinstance(value.receiver, Instance) or has_decorator(node, "classmethod")
                signature = signature_of(node, bound=not is_static)
                if getattr(value.receiver, "is_interface", False):  # Its class may take more.
                    signature = signature._replace(is_wrapped=True)
                return Callee(place, value.name, signature, self._declared.of(value.receiver, value.name), not is_bound)
            case Member(function=None) if changes := self._declared.of(value.receiver, value.name):
                place = Place.parse(changes[0].target.path)
                known = self._history.signature(place, value.name)
                return Callee(place, value.name, known and known._replace(is_wrapped=True), changes)
        return None

    def _constructor(self, receiver: Definition | Instance, unbound: int) -> Callee | None:
        classes = self._evaluator.classes(receiver)
        own = list(takewhile(lambda cls: cls.place is None, classes))
        if own == classes or any({"__init__", "__new__"} & self._shape(cls).members.keys() for cls in own):
            return None
        first = classes[len(own)]
        assert first.place is not None
        if first.node is None:
            is_plain = self._evaluator.library.binds(first.place) and not own
            signature = self._history.signature(first.place) if is_plain or own else None
            signature = signature and signature._replace(is_wrapped=signature.is_wrapped or not is_plain)
        else:
            ancestry = self._evaluator.ancestry(receiver.cls if isinstance(receiver, Instance) else receiver)
            signature = constructor([self._base(cls) for cls in ancestry[ancestry.index(classes[0]) :]])
        path = next((target.passes_to for target in self._declared.targets(receiver) if target.passes_to), "")
        others = self._evaluator.at(self._evaluator.library.attribute(*Place.parse(path)).target) if path else []
        passes_to = next(filter(None, map(self.callee, others)), None)
        return Callee(first.place, "", signature, self._declared.of(receiver), unbound, passes_to)

    def _base(self, cls: Definition | Foreign | None) -> ClassShape | str:
        if isinstance(cls, Definition) and cls.node:
            return self._shape(cls)
        return cls.path.rpartition(".")[2] if isinstance(cls, Foreign) else "?"

    def _shape(self, cls: Definition) -> ClassShape:
        if cls not in self._shapes:
            assert cls.scope is not None and cls.node is not None
            self._shapes[cls] = class_shape(cls.scope.child(cls.node))
        return self._shapes[cls]

    def uses(self, callee: Callee, arguments: Arguments) -> Iterator[Found]:
        if callee.method == logits.METHOD:  # Those are known by their name alone.
            return
        call, nodes = arguments.call, {keyword.name: keyword.node for keyword in arguments.keywords}
        written = list(takewhile(lambda given: not isinstance(given, ast.Starred), call.args))
        is_complete = arguments.is_complete and written == call.args
        positional = written[callee.unbound :]
        signature, changes = self._whole(callee)
        defaults: dict[str, str] = {}
        for each in filter(None, [callee.passes_to, callee] if changes else ()):
            defaults.update((self._history.signature(each.place, each.method) or Signature()).defaults)
        planner = Planner(Described(signature, defaults), changes)
        values = {keyword.name: value_of(keyword.value) for keyword in arguments.keywords}
        plan = planner.plan(tuple(map(value_of, positional)), values, is_complete)

        for step in plan.steps:
            change = step.change
            if change.form == "added" and not is_complete:
                continue
            if change.form != "keyword" or change.name in nodes or step.refusal:
                node = nodes.get(change.name, call)
                # A value that did nothing is dropped, and need not be one that the new keyword accepts.
                is_rename = change.is_rename and node in call.keywords and not step.is_harmless
                rename = change.new if is_rename and _is_free(change, signature, arguments, planner) else None
                yield node, declared.outcome_of(step), rename
        note = next((change for change in callee.changes if change.form == "position" and not change.order), None)
        if note and len(positional) > note.stable:
            yield positional[note.stable], declared.accepted(note), None
        if not signature.is_wrapped and not plan.refusal:
            yield from self._misfits(callee, signature, plan, nodes, call, is_complete)

    def _whole(self, callee: Callee) -> tuple[Signature, list[Change]]:
        """With the keywords of what it passes its own on to. An unknown signature is taken to have every successor."""
        successors = tuple(change.new.partition(".")[0] for change in callee.changes)
        signature = callee.signature or Signature((), successors, is_wrapped=True)
        optional = [each for each in callee.changes if each.form == "added" and each.name not in signature.required]
        changes = [change for change in callee.changes if change.form != "flag" and change not in optional]
        if callee.passes_to and (other := callee.passes_to.signature):
            more = tuple(name for name in other.names if name not in signature.names)
            defaults = {**other.defaults, **signature.defaults}
            signature = signature._replace(
                keyword_only=signature.keyword_only + more, defaults=defaults, takes_keywords=False
            )
            changes += [change for change in callee.passes_to.changes if change.form in ("keyword", "default")]
        return signature, changes

    def _misfits(
        self,
        callee: Callee,
        signature: Signature,
        plan: Plan,
        nodes: dict[str, ast.keyword | ast.Constant],
        call: ast.Call,
        is_complete: bool,
    ) -> Iterator[Found]:
        unknown = [name for name in plan.kwargs if name not in signature.names and not signature.takes_keywords]
        problems = [(nodes.get(name, call), f"({name}=)", f"takes no {name}") for name in unknown]
        # What is left over would follow from an unknown keyword, or from a conversion that only vLLM can run.
        is_complete = is_complete and all(step.is_certain and not step.change.by_hook for step in plan.steps)
        keywords = [name for name in plan.kwargs if not isinstance(nodes.get(name), ast.Constant) or is_complete]
        if not unknown and (problem := signature.misfit(len(plan.args), keywords, is_complete)):
            problems.append((call, "", problem))
        now = f"{callee.name}{signature}" if 0 < len(signature.positional) < 30 and not callee.passes_to else None
        for node, suffix, problem in problems:
            message = f"In vLLM {self._evaluator.library.version}, {callee.name} {problem}."
            name = f"{callee.place.module}:{callee.name}{suffix}"
            yield node, Outcome(name, "changed", message, now, fails=True, error=TypeError), None

    def changed_defaults(self, callee: Callee, arguments: Arguments) -> list[Change]:
        """Those that can change results, and that the call relies on."""
        signature, changes = self._whole(callee)
        given = [*(keyword.name for keyword in arguments.keywords), *signature.positional[: len(arguments.call.args)]]
        notes = (change for change in changes if change.form == "default" and change.why not in (RESPELLED, CHOSEN))
        return [change for change in notes if change.name not in given]


def _is_free(rename: Change, signature: Signature, arguments: Arguments, planner: Planner) -> bool:
    """Whether nothing else in the call is seen to give the keyword's successor."""
    others = [keyword.name for keyword in arguments.keywords if keyword.name != rename.name]
    rivals = [planner.lost[name].new for name in others if name in planner.lost]
    args = arguments.call.args
    is_starred = any(isinstance(given, ast.Starred) for given in args)
    return not is_starred and rename.new not in [*others, *rivals, *signature.positional[: len(args)]]
