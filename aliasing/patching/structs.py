"""Lets a ``msgspec.Struct`` take its old keywords.

A Struct ignores an assigned ``__init__`` or ``__new__``, and its metaclass cannot be swapped. So it is replaced, as its
module finishes and before anything else has seen it, by a subclass of the same name whose metaclass reads the keywords.
"""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from aliasing.patching.callees import carry_out, planner_for
from aliasing.patching.edits import Edits, Found, UnknownShape
from aliasing.plan.change import Change

_MARK = "_aliasing_metaclass"
#: A metaclass may have a function of this name, which gives the keywords for the positions of an old pickle.
BY_NAME = "_aliasing_by_name"


def adapt_struct(found: Found, changes: Sequence[Change], edits: Edits) -> None:
    cls = found.value
    names = frozenset(planner_for(cls, changes).lost)
    if not names:
        return
    if not is_adaptable(cls):
        problem = f"{found.name}() does not take {', '.join(sorted(names))}, since"
        if not edits.is_first:  # A second class would fail isinstance and pickle for those who hold the first.
            raise UnknownShape(f"{problem} {found.module.__name__} was imported before aliasing could see it")
        if not can_replace():
            raise UnknownShape(f"{problem} that needs msgspec 0.20 or later")
        cls = replace(*found)
    build, is_current = type(cls).__mro__[1].__call__, names.isdisjoint
    planner = functools.cache(lambda own: planner_for(own, changes))  # A subclass may have such a field of its own.

    def translate(cls: Any, /, *args: Any, **kwargs: Any) -> Any:
        plan = carry_out(planner(cls).plan(args, kwargs))
        return build(cls, *plan.args, **plan.kwargs)

    def __call__(*args: Any, **kwargs: Any) -> Any:
        if len(args) > 5 and not kwargs and (old := getattr(args[0], BY_NAME, lambda *_: None)(args[0], args[1:])):
            return translate(args[0], **old)
        return (build if is_current(kwargs) else translate)(*args, **kwargs)

    edits.set(type(cls), "__call__", __call__)


def is_adaptable(cls: type) -> bool:
    return hasattr(type(cls), _MARK)


def can_replace() -> bool:
    """Until 0.20, msgspec encodes no Struct of another metaclass."""
    return hasattr(sys.modules["msgspec"], "StructMeta")


def builder(cls: type) -> Any:
    """The function that calling an adaptable class goes through."""
    build = inspect.getmro(type(cls))[1].__call__
    return vars(type(cls)).get("__call__") or (lambda *args, **kwargs: build(*args, **kwargs))


def replace(module: ModuleType, name: str) -> Any:
    """For good: undoing this, too, would leave two classes. Without its ``__call__`` it behaves as the original."""
    original = vars(module)[name]
    metaclass = type(type(original).__name__, (type(original),), {_MARK: True, "__module__": module.__name__})
    namespace = {"__module__": original.__module__, "__qualname__": original.__qualname__, "__doc__": original.__doc__}
    try:
        cls = metaclass(name, (original,), namespace)
    except TypeError as error:
        raise UnknownShape(f"{name} cannot be subclassed: {error}") from error
    cls.__annotations__ = original.__annotations__
    # They would otherwise be hidden by those that the metaclass generates.
    for special in ("__eq__", "__hash__", "__repr__"):
        if special in vars(original):
            setattr(cls, special, vars(original)[special])
    Edits().rebind(module, name, cls)
    return cls
