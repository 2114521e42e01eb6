"""Lets a ``msgspec.Struct`` take its old keywords.

A Struct ignores an assigned ``__init__`` or ``__new__``, and its metaclass cannot be swapped. So it is replaced, as its
module finishes and before anything else has seen it, by a subclass of the same name whose metaclass reads the keywords.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from aliasing.imports.locate import is_running
from aliasing.patching.calls import name_arguments, wrap_method
from aliasing.patching.edits import Edits, UnknownShape
from aliasing.patching.factories import with_shortcut
from aliasing.patching.keywords import Translator
from aliasing.patching.verdict import Verdict

_MARK = "_aliasing_metaclass"


def adapt_struct(
    module: ModuleType, name: str, verdicts: Sequence[Verdict], edits: Edits, factories: Sequence[str] = ()
) -> None:
    """``factories`` names its static methods that build one from many keywords."""
    cls = vars(module)[name]
    names = Translator(cls, verdicts).names
    if not names or not hasattr(cls, "__struct_fields__"):
        return
    if not hasattr(type(cls), _MARK):
        if why := _obstacle(module, name):
            edits.notes.append(f"{name}() does not take {', '.join(sorted(names))}, since {why}")
            return
        cls = _replace(module, name)
    build, is_current = type(cls).__mro__[1].__call__, names.isdisjoint

    def translate(cls: Any, /, *args: Any, **kwargs: Any) -> Any:
        args, kwargs = name_arguments(cls, args, kwargs)
        # A subclass may have such a field of its own.
        return build(cls, *args, **Translator(cls, verdicts).translate(kwargs))

    def __call__(*args: Any, **kwargs: Any) -> Any:
        return (build if is_current(kwargs) else translate)(*args, **kwargs)

    edits.set(type(cls), "__call__", __call__)
    for factory in factories:
        wrap_method(cls, factory, edits, lambda method: with_shortcut(method, cls, build.__get__(cls)))


def _obstacle(module: ModuleType, name: str) -> str | None:
    if not is_running(module):  # A second class would fail isinstance and pickle for those who hold the first.
        return f"{module.__name__} was imported before aliasing"
    if not hasattr(sys.modules["msgspec"], "StructMeta"):  # Until then, it encodes no Struct of another metaclass.
        return "that needs msgspec 0.20 or later"
    return None


def _replace(module: ModuleType, name: str) -> Any:
    """For good: undoing this, too, would leave two classes. Without its ``__call__`` it behaves as the original."""
    original = vars(module)[name]
    metaclass = type(type(original).__name__, (type(original),), {_MARK: True, "__module__": __name__})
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
