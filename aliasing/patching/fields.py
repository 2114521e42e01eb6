"""Reads and writes the declared attributes and fields that a class has lost."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from aliasing.patching import members
from aliasing.patching.callees import carry_out, note_old_form, note_use
from aliasing.patching.edits import Edits
from aliasing.patching.members import Field, Member, store
from aliasing.plan.arguments import Merger, default_of
from aliasing.plan.calls import Plan, Planner
from aliasing.plan.change import Arguments, Change
from aliasing.runtime import callers, notices


class OldValue:
    """What the old attribute of an object would hold."""

    def __init__(self, change: Change) -> None:
        self._path = change.new.split(".") if change.action == "translate" else []
        self._reader, self._value = change.read, next(iter(change.harmless), None)
        self._is_field = change.form != "attribute"
        self._refusal = change.message if change.action == "refuse" else ""
        self._note: Callable[[], None] = callers.untraced(lambda: note_use(change))

    def of(self, instance: Any) -> Any:
        if self._reader is not None:
            return self._reader(instance)
        if not self._path or not self._path[0].isidentifier():
            return self._default()
        value = getattr(instance, self._path[0])
        for key in self._path[1:]:
            value = (
                value.get(key, self._default()) if isinstance(value, Mapping) else getattr(value, key, self._default())
            )
        return value

    def read(self, instance: Any, owner: Any) -> Any:
        # Code that asks the class must not be sent down a branch that fails.
        if self._refusal and instance is None:
            raise AttributeError(self._refusal)
        if instance is None:
            return self._default() if self._is_field else property(self.of)
        value = self.of(instance)
        self._note()
        return value

    def _default(self) -> Any:
        return self._value.copy() if isinstance(self._value, (list, dict)) else self._value


def add_fields(cls: type, planner: Planner, renames: Iterable[Change], edits: Edits) -> None:
    """For a class whose keywords are its attributes too."""
    for change in (*planner.lost.values(), *renames):
        write = functools.partial(_assign, change, planner, cls)
        members.add(cls, Field(change.name, change.last, OldValue(change).read, write, change.library), edits)
    for change in (each for each in planner.stranded if each.name not in planner.lost):
        message = f"{change.message} This release has neither."  # An assignment must still not be ignored.
        read, write = raising(AttributeError, message), raising(TypeError, message)
        members.add(cls, Field(change.name, change.last, read, write, change.library), edits)


def add_attributes(cls: type, changes: Iterable[Change], edits: Edits) -> None:
    for change in (each for each in changes if not isinstance(vars(cls).get(each.name), Field)):
        place = change.name, change.last, OldValue(change).read
        if change.action == "refuse":
            members.explain(cls, change.name, change.last, change.message, edits)
        elif change.action == "translate" and hasattr(cls, "__dataclass_fields__"):  # Programs also assign a setting.
            members.add(cls, Field(*place, functools.partial(_keep_setting, change), change.library), edits)
        else:
            members.add(cls, Member(*place, change.library), edits)


def raising(kind: type[Exception], message: str) -> Any:
    def refuse(*arguments: Any) -> None:
        raise kind(message)

    return refuse


def _keep_setting(change: Change, instance: Any, value: Any) -> None:
    if value != OldValue(change).of(instance):
        notices.legacy_use(f"{change.label} =", message=f"{change.message} vLLM ignores its value.", always_warn=True)
    store(instance, change.name, value)


def _assign(change: Change, planner: Planner, cls: type, instance: Any, value: Any) -> None:
    if change.is_rename:
        note_use(change)
        note_old_form(change)
        setattr(instance, change.new, value)
        return
    before = {name: getattr(instance, name) for name in planner.callee.names if hasattr(instance, name)}
    fields, attributes = dict(before), {}
    undoing, merger = (Merger(planner.callee, fields, overwrite=True) for _ in range(2))
    if change.action == "translate" and not change.is_harmless(now := OldValue(change).of(instance)):
        undoing.add(change, _undone(change, planner, now, before))
    # An assignment is in conflict with nothing, though what can be refused may depend on the other fields.
    step = planner.step(change, value, {} if change.action == "translate" else before, merger)
    if step.refusal and change.action == "translate" and type(instance).__module__ != cls.__module__:
        store(instance, change.name, value)  # The old field took no such value either, so it is the subclass's own.
        return
    carry_out(Plan((), {}, [step]))
    for each in (undoing, merger):
        attributes.update(each.take_attributes())
        for name in each.settings:
            each.fill(name)
    for name, field in {**fields, **attributes}.items():
        if name not in before or field is not before[name]:
            setattr(instance, name, field)


def _undone(change: Change, planner: Planner, value: Any, given: Arguments) -> Arguments:
    """The defaults of the new arguments that the old one has set."""
    undone = {}
    for path in planner.convert(change, value, {}):
        name, _, key = path.partition(".")
        holder = given.get(name)
        if isinstance(holder, Mapping) and key:
            rest = {each: kept for each, kept in holder.items() if each != key}
            undone[name] = rest or planner.callee.default(name)
        elif key:
            undone[path] = None if holder is None else default_of(type(holder), key)
        else:
            undone[name] = planner.callee.default(name)
    return undone
