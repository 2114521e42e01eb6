"""Has vLLM reach a client's method under the name that it now calls."""

import functools
import inspect
from contextvars import ContextVar
from typing import Any

from aliasing.patching.wrappers import Function, rewrapped

#: Each object, by its id, and old name whose override is running.
_RUNNING: ContextVar[frozenset[tuple[int, str]]] = ContextVar("aliasing_running", default=frozenset())


def bridge(cls: type, old: str, new: str, *, is_still_there: bool) -> None:
    """If vLLM still has the old name, that calls the new one. An override that passes on to it must not come back."""
    member = inspect.getattr_static(cls, old)
    if not is_still_there:
        setattr(cls, new, member)
        return
    theirs = inspect.getattr_static(cls, new)
    setattr(cls, old, rewrapped(member, functools.partial(_noting, old)))
    setattr(cls, new, rewrapped(theirs, functools.partial(_diverting, old, isinstance(theirs, property))))


def _noting(old: str, wrapped: Function, instance: Any, /, *args: Any, **kwargs: Any) -> Any:
    token = _RUNNING.set(_RUNNING.get() | {(id(instance), old)})
    try:
        return wrapped(instance, *args, **kwargs)
    finally:
        _RUNNING.reset(token)


def _diverting(old: str, is_property: bool, wrapped: Function, instance: Any, /, *args: Any, **kwargs: Any) -> Any:
    if (id(instance), old) in _RUNNING.get():
        return wrapped(instance, *args, **kwargs)
    found = _noting(old, getattr, instance, old)
    return found if is_property else _noting(old, lambda _: found(*args, **kwargs), instance)
