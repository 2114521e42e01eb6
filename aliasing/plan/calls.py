"""Turns a call into a plan: new arguments, a refusal, or "it depends on a value".

The run time carries the plan out, ``check`` prints it, and ``fix`` writes its renames back.
"""

from collections.abc import Iterable, Sequence
from itertools import takewhile
from types import MappingProxyType
from typing import Any, NamedTuple, NoReturn

from aliasing.plan.arguments import Callee, Merger
from aliasing.plan.change import Arguments, Change, Refused
from aliasing.plan.releases import release_key


class DependsOnValue(Exception):
    """Something looked into an Unknown."""


class Unknown:
    """The checker's stand-in for a value that is only known at run time."""

    def __init__(self, spelling: str = "") -> None:
        self.spelling = spelling

    def _depends(self, *arguments: Any) -> NoReturn:
        raise DependsOnValue

    __getattr__ = __getitem__ = __bool__ = __len__ = __hash__ = __str__ = __eq__ = __ne__ = __gt__ = __lt__ = _depends


class Step(NamedTuple):
    """What becomes of one old form in a call."""

    change: Change
    refusal: str = ""  # the whole message
    is_harmless: bool = False
    is_certain: bool = True

    @property
    def warns(self) -> bool:
        """For what is dropped although it had an effect, or is left as it is although its meaning has changed."""
        return self.change.action in ("drop", "note") and not self.is_harmless


class Plan(NamedTuple):
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    steps: list[Step]
    attributes: Arguments = MappingProxyType({})  # to set on the object, once it has been built

    @property
    def refusal(self) -> str:
        return next((step.refusal for step in self.steps if step.refusal), "")


class Planner:
    """For one function, method or constructor. Of ``changes`` it keeps those that the callee's shape shows."""

    def __init__(self, callee: Callee, changes: Iterable[Change]) -> None:
        self.callee = callee
        changes = sorted(changes, key=lambda change: release_key(change.last))
        keywords = [change for change in changes if change.form in ("keyword", "later", "flag")]
        lost = {change.name: change for change in keywords if change.name not in callee.names}
        known = {"", *callee.names, *lost}
        #: Those whose successor the callee lacks too: it is older than both, or has changed again.
        self.stranded = [each for each in lost.values() if each.successor not in known]
        self.lost = {name: each for name, each in lost.items() if not (each.is_rename and each in self.stranded)}
        self.added = {each.name: each for each in changes if each.form == "added" and each.name in callee.names}
        self.values = [each for each in changes if each.form == "value"]
        #: Each old order, with how many of its first parameters are still in their place.
        self.orders = [
            (each, stable)
            for each in changes
            if each.order and (stable := common_start(each.order, callee.positional)) < len(each.order)
        ]

    def plan(self, args: tuple[Any, ...], kwargs: Arguments, is_complete: bool = True) -> Plan:
        """``args`` are without ``self``. Unless the call ``is_complete``, ``**`` may bring it further keywords."""
        order = self.old_order(args, kwargs) if self.orders else None
        steps, values, count = [Step(order)] if order else [], dict(kwargs), 0
        if not (order or self.values) and self.lost.keys().isdisjoint(kwargs) and self.added.keys() <= kwargs.keys():
            return Plan(args, values, [])
        names = (order.order if order else self.callee.positional)[: len(args)] if args else ()
        if len(names) < len(args) or not values.keys().isdisjoint(names):  # The callee rejects the call.
            if order:
                return Plan(args, values, [Step(order, f"{order.message} This call fits neither order.")])
        elif args:
            args, values, count = (), dict(zip(names, args, strict=True), **values), len(args)
        given = (
            dict(values) if is_complete else {**dict.fromkeys([*self.callee.names, *self.lost], Unknown()), **values}
        )

        merger = Merger(self.callee, values)
        for name, change in self.lost.items():  # Oldest first, so that each change takes up from the one before.
            if name in values:
                steps.append(self.step(change, values.pop(name), given, merger))
        for change in self.values:
            if change.name in values and _has_old_value(change, values[change.name]):
                steps.append(self.step(change, values.pop(change.name), given, merger))
        for name, change in self.added.items():
            if name not in given:
                steps.append(self.step(change, None, given, merger))
        attributes = merger.take_attributes() if merger.settings else {}
        for name, settings in merger.settings.items():
            try:
                merger.fill(name)
            except Refused as refusal:
                culprit, _ = next(iter(settings.values()))
                steps = [step._replace(refusal=str(refusal)) if step.change is culprit else step for step in steps]
            except DependsOnValue:
                values[name] = Unknown()
        if count:  # As many go by position as did, since some parameters take no keyword.
            args = tuple(map(values.pop, takewhile(values.__contains__, self.callee.positional[:count])))
        return Plan(args, values, steps, attributes)

    def step(self, change: Change, value: Any, given: Arguments, merger: Merger) -> Step:
        """Give ``merger`` what one old argument has become."""
        if change.is_harmless(value):
            return Step(change, is_harmless=True)
        try:
            try:
                found = self.convert(change, value, given)
            except Refused as refusal:
                return Step(change, f"{change.message} Here, {refusal}." if refusal.args else change.message)
            merger.add(change, found, self.lost)
        except Refused as refusal:
            return Step(change, str(refusal))
        except DependsOnValue:
            return Step(change, is_certain=False)
        return Step(change)

    def convert(self, change: Change, value: Any, given: Arguments) -> Arguments:
        if change.convert or change.adapter:
            return self.callee.convert(change, value, given)
        if change.action == "refuse":
            raise DependsOnValue if isinstance(value, Unknown) and change.harmless else Refused
        return {change.new: value} if change.action == "translate" and not change.by_hook else {}

    def old_order(self, args: tuple[Any, ...], kwargs: Arguments) -> Change | None:
        """The order that the call shows: by a keyword of its time, by a value, or by not fitting today's."""
        misfit = None
        for change, stable in self.orders:
            if len(args) <= stable:
                continue
            used = (self.lost[name] for name in self.lost.keys() & kwargs.keys())
            if any(release_key(each.last) <= release_key(change.last) for each in used):
                return change
            unknown = {index: each.spelling for index, each in enumerate(args) if isinstance(each, Unknown)}
            if any(index >= stable and change.order[index : index + 1] == (name,) for index, name in unknown.items()):
                return change
            if change.when and max(unknown, default=-1) < stable:
                if change.when(args, kwargs):
                    return change
            elif len(args) > len(self.callee.positional) or kwargs.keys() & self.callee.positional[: len(args)]:
                misfit = misfit or change
        return misfit


def _has_old_value(change: Change, value: Any) -> bool:
    return not isinstance(value, Unknown) and bool(change.when and change.when((value,), {}))


def common_start(old: Sequence[str], new: tuple[str, ...]) -> int:
    return next((index for index, name in enumerate(old) if new[index : index + 1] != (name,)), len(old))
