"""Gives a class back the attributes that it has lost, or the reason why not.

Models read their configuration in ``forward``, so a read does nothing that ``torch.compile`` cannot trace.
"""

from __future__ import annotations

import inspect
import sys
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, NoReturn

from aliasing.patching.callees import carry_out, note_use
from aliasing.patching.edits import Edits
from aliasing.plan.arguments import Merger, default_of
from aliasing.plan.calls import Plan, Planner
from aliasing.plan.change import Arguments, Change
from aliasing.runtime import notices

#: The annotation of an old name that a class only shows.
SHOWN: Any = Annotated[Any, "of another release"]


class Placeholder:
    """What the general rules put where a member was. A declaration outranks it."""


class LostAttribute:
    """It has no ``__set__``, so an object that really has the attribute wins."""

    def __init__(self, change: Change) -> None:
        self.change = change

        def note() -> None:
            if not notices.is_listing(change.name, sys._getframe()):
                note_use(change)

        self._note = notices.untraced(note)
        self._path = change.new.split(".") if change.action == "translate" else []
        self._reader = change.read
        self._value = next(iter(change.harmless), None)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        if instance is None:
            return self
        value = self.read(instance)
        self._note()
        return value

    def read(self, instance: Any) -> Any:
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

    def _default(self) -> Any:
        return self._value.copy() if isinstance(self._value, (list, dict)) else self._value


class _LostSetting(LostAttribute):
    """Of a dataclass, whose attributes programs also assign."""

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        if instance is not None and self.change.name in instance.__dict__:
            return instance.__dict__[self.change.name]
        return super().__get__(instance)

    def __set__(self, instance: Any, value: Any) -> None:
        change = self.change
        if not declares(type(instance), change.name) and value != self.read(instance):
            notices.legacy_use(
                f"{change.label} =", message=f"{change.message} vLLM ignores its value.", always_warn=True
            )
        vars(instance)[change.name] = value


class LostField(LostAttribute):
    """Without one, assigning to a lost field succeeds and is ignored. A subclass may have the name for its own use."""

    def __init__(self, change: Change, planner: Planner, cls: type) -> None:
        super().__init__(change)
        self._name, self._planner, self._cls = change.name, planner, cls

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        if instance is not None and self._name in getattr(instance, "__dict__", ()):
            return instance.__dict__[self._name]
        if instance is not None and not self._is_declared_by(type(instance)):
            return super().__get__(instance)
        # Code that asks the class must not be sent down a branch that fails, nor a dataclass be given a default.
        if self.change.action == "refuse" or self._is_declared_by(owner):
            raise AttributeError(self.change.message)
        return self._default()

    def __set__(self, instance: Any, value: Any) -> None:
        change, planner = self.change, self._planner
        if self._is_declared_by(type(instance)) or self._name in getattr(instance, "__dict__", ()):
            vars(instance)[self._name] = value
            return
        if change.is_rename:
            note_use(change)
            setattr(instance, change.new, value)
            return
        before = {name: getattr(instance, name) for name in planner.callee.names if hasattr(instance, name)}
        fields, attributes = dict(before), {}
        undoing, merger = (Merger(planner.callee, fields, overwrite=True) for _ in range(2))
        if change.action == "translate" and not change.is_harmless(now := self.read(instance)):
            undoing.add(change, self._undone(now, before))
        # An assignment is in conflict with nothing, though what can be refused may depend on the other fields.
        step = planner.step(change, value, {} if change.action == "translate" else before, merger)
        if step.refusal and change.action == "translate" and type(instance).__module__ != self._cls.__module__:
            vars(instance)[self._name] = value  # The old field took no such value either, so it is the subclass's own.
            return
        carry_out(Plan((), {}, [step]))
        for each in (undoing, merger):
            attributes.update(each.take_attributes())
            for name in each.settings:
                each.fill(name)
        for name, field in {**fields, **attributes}.items():
            if name not in before or field is not before[name]:
                setattr(instance, name, field)

    def _is_declared_by(self, owner: type) -> bool:
        return owner is not self._cls and declares(owner, self._name)

    def _undone(self, value: Any, given: Arguments) -> Arguments:
        """The defaults of the new arguments that the old one has set."""
        undone = {}
        for path in self._planner.convert(self.change, value, {}):
            name, _, key = path.partition(".")
            holder = given.get(name)
            if isinstance(holder, Mapping) and key:
                rest = {each: kept for each, kept in holder.items() if each != key}
                undone[name] = rest or self._planner.callee.default(name)
            elif key:
                undone[path] = None if holder is None else default_of(type(holder), key)
            else:
                undone[name] = self._planner.callee.default(name)
        return undone


class OrphanedField:
    """Its successor is missing too. All that can be done is to keep an assignment from being ignored."""

    def __init__(self, change: Change) -> None:
        self._message = f"{change.message} This release has neither."

    def __get__(self, instance: Any, owner: type | None = None) -> NoReturn:
        raise AttributeError(self._message)

    def __set__(self, instance: Any, value: Any) -> NoReturn:
        raise TypeError(self._message)


def add_fields(cls: type, planner: Planner, renames: Iterable[Change], edits: Edits) -> None:
    for change in (*planner.lost.values(), *renames):
        if definer(cls, change.name) is None:
            edits.set(cls, change.name, LostField(change, planner, cls))
    for change in planner.stranded:
        if definer(cls, change.name) is None:
            edits.set(cls, change.name, OrphanedField(change))


def add_attributes(cls: type, changes: Iterable[Change], edits: Edits) -> None:
    refused = {}
    for change in (change for change in changes if definer(cls, change.name) is None):
        if change.action == "refuse":
            refused[change.name] = change.message
        else:
            is_setting = change.action == "translate" and hasattr(cls, "__dataclass_fields__")
            edits.set(cls, change.name, (_LostSetting if is_setting else LostAttribute)(change))
    if refused and not hasattr(cls, "__getattr__"):

        def __getattr__(self: Any, name: str) -> Any:
            if name in refused:
                raise AttributeError(refused[name])
            if hasattr(type(self), name):
                return object.__getattribute__(self, name)  # It raises the property's own error.
            raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")

        edits.set(cls, "__getattr__", __getattr__)


def definer(cls: type, name: str) -> type | None:
    """The first class that has a member of that name, other than a placeholder."""
    having = (base for base in cls.__mro__ if name in vars(base) and not isinstance(vars(base)[name], Placeholder))
    return next(having, None)


def declares(cls: type, name: str) -> bool:
    return any(inspect.get_annotations(base).get(name, SHOWN) is not SHOWN for base in cls.__mro__)
