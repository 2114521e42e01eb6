"""A short way through the adapters for a function that takes dozens of keywords, and builds an adapted Struct of them.

A wrapper that takes ``**kwargs`` costs time for each keyword, and here there are two: the function's and the class's.
A call in the current form can do without both.
"""

from __future__ import annotations

import functools
import inspect
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from aliasing.patching.calls import Function

_WRAPPER = """
def factory({parameters}, **_others):
    if _others or _namespace[_name] is not _cls:
        return _adapted({parameters}, **_others)
    return _direct({parameters})
"""


def with_shortcut(adapted: Function, cls: type, build: Function) -> Function | None:
    """Send legacy calls to ``adapted``, and others to a copy of what it wraps in which ``build`` stands for ``cls``.

    None where the two ways could differ. The copy is also not used while its module has another class by that name.
    """
    function, name = getattr(adapted, "__wrapped__", None), cls.__name__
    if not isinstance(function, FunctionType) or hasattr(function, "__wrapped__"):
        return None
    code, namespace = function.__code__, function.__globals__
    if namespace.get(name) is not cls or not _has_plain_parameters(code) or not _only_calls(code, name):
        return None

    hidden = f"_aliasing_build_{name}"
    namespace[hidden] = build  # For good, as someone may hold the copy after the adapters have been undone.
    names = tuple(hidden if each == name else each for each in code.co_names)
    direct = FunctionType(code.replace(co_names=names), namespace, closure=function.__closure__)

    scope: dict[str, Any] = {"__name__": __name__}  # A warning passes over our frames by this.
    scope.update(_namespace=namespace, _name=name, _cls=cls, _adapted=adapted, _direct=direct)
    source = _WRAPPER.format(parameters=", ".join(code.co_varnames[: code.co_argcount]))
    exec(compile(source, f"<aliasing: {function.__qualname__}>", "exec"), scope)
    scope["factory"].__defaults__ = function.__defaults__
    return functools.wraps(adapted)(scope["factory"])


def _has_plain_parameters(code: CodeType) -> bool:
    is_variadic = code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
    names = code.co_varnames[: code.co_argcount]
    if not names or any(name.startswith("_") for name in names):  # The wrapper's own names start so.
        return False
    return not (is_variadic or code.co_posonlyargcount or code.co_kwonlyargcount)


def _only_calls(code: CodeType, name: str) -> bool:
    """Whether the code does nothing with this global but call it. Its bytecode says so differently in each Python."""
    try:
        lines = Path(code.co_filename).read_bytes().split(b"\n")
    except OSError:  # It is installed without its source.
        return False
    text = b"".join(b"".join(lines[number - 1 : number]) for number in {row[2] for row in code.co_lines()} if number)
    return 0 < text.count(f" {name}(".encode()) == text.count(name.encode())
