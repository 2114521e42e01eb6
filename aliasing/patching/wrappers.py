"""The one kind of wrapper: ``around(wrapped, *args, **kwargs)`` runs in place of a function or a method."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from types import ModuleType
from typing import Any, TypeVar

from aliasing.patching import structs
from aliasing.patching.edits import Edits
from aliasing.runtime.callers import untraced

Function = Callable[..., Any]
_Wrapper = TypeVar("_Wrapper", bound=Function)


class LateSignature(inspect.Signature):
    """A signature that is read only when it is looked into, and so can depend on who looks."""

    def __init__(self, read: Callable[[], inspect.Signature]) -> None:
        self._read = read

    @property
    def parameters(self) -> Any:
        return self._read().parameters

    @property
    def return_annotation(self) -> Any:
        return self._read().return_annotation

    def replace(self, **changes: Any) -> Any:
        return self._read().replace(**changes)

    __replace__ = replace

    def __reduce__(self) -> Any:
        return self._read().__reduce__()


def wraps(function: Function) -> Callable[[_Wrapper], _Wrapper]:
    """``functools.wraps``, also for ``inspect.getfullargspec``, which does not follow ``__wrapped__``."""

    def decorate(wrapper: _Wrapper) -> _Wrapper:
        functools.update_wrapper(wrapper, function)
        if inspect.isfunction(function) and not hasattr(function, "__wrapped__"):
            vars(wrapper)["__signature__"] = LateSignature(functools.cache(lambda: inspect.signature(function)))
        elif inspect.ismethod(function):  # It has been given the signature of the function, with ``self``.
            vars(wrapper).pop("__signature__", None)
        for name in ("cache_clear", "cache_info", "cache_parameters") if hasattr(function, "cache_clear") else ():
            setattr(wrapper, name, getattr(function, name))
        return wrapper

    return decorate


def wrapper_of(function: Function, around: Function) -> Function:
    """It keeps the function's signature, and its kind, by which Ray and web frameworks call a method."""

    def call(*args: Any, **kwargs: Any) -> Any:
        return around(function, *args, **kwargs)

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        return await around(function, *args, **kwargs)

    async def stream(*args: Any, **kwargs: Any) -> Any:
        items = around(function, *args, **kwargs)
        try:
            async for item in items:
                yield item
        finally:
            await items.aclose()

    wrapper = coroutine if inspect.iscoroutinefunction(function) else call
    return wraps(function)(stream if inspect.isasyncgenfunction(function) else wrapper)


def rewrapped(member: Any, around: Function) -> Any:
    """A class's member of the same sort: a plain, static or class method, or a property, whose getter is wrapped."""
    if isinstance(member, staticmethod | classmethod):
        return type(member)(wrapper_of(member.__func__, around))
    if isinstance(member, property):
        return member.getter(wrapper_of(member.fget, around))  # type: ignore[arg-type]
    return wrapper_of(member, around)


def member_of(owner: Any, name: str) -> tuple[Any, str, Any]:
    """Where a wrapper of it goes, under which name, and what is there, or None. A constructor's ``name`` is empty.

    A method is wrapped where it is defined, but not in another library, whose other classes share it.
    """
    if isinstance(owner, ModuleType):
        return owner, name, vars(owner).get(name)
    if not name and hasattr(owner, "__struct_fields__"):
        return type(owner), "__call__", structs.builder(owner)
    name = name or ("__new__" if issubclass(owner, tuple) else "__init__")
    home = next((base for base in owner.__mro__ if name in vars(base)), object)
    is_own = home.__module__.partition(".")[0] == owner.__module__.partition(".")[0]
    return home if is_own else owner, name, None if home is object else vars(home)[name]


def wrap(owner: Any, name: str, around: Function, edits: Edits) -> None:
    """Put ``around`` on a module's function or a class's method, if it has one. A method's ``self`` is in ``args``."""
    home, name, member = member_of(owner, name)
    if member is None:
        return
    if isinstance(home, ModuleType):
        edits.rebind(home, name, wrapper_of(member, around))
    else:
        edits.set(home, name, rewrapped(member, around))


def intercept(cls: Any, name: str, around: Function, edits: Edits) -> None:
    """As ``wrap``, for a special method that the class may only inherit, or lack. No other class is touched."""

    def inherited(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return getattr(super(cls, self), name)(*args, **kwargs)

    def inherited_lookup(self: Any, attribute: str) -> Any:
        if _is_defined_after(type(self), cls, "__getattr__"):
            return super(cls, self).__getattr__(attribute)
        if _is_defined_after(type(self), None, attribute):
            return object.__getattribute__(self, attribute)  # It raises the property's own error.
        raise AttributeError(f"'{type(self).__name__}' object has no attribute '{attribute}'")

    default = {"__getattr__": inherited_lookup, "__init_subclass__": classmethod(inherited)}.get(name, inherited)
    edits.set(cls, name, rewrapped(vars(cls).get(name, default), around))


@untraced
def _is_defined_after(cls: type, base: type | None, name: str) -> bool:
    later = cls.__mro__[cls.__mro__.index(base) + 1 :] if base else cls.__mro__
    return any(name in vars(each) for each in later)


def on_subclass(base: type, visit: Callable[[Any], object], edits: Edits) -> None:
    """Call ``visit`` with each subclass: those that exist, and those to come."""

    def define(wrapped: Function, cls: type, /, **options: Any) -> None:
        wrapped(cls, **options)
        visit(cls)

    intercept(base, "__init_subclass__", define, edits)
    for cls in subclasses(base):
        visit(cls)


def subclasses(base: type) -> list[type]:
    found: list[type] = type.__subclasses__(base)
    for cls in found:  # The list grows.
        found += [each for each in type.__subclasses__(cls) if each not in found]
    return found
