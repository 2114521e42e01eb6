"""Wraps functions and methods so that they take their old arguments, and keep their signature and their kind."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from aliasing.patching.callees import carry_out
from aliasing.patching.edits import Edits
from aliasing.plan.calls import Planner

Function = Callable[..., Any]
_Wrapper = TypeVar("_Wrapper", bound=Function)


class _LazySignature(inspect.Signature):
    """Reading the signature of everything that is wrapped would take a tenth of our share of importing vLLM."""

    function: Function

    def __getattr__(self, name: str) -> Any:
        setattr(self, name, value := getattr(inspect.signature(object.__getattribute__(self, "function")), name))
        return value


def wraps(function: Function) -> Callable[[_Wrapper], _Wrapper]:
    """``functools.wraps``, also for ``inspect.getfullargspec``, which does not follow ``__wrapped__``."""

    def decorate(wrapper: _Wrapper) -> _Wrapper:
        functools.update_wrapper(wrapper, function)
        if inspect.isfunction(function) and not hasattr(function, "__wrapped__"):
            vars(wrapper)["__signature__"] = signature = object.__new__(_LazySignature)
            signature.function = function
        return wrapper

    return decorate


def wrap_method(cls: type, name: str, edits: Edits, wrap: Callable[[Function], Function | None]) -> None:
    """Replace a method of any sort where it is defined, but not in another library. ``wrap`` may return None."""
    home = next((base for base in cls.__mro__ if name in vars(base)), object)
    if home is object:
        return
    member = vars(home)[name]
    is_plain = not isinstance(member, staticmethod | classmethod)
    if wrapper := wrap(member if is_plain else member.__func__):
        is_own = home.__module__.partition(".")[0] == cls.__module__.partition(".")[0]
        edits.set(home if is_own else cls, name, wrapper if is_plain else type(member)(wrapper))


def planning(function: Function, planner: Planner, bound: int) -> Function | None:
    """``function`` under the planner's changes, or None if it takes every old form. ``bound`` is 1 if it takes self."""
    if not (planner.lost or planner.added or planner.orders or planner.values):
        return None
    limit = min((stable + bound for _, stable in planner.orders), default=sys.maxsize)
    limit, lost = -1 if planner.added or planner.values else limit, frozenset(planner.lost)

    def call(*args: Any, **kwargs: Any) -> Any:
        if len(args) <= limit and lost.isdisjoint(kwargs):
            return function(*args, **kwargs)
        plan = carry_out(planner.plan(args[bound:], kwargs))
        result = function(*args[:bound], *plan.args, **plan.kwargs)
        if plan.attributes:
            vars(args[0]).update(plan.attributes)
        return result

    return of_the_kind(function, call)


def of_the_kind(function: Function, call: Function) -> Function:
    """A wrapper of ``function`` that goes through ``call``. Ray and web frameworks call a method by its kind."""

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        return await call(*args, **kwargs)

    async def stream(*args: Any, **kwargs: Any) -> Any:
        items = call(*args, **kwargs)
        try:
            async for item in items:
                yield item
        finally:
            await items.aclose()

    wrapper = coroutine if inspect.iscoroutinefunction(function) else call
    return wraps(function)(stream if inspect.isasyncgenfunction(function) else wrapper)
