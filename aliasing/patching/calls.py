"""Wraps functions and methods so that they take their old arguments, and keep their signature and their kind."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Collection, Sequence
from typing import Any

from aliasing.patching.edits import Edits
from aliasing.patching.keywords import Translator, note_use
from aliasing.patching.verdict import Verdict

Function = Callable[..., Any]
Arguments = tuple[tuple[Any, ...], dict[str, Any]]
Rewrite = Callable[[tuple[Any, ...], dict[str, Any]], Arguments]

_ANY_NUMBER = 1 << 30


def rewriting(function: Function, names: Collection[str], rewrite: Rewrite, limit: int = _ANY_NUMBER) -> Function:
    """Rewrite only the calls that have one of these keywords, or more than ``limit`` positional arguments."""
    names = frozenset(names)

    def plain(*args: Any, **kwargs: Any) -> Any:
        if len(args) > limit or not kwargs.keys().isdisjoint(names):
            args, kwargs = rewrite(args, kwargs)
        return function(*args, **kwargs)

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        if len(args) > limit or not kwargs.keys().isdisjoint(names):
            args, kwargs = rewrite(args, kwargs)
        return await function(*args, **kwargs)

    async def stream(*args: Any, **kwargs: Any) -> Any:
        if len(args) > limit or not kwargs.keys().isdisjoint(names):
            args, kwargs = rewrite(args, kwargs)
        items = function(*args, **kwargs)
        try:
            async for item in items:
                yield item
        finally:
            await items.aclose()

    # Ray and web frameworks decide how to call a method by its kind.
    wrapper = coroutine if inspect.iscoroutinefunction(function) else plain
    return functools.wraps(function)(stream if inspect.isasyncgenfunction(function) else wrapper)


def wrap_method(cls: type, name: str, edits: Edits, wrap: Callable[[Function], Function | None]) -> None:
    """Replace a method of any sort where it is defined. ``wrap`` returns None to leave it."""
    home = next((base for base in cls.__mro__ if name in vars(base)), object)
    if home is object:
        return
    member = vars(home)[name]
    is_plain = not isinstance(member, staticmethod | classmethod)
    if wrapper := wrap(member if is_plain else member.__func__):
        edits.set(home, name, wrapper if is_plain else type(member)(wrapper))


def translating(function: Function, verdicts: Sequence[Verdict], target: Any = None) -> Function | None:
    """``function`` under these verdicts, or None if it still takes every old form.

    ``target`` is the class, where ``function`` is a constructor whose own signature does not list the fields.
    """
    translator = Translator(target or function, [row for row in verdicts if row.kind == "keyword"])
    position = next((row for row in verdicts if row.kind == "position" and row.order), None)
    limit = _ANY_NUMBER
    if position and inspect.unwrap(function).__code__.co_argcount == position.stable + 1:
        limit = position.stable + 1
    if not translator.names and limit == _ANY_NUMBER:
        return None

    def rewrite(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Arguments:
        if position and limit < len(args) <= limit + len(position.order):
            note_use(position)
            args, kwargs = args[:limit], _join(dict(zip(position.order, args[limit:], strict=False)), kwargs)
        first = 1 if target else 0
        rest, kwargs = name_arguments(target or function, args[first:], kwargs)
        return args[:first] + rest, translator.translate(kwargs)

    return rewriting(function, translator.names, rewrite, limit)


def name_arguments(target: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Arguments:
    """Turn positional arguments into keywords where that can be done, so that a conflict with one is seen."""
    parameters = list(inspect.signature(target).parameters.values()) if args else []
    positional = [each for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
    if len(args) > len(positional):
        return args, kwargs
    kept = sum(each.kind == each.POSITIONAL_ONLY or each.name in ("self", "cls") for each in positional)
    named = {each.name: value for each, value in zip(positional[kept:], args[kept:], strict=False)}
    return args[:kept], _join(named, kwargs)


def _join(positional: dict[str, Any], kwargs: dict[str, Any]) -> dict[str, Any]:
    if twice := positional.keys() & kwargs.keys():
        raise TypeError(f"got multiple values for argument {min(twice)!r}")
    return {**positional, **kwargs}
