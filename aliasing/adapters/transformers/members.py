"""Members that a class has lost. Current code does not see them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from aliasing import eras
from aliasing.patching.edits import Edits
from aliasing.patching.wrappers import wraps


class Lost:
    """A method or a property, for callers that are not current. Otherwise the name is a plain attribute."""

    def __init__(self, label: str, member: Any) -> None:
        self._label, self._name, self._member = label, label.rpartition(".")[2], member

    def __get__(self, instance: Any, owner: type) -> Any:
        if instance is not None and self._name in vars(instance):
            return vars(instance)[self._name]
        if not eras.is_served():
            raise AttributeError(f"{owner.__name__!r} object has no attribute {self._name!r}")
        eras.note_use(self._label)
        return self._member.__get__(instance, owner)

    def __set__(self, instance: Any, value: Any) -> None:
        if getattr(self._member, "fset", None) and eras.is_served():
            self._member.fset(instance, value)
        else:
            vars(instance)[self._name] = value

    def __delete__(self, instance: Any) -> None:
        if self._name not in vars(instance):
            raise AttributeError(self._name)
        del vars(instance)[self._name]


def restore(cls: type, members: Mapping[str, Any], edits: Edits) -> None:
    """Those of ``members`` that the installed release lacks. They may be the ``vars`` of a class that holds them."""
    for name, member in members.items():
        if not name.startswith("__") and not any(name in vars(base) for base in cls.__mro__):
            edits.set(cls, name, Lost(f"{cls.__name__}.{name}", member))


def renamed(new: str) -> property:
    return property(lambda self: getattr(self, new), lambda self, value: setattr(self, new, value))


def constant(value: object) -> property:
    return property(lambda self: value)


def renaming(function: Callable[..., Any], old: str, new: str) -> Callable[..., Any]:
    """``function``, taking a keyword under its old name too."""

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if old in kwargs and eras.is_served(through_transformers=True):
            eras.note_use(f"{function.__qualname__}({old}=)", new)
            if (value := kwargs.pop(old)) is not None:
                if kwargs.get(new) is not None:
                    raise TypeError(f"{function.__qualname__}() got both {old} and its new name {new}")
                kwargs[new] = value
        return function(*args, **kwargs)

    return call
