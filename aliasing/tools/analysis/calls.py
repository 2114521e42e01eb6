"""The arguments of calls into vLLM: what the planner makes of them, and whether the result fits the signature."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator, Mapping
from itertools import takewhile
from typing import Any, NamedTuple

from aliasing.catalog.periods import Place
from aliasing.libraries.vllm import engine_args
from aliasing.plan.calls import Plan, Planner, Unknown
from aliasing.plan.change import Change
from aliasing.plan.derived import Recipe, literal
from aliasing.plan.signatures import Signature
from aliasing.source.scopes import Scope, last_name
from aliasing.source.shapes import PLAIN_BASES, class_shape
from aliasing.tools.analysis import declared, logits
from aliasing.tools.analysis.declared import Declared, Described, value_of
from aliasing.tools.analysis.findings import NEVER, Outcome
from aliasing.tools.analysis.mappings import Arguments
from aliasing.tools.analysis.values import Definition, Evaluator, Foreign, Instance, Member, Value

#: How a declaration says that vLLM rejects the default that its signature still has.
_REQUIRED = "it is required"
_MOST_SHOWN = 30  # parameters


class Callee(NamedTuple):
    place: Place
    method: str
    signature: Signature
    changes: list[Change]
    unbound: int | None  # 1 if the first argument is ``self``. None for a method of a class, which may be static.
    ever: list[Change]  # with the declarations that this vLLM has yet to make
    is_direct: bool = True  # False if a class of the user's inherits it
    is_guessed: bool = False  # whether the object may be of another class

    @property
    def name(self) -> str:
        return ".".join(filter(None, [self.place.name, self.method]))


class Found(NamedTuple):
    """A use of an old form in a call."""

    node: ast.expr | ast.keyword
    outcome: Outcome
    change: Change | None  # None for a call that does not fit the signature


class Planned(NamedTuple):
    """A call into vLLM, and what the run time would make of it."""

    call: ast.Call
    callee: Callee
    plan: Plan
    given: Mapping[str, Any]  # the arguments, by name
    moved: Mapping[ast.AST, str]  # positional arguments that have another place now, each with its name
    restored: Mapping[str, Any]  # the defaults of the code's own release, where they have changed
    is_complete: bool  # False if ``*`` or ``**`` may bring further arguments
    found: list[Found]
    is_sure: bool = False  # whether nothing else can be what is called


class Calls:
    def __init__(self, evaluator: Evaluator, declared: Declared) -> None:
        self._evaluator = evaluator
        self._history = evaluator.library.history
        self._library, self._declared = evaluator.library, declared

    def callee(self, value: Value) -> Callee | None:
        """None if the arguments do not go straight to vLLM."""
        return self._evaluator.remembered(("callee", value), lambda: self._callee(value))

    def _callee(self, value: Value) -> Callee | None:
        match value:
            case Definition(kind="class"):
                return self._constructor(value, 0)
            case Member(name="__init__", function=None):
                return self._constructor(value.receiver, int(not isinstance(value.receiver, Instance)))
            case Definition(kind="function", place=Place() as place):
                signature = None if value.is_stand_in else self._history.signature(place)
                return self._described(place, "", signature, self._declared.ever(value))
            case Member(function=None):
                return self._method(value.receiver, value.name)
        return None

    def _method(self, receiver: Definition | Instance, name: str) -> Callee | None:
        found, changes = self._evaluator.find_member(receiver, name), self._declared.ever(receiver, name)
        if not (found or self._declared.of(receiver, name)):
            return None
        place = found[0].place if found and found[0].place else Place.parse(changes[0].target.path)
        signature = self._history.signature(place, name)
        if signature and (not found or getattr(receiver, "is_interface", False)):  # Its class may take more.
            signature = signature._replace(is_wrapped=True)
        callee = self._described(place, name, signature, changes, None if isinstance(receiver, Definition) else 0)
        return callee._replace(is_guessed=getattr(receiver, "is_annotated", False))

    def _described(
        self, place: Place, method: str, signature: Signature | None, changes: list[Change], unbound: int | None = 0
    ) -> Callee:
        """An unknown signature is taken to have every successor."""
        ever, changes = changes, [each for each in changes if self._history.resolver.is_after(each.last)]
        signature = signature or Signature((), tuple(change.successor for change in changes), is_wrapped=True)
        if not self._library.is_described:
            signature = signature._replace(is_wrapped=True)
        required = signature.required
        changes = [each for each in changes if each.form != "flag" and (each.form != "added" or each.name in required)]
        return Callee(place, method, signature, changes, unbound, ever)

    def _constructor(self, receiver: Definition | Instance, unbound: int) -> Callee | None:
        is_super = isinstance(receiver, Instance) and receiver.is_super
        ancestry = self._evaluator.ancestry(receiver.cls if isinstance(receiver, Instance) else receiver)[is_super:]
        before = list(takewhile(lambda each: not getattr(each, "place", None), ancestry))
        base = next(iter(ancestry[len(before) :]), None)
        own = [_body(each) for each in before if isinstance(each, Definition)]
        others = {getattr(each, "path", "?").rpartition(".")[2] for each in before if not isinstance(each, Definition)}
        fields = {name for body in own for name in body.bindings}
        has_own_constructor = others - PLAIN_BASES or {"__init__", "__new__"} & fields
        if not isinstance(base, Definition) or not base.place or has_own_constructor:
            return None
        signature = None if base.is_stand_in else self._history.signature(base.place)
        if signature and any(isinstance(each, Foreign) and each.path.endswith(".TypedDict") for each in ancestry):
            signature = signature._replace(is_wrapped=True, ignores_keywords=False)  # It checks nothing when called.
        if signature and any(class_shape(body).fields or class_shape(body).is_wrapped for body in own):
            signature = signature._replace(keyword_only=(*signature.keyword_only, *fields), is_wrapped=True)
        callee = self._described(base.place, "", signature, self._declared.ever(receiver), unbound)
        paths = (Place.parse(target.passes_to) for target in self._declared.targets(receiver) if target.passes_to)
        heirs = (each for path in paths for each in self._evaluator.at(self._evaluator.library.attribute(*path).target))
        callee = next((_passing_on(callee, other) for other in map(self.callee, heirs) if other), callee)
        changes = callee.changes
        if any(each.target.path == engine_args.PATH for each in callee.ever):
            # The engine hands its arguments on to the configuration classes, which no longer take some values.
            changes = changes + [each for each in self._declared.values if each.name in callee.signature.names]
        # A field of the user's own hides the declaration on vLLM's field of that name.
        return callee._replace(changes=[each for each in changes if each.name not in fields], is_direct=not own)

    def _recipe(self, callee: Callee, count: int, keywords: list[str], is_complete: bool) -> Recipe | None:
        release = self._library.written_for
        old_calls = release and self._evaluator.remembered(
            ("old_calls", callee.place, callee.method, len(callee.ever), release),
            lambda: self._library.deriver.old_calls(callee.place, callee.method, callee.ever, release),
        )
        return old_calls.recipe(count, keywords, is_complete) if old_calls else None

    def _derived(self, callee: Callee, values: dict[str, Any]) -> list[Change]:
        """Those that the general rules accept, or that would be swallowed. The rest show as misfits."""
        signature, library = callee.signature, self._library
        if signature.takes_keywords and not signature.ignores_keywords:
            return []
        if not values.keys() - signature.names - {each.name for each in callee.changes if each.form == "keyword"}:
            return []
        lacked = self._evaluator.remembered(
            ("lacked", callee.place, callee.method, len(callee.ever), library.written_for),
            lambda: library.deriver.keywords(callee.place, callee.method, callee.ever, library.written_for),
        )
        lacked = [each for each in lacked if each.name in values]
        return [
            each for each in lacked if signature.takes_keywords or each.new or _may_be_harmless(each, values[each.name])
        ]

    def plan(self, callee: Callee, arguments: Arguments) -> Planned:
        call = arguments.call
        nodes: dict[str, ast.expr | ast.keyword] = {keyword.name: keyword.node for keyword in arguments.keywords}
        written = list(takewhile(lambda given: not isinstance(given, ast.Starred), call.args))
        is_complete = arguments.is_complete and written == call.args
        positional, signature = written[_count_self(callee, written, list(nodes)) :], callee.signature
        count = len(positional)
        values = {keyword.name: value_of(keyword.value) for keyword in arguments.keywords}
        found: list[Found] = []
        moved: dict[ast.AST, str] = {}
        if recipe := self._recipe(callee, count, list(values), is_complete):
            named = dict(zip(recipe.names, positional[recipe.kept :], strict=True))
            found += _restored(recipe, call, named)
            values |= {name: value_of(node) for name, node in named.items()} | recipe.defaults
            positional, nodes = positional[: recipe.kept], {**named, **nodes}
            moved = {node: name for name, node in named.items()}
        planner = Planner(Described(signature), [*self._derived(callee, values), *callee.changes])
        plan = planner.plan(tuple(map(value_of, positional)), values, is_complete)
        restored = recipe.defaults if recipe else {}
        # An old default that the plan turns into today's, as it does seed=None, is nothing to report or to spell out.
        same = {name for name in restored if (plan.kwargs.get(name),) == literal(signature.defaults.get(name))}
        found = [
            each for each in found if not (each.change and each.change.form == "default" and each.change.name in same)
        ]
        for step in plan.steps:
            change = step.change
            is_shown = change.name in nodes or (change.form != "keyword" and change.name not in restored)
            if (is_shown or step.refusal) and (change.form != "added" or is_complete):
                found.append(Found(nodes.get(change.name, call), declared.outcome_of(step), change))
        for change in changed_defaults(callee, arguments) if is_complete else ():
            if change.why.startswith(_REQUIRED) and change.name in signature.defaults:
                found.append(Found(call, declared.accepted(change._replace(action="translate")), change))
        note = next((change for change in callee.changes if change.form == "position" and not change.order), None)
        if note and len(positional) > note.stable and not self._library.written_for:
            found.append(Found(positional[note.stable], declared.accepted(note), note))
        if not signature.is_wrapped and not plan.refusal:
            for name, problem in _misfits(signature, plan, is_complete):
                last = self._last_fit(callee, name, count, [each.name for each in arguments.keywords], is_complete)
                if last or not callee.is_guessed:
                    found.append(Found(nodes.get(name, call), self._misfit(callee, name, problem, last), None))
        given = {**dict(zip(signature.positional, map(value_of, positional), strict=False)), **values}
        is_logits = callee.method == logits.METHOD  # Those calls are known by their name alone.
        return Planned(call, callee, plan, given, moved, restored, is_complete, [] if is_logits else found)

    def _last_fit(self, callee: Callee, keyword: str, count: int, keywords: Collection[str], is_complete: bool) -> str:
        """The last release that took the call, or if ``keyword`` is what does not fit, that keyword."""
        for release, old in self._history.signatures(callee.place, callee.method):
            if keyword in old.names or old.takes_keywords if keyword else not old.misfit(count, keywords, is_complete):
                return release if self._library.resolver.is_after(release) else NEVER
        return NEVER

    def _misfit(self, callee: Callee, keyword: str, problem: str, last: str) -> Outcome:
        message = f"In vLLM {self._library.version}, {callee.name} {problem}."
        message += f" That changed after vLLM {last}." if last else ""
        label = f"{callee.place.module}:{callee.name}{f'({keyword}=)' if keyword else ''}"
        now = f"{callee.name}{callee.signature}" if len(callee.signature.names) < _MOST_SHOWN else None
        return Outcome(label, "changed", message, now, fails=True, error=TypeError, last=last)


def _may_be_harmless(change: Change, value: Any) -> bool:
    return bool(change.harmless) if isinstance(value, Unknown) else change.is_harmless(value)


def _body(cls: Definition) -> Scope:
    assert cls.scope is not None and cls.node is not None
    return cls.scope.child(cls.node)


def _count_self(callee: Callee, written: list[ast.expr], keywords: list[str]) -> int:
    """1 if the first argument is the object. The history does not say which methods are static, so the call must."""
    if callee.unbound is not None or not written:
        return callee.unbound or 0
    as_static, as_method = (callee.signature.misfit(len(written) - count, keywords, True) for count in (0, 1))
    return int(not as_method) if bool(as_static) != bool(as_method) else int(last_name(written[0]) == "self")


def _restored(recipe: Recipe, call: ast.Call, named: dict[str, ast.expr]) -> Iterator[Found]:
    for change in (step.change for step in recipe.steps):
        outcome = declared.accepted(change)
        if change.form == "position" and change.action == "translate":
            yield from (Found(node, outcome, change) for node in named.values())
        else:
            yield Found(call, outcome._replace(fails=change.action == "note" and change.form == "result"), change)


def changed_defaults(callee: Callee, arguments: Arguments) -> list[Change]:
    """Those that the call relies on."""
    given = [*(each.name for each in arguments.keywords), *callee.signature.positional[: len(arguments.call.args)]]
    return [change for change in callee.changes if change.form == "default" and change.name not in given]


def _passing_on(callee: Callee, other: Callee) -> Callee:
    """With the keywords of what it gives its ``**kwargs`` to."""
    own, theirs = callee.signature, other.signature
    keywords = (*own.keyword_only, *(name for name in theirs.names if name not in own.names))
    whole = own._replace(keyword_only=keywords, defaults={**theirs.defaults, **own.defaults}, takes_keywords=False)
    more = [change for change in other.changes if change.form in ("keyword", "default")]
    return callee._replace(signature=whole, changes=callee.changes + more, ever=callee.ever + more)


def _misfits(signature: Signature, plan: Plan, is_complete: bool) -> list[tuple[str, str]]:
    """Each with the keyword that it is about, if any."""
    unknown = [name for name in plan.kwargs if name not in signature.names and not signature.takes_keywords]
    # What is left over would follow from an unknown keyword, or from a conversion that only vLLM can run.
    is_complete = is_complete and all(step.is_certain and not step.change.by_hook for step in plan.steps)
    problem = signature.misfit(len(plan.args), plan.kwargs, is_complete)
    return [(name, f"takes no {name}") for name in unknown] or [("", problem)] * bool(problem)
