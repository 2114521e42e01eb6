"""Gives a class back a member that it has lost, for the code whose release had it. Other code does not see it.

Models read their configuration in ``forward``, so a read does nothing that ``torch.compile`` cannot trace.
"""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable, Mapping
from typing import Any

from aliasing.patching.edits import Edits
from aliasing.patching.wrappers import Function, intercept
from aliasing.plan.releases import VLLM
from aliasing.runtime import callers
from aliasing.runtime.packages import PACKAGES

#: From an object, which is None for a read from the class, and its class, to the value. It may raise AttributeError.
Reader = Callable[[Any, Any], Any]
Writer = Callable[[Any, Any], object]

#: On a class: why each member that it has lost cannot be served.
MESSAGES = "_aliasing_lost"


class Member:
    """It has no ``__set__``, so an object that really has the attribute wins. So does a mixin that has it."""

    def __init__(self, name: str, last: str, read: Reader, library: str = VLLM) -> None:
        self.name, self._read = name, read
        self.is_served: Callable[[], bool] = callers.untraced(lambda: callers.direct(library).may_use(last, library))

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        if _is_defined(owner, self.name):
            member = vars(definer(owner, self.name))[self.name]
            if not _is_overridden(owner, self.name):  # Past an override, only super() leads here.
                return type(member).__get__(member, instance, owner) if hasattr(type(member), "__get__") else member
        if not self.is_served():
            raise AttributeError(f"'{owner.__name__}' object has no attribute '{self.name}'")
        return self._read(instance, owner)


class Field(Member):
    """Without one, assigning to a lost field succeeds and is ignored. A subclass may have the name for its own use."""

    def __init__(self, name: str, last: str, read: Reader, write: Writer, library: str = VLLM) -> None:
        super().__init__(name, last, read, library)
        self._write = write

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        if instance is not None and self.name in getattr(instance, "__dict__", ()):
            return instance.__dict__[self.name]
        if _is_declared(owner, self.name):  # A dataclass must not be given a default.
            raise AttributeError(self.name)
        return Member.__get__(self, instance, owner)

    def __set__(self, instance: Any, value: Any) -> None:
        cls = type(instance)
        is_own = self.name in getattr(instance, "__dict__", ()) or _is_declared(cls, self.name)
        if is_own or _is_defined(cls, self.name) or not self.is_served():
            store(instance, self.name, value)
        else:
            self._write(instance, value)

    def __delete__(self, instance: Any) -> None:
        if getattr(instance, "__dict__", {}).pop(self.name, self) is self:
            raise AttributeError(self.name)


class OfLayerClass(Member):
    """A layer may hold a part of that name. After a descriptor's error, the compiler does not ask ``__getattr__``."""

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        if instance is None or _is_defined(owner, self.name):
            return Member.__get__(self, instance, owner)
        return instance.__getattr__(self.name)


def of_objects(member: Any) -> Reader:
    """For a property. The class itself does not have it, so that no subclass takes it for a default."""

    def read(instance: Any, owner: Any) -> Any:
        if instance is None:
            raise AttributeError(f"only an object of {owner.__name__} has that")
        return member.__get__(instance, owner)

    return read


def getting(path: str) -> Reader:
    return of_objects(property(operator.attrgetter(path)))


def store(instance: Any, name: str, value: Any) -> None:
    """As an assignment does where the class has no such member."""
    extra = getattr(instance, "__pydantic_extra__", None)
    if extra is not None and name not in type(instance).model_fields:
        extra[name] = value
    elif hasattr(instance, "__dict__"):
        instance.__dict__[name] = value
    else:
        raise AttributeError(f"'{type(instance).__name__}' object has no attribute '{name}'")


def add(cls: type, member: Member, edits: Edits) -> None:
    """Unless the class has a real member of that name."""
    if definer(cls, member.name) is not None:
        return
    if not any(isinstance(each, Member) for each in vars(cls).values()):
        intercept(cls, "__dir__", _list_real_members, edits)
    edits.set(cls, member.name, member)
    if isinstance(member, Field) and hasattr(cls, "__pydantic_extra__") and "__setattr__" not in vars(cls):
        intercept(cls, "__setattr__", _assign_past_pydantic, edits)


