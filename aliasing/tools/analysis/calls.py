"""The arguments of calls into vLLM: what the planner makes of them, and whether the result fits the signature."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping
from itertools import takewhile
from typing import Any, NamedTuple

from aliasing.catalog.periods import Place
from aliasing.changes import engine_args
from aliasing.plan.calls import Plan, Planner
from aliasing.plan.change import Change
from aliasing.plan.derived import Recipe
from aliasing.plan.signatures import Signature
from aliasing.source.scopes import Function, Scope, statements
from aliasing.source.shapes import ClassShape, class_shape, constructor, has_decorator, signature_of
from aliasing.tools.analysis import declared, logits
from aliasing.tools.analysis.declared import Declared, Described, value_of
from aliasing.tools.analysis.findings import Outcome
from aliasing.tools.analysis.guards import Spans
from aliasing.tools.analysis.values import Definition, Evaluator, Foreign, Instance, Member, Value

_MOST_SHOWN = 30  # parameters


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
    signature: Signature
    changes: list[Change]
    unbound: int  # 1 if the first argument is ``self``
    ever: list[Change]  # with the declarations that this vLLM has yet to make
    is_direct: bool = True  # False if a class of the user's inherits it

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
    doubt: str = ""  # why something else may be called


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
            other, sieved = _other_branches(node, scope)
            bindings = [each for each in scope.find(node.id) if not (each.statement and each.statement in other)]
            for binding in bindings if not sieved else ():
                _spread(binding.node, binding.scope, found, depth + 1)
            for holder in dict.fromkeys([scope, *(binding.scope for binding in bindings)]) if not sieved else ():
                found += [
                    Keyword(str(key.value), key, None) for key in holder.keys.get(node.id, ()) if key not in other
                ]
    return False  # A mapping with a name may be filled anywhere.


def _other_branches(name: ast.Name, scope: Scope) -> tuple[Spans, bool]:
    """The branches that do not run if the name is read, and whether keys that are computed are taken out of it."""
    others, is_sieved = [], False
    for node in statements(scope.node.body) if isinstance(scope.node, Function | ast.Module) else ():
        match node:
            case ast.If() if node.orelse and node.lineno <= name.lineno <= (node.end_lineno or 0):
                others += node.orelse if name in Spans(node.body) else node.body if name in Spans(node.orelse) else []
            case ast.Delete([ast.Subscript(ast.Name(own), ast.Name())]) | ast.Expr(
                ast.Call(ast.Attribute(ast.Name(own), "pop"), [ast.Name(), *_])
            ):
                is_sieved |= own == name.id
    return Spans(others), is_sieved


class Calls:
    def __init__(self, evaluator: Evaluator, declared: Declared) -> None:
        self._evaluator = evaluator
        self._history = evaluator.library.history
        self._library, self._declared = evaluator.library, declared
        self._shapes: dict[Definition, ClassShape] = {}

    def forget(self) -> None:
        self._shapes.clear()

    def callee(self, value: Value) -> Callee | None:
        """None if the arguments do not go straight to vLLM. Where its source is not at hand, the history tells."""
        match value:
            case Definition(kind="class"):
                return self._constructor(value, 0)
            case Member(name="__init__"):
                return self._constructor(value.receiver, int(not isinstance(value.receiver, Instance)))
            case Definition(kind="function", place=Place() as place, node=node):
                signature = signature_of(node) if isinstance(node, Function) else self._history.signature(place)
                return self._described(place, "", signature, self._declared.ever(value))
            case Member(function=Definition(place=Place() as place, node=node)) if isinstance(node, Function):
                is_static = has_decorator(node, "staticmethod")
                is_bound = is_static or isinstance(value.receiver, Instance) or has_decorator(node, "classmethod")
                signature = signature_of(node, bound=not is_static)
                if getattr(value.receiver, "is_interface", False):  # Its class may take more.
                    signature = signature._replace(is_wrapped=True)
                changes = self._declared.ever(value.receiver, value.name)
                return self._described(place, value.name, signature, changes, not is_bound)
            case Member(function=None) if changes := self._declared.of(value.receiver, value.name):
                place = Place.parse(changes[0].target.path)
                known = self._history.signature(place, value.name)
                return self._described(place, value.name, known and known._replace(is_wrapped=True), changes)
        return None

    def _described(
        self, place: Place, method: str, signature: Signature | None, changes: list[Change], unbound: int = 0
    ) -> Callee:
        """An unknown signature is taken to have every successor. The history has the values of named defaults."""
        ever, changes = changes, [each for each in changes if self._history.resolver.is_after(each.last)]
        signature = signature or Signature((), tuple(change.successor for change in changes), is_wrapped=True)
        if changes and (known := self._history.signature(place, method)):
            defaults = {name: known.defaults.get(name, text) for name, text in signature.defaults.items()}
            signature = signature._replace(defaults=defaults)
        required = signature.required
        changes = [each for each in changes if each.form != "flag" and (each.form != "added" or each.name in required)]
        return Callee(place, method, signature, changes, unbound, ever)

    def _constructor(self, receiver: Definition | Instance, unbound: int) -> Callee | None:
        classes = self._evaluator.classes(receiver)
        own = list(takewhile(lambda cls: cls.place is None, classes))
        place = next((cls.place for cls in classes if cls.place), None)
        if place is None or any({"__init__", "__new__"} & self._shape(cls).members.keys() for cls in own):
            return None
        if classes[len(own)].node:
            ancestry = self._evaluator.ancestry(receiver.cls if isinstance(receiver, Instance) else receiver)
            signature = constructor([self._base(cls) for cls in ancestry[ancestry.index(classes[0]) :]])
            if signature and "TypedDict" in map(self._base, ancestry):  # It checks nothing when it is called.
                signature = signature._replace(is_wrapped=True)
        else:  # A stand-in is not what the history has, and a subclass may add fields.
            signature = self._history.signature(place) if self._evaluator.library.binds(place) else None
            signature = signature._replace(is_wrapped=True) if signature and own else signature
        callee = self._described(place, "", signature, self._declared.ever(receiver), unbound)
        paths = (Place.parse(target.passes_to) for target in self._declared.targets(receiver) if target.passes_to)
        others = (
            each for path in paths for each in self._evaluator.at(self._evaluator.library.attribute(*path).target)
        )
        callee = next((_passing_on(callee, other) for other in map(self.callee, others) if other), callee)
        if any(each.target.path == engine_args.PATH for each in callee.ever):
            # The engine hands its arguments on to the configuration classes, which no longer take some values.
            values = [each for each in self._declared.values if each.name in callee.signature.names]
            callee = callee._replace(changes=callee.changes + values)
        if own:  # A field of the user's own hides the declaration on vLLM's field of that name.
            fields = {name for cls in own for name in self._shape(cls).members}
            changes = [each for each in callee.changes if each.name not in fields]
            callee = callee._replace(changes=changes, is_direct=False)
        return callee

    def _base(self, cls: Definition | Foreign | None) -> ClassShape | str:
        if isinstance(cls, Definition) and cls.node:
            return self._shape(cls)
        return cls.path.rpartition(".")[2] if isinstance(cls, Foreign) else "?"

    def _shape(self, cls: Definition) -> ClassShape:
        if cls not in self._shapes:
            assert cls.scope is not None and cls.node is not None
            self._shapes[cls] = class_shape(cls.scope.child(cls.node))
        return self._shapes[cls]

    def _recipe(self, callee: Callee, count: int, keywords: list[str], is_complete: bool) -> Recipe | None:
        release = self._library.written_for
        restorer = release and self._library.deriver.restorer(callee.place, callee.method, callee.ever, release)
        return restorer.recipe(count, keywords, is_complete) if restorer else None

    def _derived(self, callee: Callee, values: dict[str, Any]) -> list[Change]:
        """Those that the general rules accept, or that would be swallowed. The rest show as misfits."""
        signature, library = callee.signature, self._library
        if values.keys() <= set(signature.names) or (signature.takes_keywords and not signature.ignores_keywords):
            return []
        lacked = library.deriver.keywords(callee.place, callee.method, callee.ever, library.written_for)
        lacked = [each for each in lacked if each.name in values]
        return [each for each in lacked if signature.takes_keywords or each.new or each.is_harmless(values[each.name])]

    def plan(self, callee: Callee, arguments: Arguments) -> Planned:
        call = arguments.call
        nodes: dict[str, ast.expr | ast.keyword] = {keyword.name: keyword.node for keyword in arguments.keywords}
        written = list(takewhile(lambda given: not isinstance(given, ast.Starred), call.args))
        is_complete = arguments.is_complete and written == call.args
        positional, signature = written[callee.unbound :], callee.signature
        values = {keyword.name: value_of(keyword.value) for keyword in arguments.keywords}
        found: list[Found] = []
        moved: dict[ast.AST, str] = {}
        if recipe := self._recipe(callee, len(positional), list(values), is_complete):
            named = dict(zip(recipe.names, positional[recipe.kept :], strict=True))
            found += _restored(recipe, call, named)
            values |= {name: value_of(node) for name, node in named.items()} | recipe.defaults
            positional, nodes = positional[: recipe.kept], {**named, **nodes}
            moved = {node: name for name, node in named.items()}
        planner = Planner(Described(signature), [*self._derived(callee, values), *callee.changes])
        plan = planner.plan(tuple(map(value_of, positional)), values, is_complete)
        restored = recipe.defaults if recipe else {}
        for step in plan.steps:
            change = step.change
            is_shown = change.name in nodes or (change.form != "keyword" and change.name not in restored)
            if (is_shown or step.refusal) and (change.form != "added" or is_complete):
                found.append(Found(nodes.get(change.name, call), declared.outcome_of(step), change))
        note = next((change for change in callee.changes if change.form == "position" and not change.order), None)
        if note and len(positional) > note.stable and not self._library.written_for:
            found.append(Found(positional[note.stable], declared.accepted(note), note))
        if not signature.is_wrapped and not plan.refusal:
            for name, problem in _misfits(signature, plan, is_complete):
                found.append(Found(nodes.get(name, call), self._misfit(callee, name, problem), None))
        given = {**dict(zip(signature.positional, map(value_of, positional), strict=False)), **values}
        is_logits = callee.method == logits.METHOD  # Those calls are known by their name alone.
        return Planned(call, callee, plan, given, moved, restored, is_complete, [] if is_logits else found)

    def _misfit(self, callee: Callee, keyword: str, problem: str) -> Outcome:
        message = f"In vLLM {self._library.version}, {callee.name} {problem}."
        label = f"{callee.place.module}:{callee.name}{f'({keyword}=)' if keyword else ''}"
        now = f"{callee.name}{callee.signature}" if len(callee.signature.names) < _MOST_SHOWN else None
        return Outcome(label, "changed", message, now, fails=True, error=TypeError)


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
