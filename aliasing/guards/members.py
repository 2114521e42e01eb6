"""Makes a member that a class has lost, and that no declaration covers, say what became of it.

Models read attributes in ``forward``, so a read does nothing that ``torch.compile`` cannot trace.
"""

import enum
import sys
from typing import Any

from aliasing.catalog.changed import FIELD, MEMBER, RENAMED, Changed
from aliasing.changes import ON_DEMAND
from aliasing.guards.context import Context, place_of
from aliasing.patching.callees import planner_for
from aliasing.patching.members import Placeholder, add_fields, declares, definer
from aliasing.runtime import notices
from aliasing.runtime.written_for import CURRENT, ORIGINS

_MESSAGES = "_aliasing_lost"


class LostMember(Placeholder):
    """It has no ``__set__``, so an object that really has the attribute wins. So does a mixin that has it."""

    def __init__(self, name: str, message: str) -> None:
        self._name, self.message = name, message

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        if not _is_defined(owner, self._name):
            raise AttributeError(self.message)
        member = vars(definer(owner, self._name))[self._name]
        return type(member).__get__(member, instance, owner) if hasattr(type(member), "__get__") else member


class RenamedMember(Placeholder):
    def __init__(self, entry: Changed, new: str) -> None:
        self._old, self._new, self._entry = entry.name, new, entry

    def __get__(self, instance: Any, owner: type) -> Any:
        if not notices.is_listing(self._old, sys._getframe()):
            label, message = f"{self._entry.cls}.{self._old}", message_of(self._entry, self._new)
            notices.legacy_use(label, self._new, message=message, last=self._entry.last)
        # Past an override of the old name, only super() leads here. It wants what that override replaced.
        overriding = [cls for cls in owner.__mro__ if not isinstance(vars(cls).get(self._old, self), RenamedMember)]
        target = owner if instance is None else instance
        return getattr(super(overriding[-1], target) if overriding else target, self._new)


class LostField(LostMember):
    """Without one, an assignment succeeds and is ignored."""

    def __init__(self, cls: type, entry: Changed, context: Context) -> None:
        super().__init__(entry.name, message_of(entry, _heir(cls, entry)))
        self._cls, self._entry, self._context = cls, entry, context

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        if instance is not None and self._name in getattr(instance, "__dict__", ()):
            return instance.__dict__[self._name]
        return LostMember.__get__(self, instance, owner)

    def __set__(self, instance: Any, value: Any) -> None:
        """What was a keyword is refused. A subclass, or a note that a plugin keeps there, only gets a warning."""
        cls = type(instance)
        is_own = (
            self._name in getattr(instance, "__dict__", ()) or declares(cls, self._name) or definer(cls, self._name)
        )
        if not is_own and _assigner() != CURRENT:
            changes = self._context.deriver.keywords(place_of(self._cls), "", ())
            keyword = next((each for each in changes if each.name == self._name), None)
            is_default, message = (
                bool(keyword and keyword.is_harmless(value)),
                f"{self.message} vLLM ignores its value.",
            )
            if keyword and not is_default and cls.__module__.startswith("vllm."):
                raise TypeError(message)
            label = f"{self._entry.cls}.{self._name}"
            notices.legacy_use(label, message=message, always_warn=not is_default, last=self._entry.last)
            if is_default and cls.__module__.startswith("vllm."):
                return
        self._store(instance, value)

    def __delete__(self, instance: Any) -> None:
        if getattr(instance, "__dict__", {}).pop(self._name, self) is self:
            raise AttributeError(self.message)

    def _store(self, instance: Any, value: Any) -> None:
        instance.__dict__[self._name] = value


class LostModelField(LostField, property):
    """pydantic passes an assignment on only to a property, which it must not find as it collects fields."""

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        is_for_access = sys._getframe(1).f_globals.get("__name__") == "pydantic.main"
        if instance is None and is_for_access and self._name not in owner.model_fields:
            return self
        return super().__get__(instance, owner)

    def _store(self, instance: Any, value: Any) -> None:
        extra = None if self._name in type(instance).model_fields else instance.__pydantic_extra__
        (instance.__dict__ if extra is None else extra)[self._name] = value


