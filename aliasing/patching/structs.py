"""Makes the constructor of a ``msgspec.Struct`` something that can be wrapped.

A Struct ignores an assigned ``__init__`` or ``__new__``, and its metaclass cannot be swapped. So it is replaced, as its
module finishes and before anything else has seen it, by a subclass of the same name with a metaclass of its own.
"""

from __future__ import annotations

import inspect
import sys
from typing import Any

from aliasing.patching.edits import Edits, Found, UnknownShape

_MARK = "_aliasing_metaclass"


def is_adaptable(cls: type) -> bool:
    return hasattr(type(cls), _MARK)


def builder(cls: type) -> Any:
    """The function that calling the class goes through. None unless it is adaptable."""
    if not is_adaptable(cls):
        return None
    build = inspect.getmro(type(cls))[1].__call__
    return vars(type(cls)).get("__call__") or (lambda *args, **kwargs: build(*args, **kwargs))


def make_adaptable(found: Found, is_unseen: bool) -> None:
    """For good: undoing it would leave two classes. Until it is wrapped, it behaves as the original."""
    original, problem = found.value, f"{found.name}() does not take its old keywords, since"
    if is_adaptable(original):
        return
    if not is_unseen:  # A second class would fail isinstance and pickle for those who hold the first.
        raise UnknownShape(f"{problem} {found.module.__name__} was imported before aliasing could see it")
    if not hasattr(sys.modules["msgspec"], "StructMeta"):  # Before that, it encodes no Struct of another metaclass.
        raise UnknownShape(f"{problem} that needs msgspec 0.20 or later")
    # A subclass that is pickled by value finds the metaclass by this name, in a process without aliasing too.
    place = {"__module__": found.module.__name__, "__qualname__": f"{found.name}.__class__"}
    metaclass = type(type(original).__name__, (type(original),), {_MARK: True, **place})
    namespace = {"__module__": original.__module__, "__qualname__": original.__qualname__, "__doc__": original.__doc__}
    try:
        cls = metaclass(found.name, (original,), namespace)
    except TypeError as error:
        raise UnknownShape(f"{found.name} cannot be subclassed: {error}") from error
    cls.__annotations__ = original.__annotations__
    # They would otherwise be hidden by those that the metaclass generates.
    for special in ("__eq__", "__hash__", "__repr__"):
        if special in vars(original):
            setattr(cls, special, vars(original)[special])
    Edits().rebind(*found, cls)
