"""Carries plans out on live functions and classes."""

from __future__ import annotations

import copy
import functools
import inspect
from collections.abc import Collection, Iterable
from typing import Any

from aliasing.patching.members import is_record
from aliasing.plan.arguments import default_of
from aliasing.plan.calls import Plan, Planner
from aliasing.plan.change import Arguments, Change
from aliasing.runtime import notices


class Live:
    """A function, a method or a class, as the planner sees it."""

    def __init__(self, target: Any) -> None:
        self.names = frozenset(accepted_keywords(target))
        # A client may yet replace a constructor by one with the old parameters, which calls this one.
        is_plain = isinstance(target, type) and not is_record(target) and inspect.isfunction(target.__init__)  # type: ignore[misc]
        self._target = target.__init__ if is_plain else target
        self.default = functools.partial(default_of, self._target)

    def taking(self, names: Iterable[str]) -> Live:
        """With further parameters, which a class does not show."""
        twin = copy.copy(self)
        twin.names = self.names.union(names)
        return twin

    @functools.cached_property
    def positional(self) -> tuple[str, ...]:
        parameters = inspect.signature(self._target).parameters.values()
        names = (each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD)
        return tuple(name for name in names if name not in ("self", "cls"))

    def convert(self, change: Change, value: Any, given: Arguments) -> Arguments:
        found = change.convert(value, given) if change.convert else {}
        return change.adapter(value, given) if change.adapter else found


def planner_for(target: Any, changes: Iterable[Change]) -> Planner:
    return Planner(Live(target), (change for change in changes if not change.by_hook))


def carry_out(plan: Plan, shows_age: bool = True) -> Plan:
    """Raise its refusal, or record its uses. Unless it ``shows_age``, they say nothing of the code that is running."""
    for step in plan.steps:
        if step.refusal:
            raise TypeError(step.refusal)
    for step in plan.steps:
        note_use(step.change, step.warns)
        if shows_age and step.change.action != "note" and step.change.form not in ("later", "flag"):
            note_old_form(step.change)
    return plan


def note_use(change: Change, warn: bool = False) -> None:
    new = change.new if change.action == "translate" else ""
    notices.legacy_use(change.label, new, message=change.message, always_warn=warn)


def note_old_form(change: Change) -> None:
    notices.shows_age(change.library, change.last, change.label)


def fields_of(cls: type) -> dict[str, Any]:
    """A dataclass's, as they are today, whoever is asking."""
    return next(
        (vars(base)["__dataclass_fields__"] for base in cls.__mro__ if "__dataclass_fields__" in vars(base)), {}
    )


def accepted_keywords(target: Any) -> Collection[str]:
    """Without building a signature, which would be slow for a class of 250 fields."""
    if isinstance(target, type):
        if fields := getattr(target, "__struct_fields__", None):
            return frozenset(fields)
        if fields := fields_of(target):
            return frozenset(name for name, field in fields.items() if field.init)
        if fields := getattr(target, "__pydantic_fields__", None):
            return frozenset(fields)
        target = target.__init__  # type: ignore[misc]
    code = getattr(inspect.unwrap(target), "__code__", None)
    return frozenset(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount] if code else ())