def add_lost_fields(cls: type, entries: list[Changed], context: Context) -> None:
    declared = context.declared(cls)
    if planned := [each for each in declared if each.target.patch == ON_DEMAND and not each.by_hook]:
        add_fields(cls, planner_for(cls, planned), (), context.edits)
    kind = LostModelField if hasattr(cls, "__pydantic_extra__") else LostField
    taken = {each.name for each in declared if each.by_hook or each.form == "attribute"}.union(*map(vars, cls.__mro__))
    for entry in {entry.name: entry for entry in entries if entry.name not in taken}.values():
        context.edits.set(cls, entry.name, kind(cls, entry, context))


def add_member(cls: type, entry: Changed, context: Context) -> None:
    name, heir = entry.name, _heir(cls, entry)
    is_there = isinstance(vars(cls).get(name), LostField)  # It may still need the help of __getattr__.
    if not (is_there or _lacks(cls, name, context)) or vars(cls).get("_is_protocol"):  # A protocol would demand it.
        return
    if name in context.adapted:
        entry = entry._replace(kind=MEMBER)
    if entry.kind == RENAMED and heir:
        context.edits.set(cls, name, RenamedMember(entry, heir))
        return
    message = message_of(entry, heir)
    if entry.kind == FIELD or (entry.kind == MEMBER and is_record(cls)):
        add_lost_fields(cls, [entry], context)
    elif entry.kind != MEMBER or not is_layer(cls):  # A layer's own attributes come by way of __getattr__.
        context.edits.set(cls, name, LostMember(name, message))
    if isinstance(cls, enum.EnumMeta) and hasattr(type(cls), "__getattr__"):
        if _MESSAGES not in vars(type(cls)):
            cls.__class__ = type(type(cls).__name__, (type(cls),), {})
        _explain(type(cls), entry, message, context)
    elif definer(cls, "__getattr__") and not isinstance(vars(cls).get(name), LostModelField):
        _explain(cls, entry, message, context)


def _explain(cls: type, entry: Changed, message: str, context: Context) -> None:
    """A ``__getattr__`` has the last word, after a descriptor too. A platform's gives None for what it lacks."""
    if _MESSAGES not in vars(cls):
        own, lost = vars(cls).get("__getattr__"), dict[str, tuple[str, bool]]()

        def __getattr__(self: Any, name: str) -> Any:
            try:
                found = own(self, name) if own else super(cls, self).__getattr__(name)  # type: ignore[arg-type]
            except AttributeError:
                if name not in lost:
                    raise
            else:
                if found is not None or name not in lost or not lost[name][1]:
                    return found
            raise AttributeError(lost[name][0])

        vars(__getattr__).update({"__wrapped__": own} if own else {})  # It may be a patch of ours.
        context.edits.set(cls, _MESSAGES, lost)
        context.edits.set(cls, "__getattr__", __getattr__)
    vars(cls)[_MESSAGES][entry.name] = message, entry.kind != MEMBER  # and whether it was a method


def message_of(entry: Changed, heir: str) -> str:
    start = f"{entry.cls}.{entry.name} was last in release {entry.last}"
    if entry.kind == RENAMED and heir:
        return f"{start}; it is now {heir}."
    return (
        f"{start}; {heir} came as it went, and may be its successor."
        if heir
        else f"{start}, and has no known successor."
    )


def is_record(cls: type) -> bool:
    return hasattr(cls, "__dataclass_fields__") or hasattr(cls, "__struct_fields__") or hasattr(cls, "model_validate")


def is_layer(cls: type) -> bool:
    return any(base.__module__ == "torch.nn.modules.module" for base in cls.__mro__)


def _heir(cls: type, entry: Changed) -> str:
    """The newest that this vLLM has."""
    if not entry.names:
        return ""
    has = (name for name in entry.names[::-1] if definer(cls, name) or name in getattr(cls, "__annotations__", ()))
    return next(has, entry.names[0] if entry.kind != RENAMED else "")


@notices.untraced
def _is_defined(cls: type, name: str) -> bool:
    return definer(cls, name) is not None


def _lacks(cls: type, name: str, context: Context) -> bool:
    if name in vars(cls) or definer(cls, name):
        return False
    return not any(each.name == name and (each.by_hook or each.form == "attribute") for each in context.declared(cls))


def _assigner() -> str:
    """The release of the code that assigns, which may do so by way of a ``__setattr__``."""
    frame = sys._getframe(2)
    while frame.f_back and frame.f_code.co_name.endswith(("setattr__", "<lambda>", "__enter__")):
        frame = frame.f_back
    return ORIGINS.of(frame.f_globals).release