def _list_real_members(wrapped: Function, instance: Any) -> list[str]:
    """Code that reads all that ``dir`` lists must meet no error. The listing of a class itself cannot be changed."""
    cls, own = type(instance), getattr(instance, "__dict__", ())
    return [name for name in wrapped(instance) if name in own or definer(cls, name) or not hasattr_static(cls, name)]


def _assign_past_pydantic(wrapped: Function, model: Any, name: str, value: Any) -> None:
    """pydantic passes an assignment on only to a property."""
    field = inspect.getattr_static(type(model), name, None)
    if isinstance(field, Field) and name not in type(model).model_fields and field.is_served():
        field.__set__(model, value)
    else:
        wrapped(model, name, value)


def explain(cls: type, name: str, last: str, message: str, edits: Edits, *, is_method: bool = False) -> None:
    """Give the reason for a member that cannot be served.

    A ``__getattr__`` has the last word, after a descriptor too. That of a platform gives None for what it lacks.
    """
    if MESSAGES not in vars(cls):
        lost: dict[str, tuple[str, str, bool]] = {}

        @callers.untraced
        def is_served(name: str) -> bool:
            return name in lost and callers.direct().may_use(lost[name][1])

        def read(wrapped: Function, instance: Any, name: str) -> Any:
            try:
                found = wrapped(instance, name)
            except AttributeError:
                if not is_served(name):
                    raise
            else:
                if found is not None or not is_served(name) or not lost[name][2]:
                    return found
            raise AttributeError(lost[name][0])

        edits.set(cls, MESSAGES, lost)
        intercept(cls, "__getattr__", read, edits)
    vars(cls)[MESSAGES][name] = message, last, is_method


def watch_for(cls: type, lost: Mapping[str, str], library: str, edits: Edits, *, has_fields: bool) -> None:
    """On a public class: turn the fixes on when one of these members, each with its last release, is first used.

    That takes two edits, where the members themselves would take up to a hundred.
    """

    @callers.untraced
    def has_turned_on(name: str) -> bool:
        if PACKAGES.has_old_code or name not in lost or not callers.direct(library).may_use(lost[name], library):
            return False
        PACKAGES.expect_old_code()
        return PACKAGES.has_old_code

    def read(wrapped: Function, instance: Any, name: str) -> Any:
        return getattr(instance, name) if has_turned_on(name) else wrapped(instance, name)

    def write(wrapped: Function, instance: Any, name: str, value: Any) -> None:
        if name in lost:
            has_turned_on(name)
        wrapped(instance, name, value)

    intercept(cls, "__getattr__", read, edits)
    if has_fields:
        intercept(cls, "__setattr__", write, edits)


def hasattr_static(cls: type, name: str) -> bool:
    return any(name in vars(base) for base in cls.__mro__)


def is_record(cls: type) -> bool:
    """Whether its keywords are its attributes too."""
    return hasattr(cls, "__dataclass_fields__") or hasattr(cls, "__struct_fields__") or hasattr(cls, "model_validate")


def definer(cls: type, name: str) -> type | None:
    """The first class that has a member of that name, other than a lost one."""
    having = (base for base in cls.__mro__ if name in vars(base) and not isinstance(vars(base)[name], Member))
    return next(having, None)


@callers.untraced
def _is_defined(cls: type, name: str) -> bool:
    return definer(cls, name) is not None


@callers.untraced
def _is_overridden(cls: type, name: str) -> bool:
    return not isinstance(next(vars(base)[name] for base in cls.__mro__ if name in vars(base)), Member)


@callers.untraced
def _is_declared(cls: type, name: str) -> bool:
    return any(name in inspect.get_annotations(base) for base in cls.__mro__)
