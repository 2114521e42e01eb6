"""The methods of a client's subclass that override vLLM's, and whether vLLM can call each."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from types import FunctionType
from typing import Any, NamedTuple

from aliasing.catalog import changed
from aliasing.catalog.changed import ALIASED, IDLE, MEMBER, METHOD, RENAMED
from aliasing.general.overrides import author_of
from aliasing.general.texts import calls_method
from aliasing.libraries import resolvers
from aliasing.tools.auditing import callables


class Override(NamedTuple):
    name: str
    value: Any
    base: type
    #: Why vLLM cannot call it, if it cannot.
    problem: str


def overrides(cls: type) -> Iterator[Override]:
    """Its mixins' too."""
    bases = list(filter(callables.is_vllms, cls.__mro__))
    members = {name: value for each in reversed(cls.__mro__) for name, value in vars(each).items()}
    added = {name for each in cls.__mro__ if each not in bases for name in vars(each)}
    own = {name: members[name] for name in sorted(added) if _is_clients(members[name])}
    homes = {name: home(name, bases) for name in own}
    # aliasing puts a method that vLLM has renamed under its new name as well.
    bridged = {callables.core(own[name]) for name in own if homes[name]}
    for name, value in own.items():
        if base := homes[name]:
            found = base, _idle(base, name, value) or _misfit(value, vars(base)[name], name)
        elif callables.core(value) in bridged or not (lost := loss(name, bases)):
            continue
        else:
            found = lost
        yield Override(name, value, found[0], "" if found[1] and _is_called_by_its_author(value, name) else found[1])


def _is_clients(value: Any) -> bool:
    """Not what ``dataclass`` has written for it."""
    function = callables.core(value)
    own = callables.clients_function(function) if type(function) is FunctionType else None
    return own is not None and not (own.__name__.startswith("__") and own.__code__.co_filename == "<string>")


def home(name: str, bases: list[type]) -> type | None:
    """The class of vLLM's that defines it. What aliasing serves under a lost name is no function."""
    return next((base for base in bases if callables.is_function(vars(base).get(name))), None)


def loss(name: str, bases: list[type]) -> tuple[type, str] | None:
    """The class that once had such a member, and a sentence on that."""
    found = ((base, _last(base, name, METHOD, MEMBER, RENAMED)) for base in bases)
    return next(((base, f"it was last in release {last}") for base, last in found if last), None)


def _idle(base: type, name: str, override: Any) -> str:
    is_bridged = override is not callables.core(override) and type(override) is FunctionType
    last = "" if is_bridged else _last(base, name, IDLE, ALIASED)
    return last and f"vLLM last called it in release {last}"


def _last(base: type, name: str, *kinds: str) -> str:
    resolver = resolvers.installed()
    is_placed = resolver is not None and resolver.position.is_placed
    entries = changed.entries(resolver, base.__module__, f"{name},{base.__name__},") if resolver and is_placed else ()
    return next((each.last for each in entries if each.name == name and each.kind in kinds), "")


def _is_called_by_its_author(value: Any, name: str) -> bool:
    author = author_of(value)
    return author is not None and calls_method(author, name)


def _misfit(override: Any, method: Any, name: str) -> str:
    """A constructor and a ``forward`` are called with whatever their own class takes."""
    if name.startswith(("__", "forward")) or type(override) is not FunctionType or type(method) is not FunctionType:
        return ""
    if override is not callables.core(override):  # aliasing has fitted it.
        return ""
    theirs = inspect.signature(method).parameters.values()
    needed = [each for each in theirs if each.default is each.empty and each.kind <= each.POSITIONAL_OR_KEYWORD]
    try:
        inspect.signature(override).bind_partial(*needed)
    except TypeError:
        return f"it does not take ({', '.join(each.name for each in needed)})"
    return ""
