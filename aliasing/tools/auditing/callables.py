"""What a value in a namespace comes down to when it is called, and whose it is. Nothing of the value's own is run."""

from __future__ import annotations

import functools
import gc
import inspect
import os
import sys
from collections.abc import Iterator, Mapping
from types import FunctionType, MethodType
from typing import Any, NamedTuple

from aliasing.hook import CHECKPOINT_CODE
from aliasing.runtime.packages import PACKAGES, path_of

_HOLDERS: dict[type, str] = {
    MethodType: "__func__",
    staticmethod: "__func__",
    classmethod: "__func__",
    property: "fget",
    functools.partial: "func",
    functools.partialmethod: "func",
    functools.cached_property: "func",
    type(functools.cache(len)): "__wrapped__",
}
_KINDS = tuple(_HOLDERS)


class Site(NamedTuple):
    """A line, and the package or script that it is in."""

    who: str
    path: str
    line: int

    @classmethod
    def of(cls, namespace: Mapping[str, Any], path: str, line: int) -> Site:
        package = str(namespace.get("__package__") or namespace.get("__name__")).partition(".")[0]
        who = os.path.basename(path) if package in ("__main__", "__mp_main__", "None") else package
        return cls(who, path if path.startswith("<") else os.path.abspath(path), line)


def is_function(value: object) -> bool:
    """In the wide sense: a class, a property and any other callable count too."""
    return callable(value) or issubclass(type(value), _KINDS)


def core(value: Any) -> Any:
    """The function, class or object inside any methods, partials, caches and wrappers of aliasing's."""
    while True:
        inner = next((name for kind, name in _HOLDERS.items() if issubclass(type(value), kind)), None)
        if inner:
            value = getattr(value, inner)
        elif type(value) is FunctionType and package_of(value) == "aliasing" and "__wrapped__" in vars(value):
            value = vars(value)["__wrapped__"]
        else:
            return value


def package_of(value: Any) -> str:
    """Of a core. ``functools.wraps`` copies a function's ``__module__``, but not its globals."""
    if type(value) is FunctionType:
        return str(value.__globals__.get("__name__")).partition(".")[0]
    return str(class_of(value).__module__).partition(".")[0]


def is_vllms(value: Any) -> bool:
    """A stand-in of aliasing's counts as vLLM's. A model file that takes one of vLLM's names does not."""
    return package_of(value) in ("vllm", "aliasing") and not (type(value) is FunctionType and _is_clients(value))


def clients_function(value: Any) -> FunctionType | None:
    """The first function of a core that is not of vLLM or a package that it requires, also under their decorators."""
    for function in entrances(value):
        while type(function) is FunctionType:
            if _is_clients(function):
                return function
            function = core(vars(function).get("__wrapped__"))
    return None


def definition(value: Any) -> Site | None:
    function = clients_function(value) or next(entrances(value), None)
    if function is None:
        return None
    return Site.of(function.__globals__, function.__code__.co_filename, function.__code__.co_firstlineno)


def entrances(value: Any) -> Iterator[FunctionType]:
    """The Python functions of which one runs when a core is used. There are none for a builtin or a Triton kernel."""
    if type(value) is FunctionType:
        members = [value]
    elif issubclass(type(value), type):
        members = [*vars(value).values(), inspect.getattr_static(value, "__init__")]
    else:
        members = [] if package_of(value) == "triton" else [inspect.getattr_static(type(value), "__call__", None)]
    return (each for each in map(core, members) if type(each) is FunctionType)


def passes_on_to(new: Any, old: Any) -> bool:
    """Whether one core holds another, as a wrapper holds what it wraps, and a subclass its base."""
    if issubclass(type(new), type):
        return any(base is old for base in new.__mro__)
    reached = [new]
    for each in reached:  # The list grows.
        if type(each) is FunctionType and not is_vllms(each):
            known = set(map(id, reached))
            reached += [held for held in map(core, filter(is_function, _held_by(each))) if id(held) not in known]
    return any(each is old for each in reached)


def _held_by(function: FunctionType) -> Iterator[Any]:
    yield from gc.get_referents(*function.__closure__ or ())  # Reading an empty cell would raise.
    yield from (*vars(function).values(), *(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())
    codes = [function.__code__]
    for code in codes:  # The list grows.
        codes += filter(inspect.iscode, code.co_consts)
        yield from map(function.__globals__.get, code.co_names)


def class_of(value: Any) -> type:
    return value if issubclass(type(value), type) else type(value)


def is_clients_code(namespace: Mapping[str, Any]) -> bool:
    """For a module's globals. Unlike ``PACKAGES.of`` it dates no package, which could change what aliasing does."""
    module, file = str(namespace.get("__name__")), str(namespace.get("__file__") or "")
    top = module if module.startswith(CHECKPOINT_CODE) else module.partition(".")[0]
    top = str(namespace.get("__package__") or top).partition(".")[0] if top == "__main__" else top
    spec = getattr(sys.modules.get(top), "__spec__", None)
    if top == "vllm":  # A model file may take one of vLLM's names.
        return bool(file) and not file.startswith(path_of(spec))
    if spec is None or top in ("__main__", "__mp_main__") or PACKAGES.is_worth_meeting(spec):
        return True
    return not PACKAGES.is_library(spec) and mentions_vllm(file)


@functools.cache
def mentions_vllm(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            return b"vllm" in file.read()
    except OSError:  # It is a notebook's cell, or has come from another machine.
        return True


def _is_clients(function: FunctionType) -> bool:
    return is_clients_code(function.__globals__)
