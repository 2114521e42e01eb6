"""Tells when a function first runs, and leaves it the same object, so that no ``is`` in the program changes.

Until then its code is that of a stub with the same parameters, which gives word and calls the function's own code. The
stub needs nothing of aliasing, since the function may be pickled by value and sent to a process that lacks it.
"""

from __future__ import annotations

import ast
import builtins
import inspect
import os
import weakref
from collections.abc import Callable
from types import CodeType, FunctionType

from aliasing.runtime import callers

#: Given the class of the call's first argument, if that is known. True if it has heard enough.
Listener = Callable[[type | None], bool]

_BUILTIN = "_aliasing_reached"
_STUB = """
def outer():
    {cells} = None
    {define} stub({parameters}):
        import builtins as _aliasing
        if _aliasing.hasattr(_aliasing, "{builtin}") and _aliasing.{builtin}("{token}"):
            _aliasing.{builtin}("{token}", _aliasing.type({first}))
        def _aliasing_own(): {free}
        {body}
"""
_BODIES = {
    0: "return {call}",
    inspect.CO_COROUTINE: "return await {call}",
    inspect.CO_GENERATOR: "return (yield from {call})",
    inspect.CO_ASYNC_GENERATOR: """_aliasing_items = {call}
        _aliasing_step = _aliasing_items.asend(None)
        while True:
            try:
                _aliasing_item = await _aliasing_step
            except StopAsyncIteration:
                return
            try:
                _aliasing_step = _aliasing_items.asend((yield _aliasing_item))
            except BaseException as _aliasing_error:
                _aliasing_step = _aliasing_items.athrow(_aliasing_error)""",
}


class _Wire:
    def __init__(self, function: FunctionType) -> None:
        self.token = os.urandom(8).hex()
        self.own, self.stub = function.__code__, _stub(function.__code__, self.token)
        self.listeners: list[Listener] = []
        #: A change of code would then make torch.compile start again.
        self.is_compiled = False


class Tripwires:
    def __init__(self, on_foreign: Callable[[str], None]) -> None:
        """``on_foreign`` is given the token of a stub that has run here, and was made in another process."""
        self._on_foreign = on_foreign
        self._wires: weakref.WeakKeyDictionary[FunctionType, _Wire] = weakref.WeakKeyDictionary()
        self._functions: dict[str, weakref.ref[FunctionType]] = {}

        @callers.untraced
        def reached(token: str, first: type | None = None) -> bool:
            is_traced = next(callers.frames()).f_code.co_filename.endswith("/_dynamo/variables/functions.py")
            return self._reached(token, first, is_traced)

        setattr(builtins, _BUILTIN, reached)

    def add(self, function: FunctionType, listener: Listener) -> str:
        """Gives the token by which other processes know the stub."""
        if function not in self._wires:
            self._wires[function] = _Wire(function)
        wire = self._wires[function]
        wire.listeners.append(listener)
        self._functions[wire.token] = weakref.ref(function)
        if function.__code__ is wire.own:
            function.__code__ = wire.stub
        return wire.token

    def _reached(self, token: str, first: type | None, is_traced: bool) -> bool:
        """True to be called again with ``first``, which torch.compile cannot always tell, and so is never asked for."""
        if token not in self._functions:
            self._functions[token] = lambda: None  # type: ignore[assignment]
            self._on_foreign(token)
        function = self._functions[token]()
        if function is None or not (wire := self._wires[function]).listeners:
            return False
        if first is None and not is_traced:
            return True
        wire.is_compiled |= is_traced
        wire.listeners = [listener for listener in wire.listeners if not listener(first)]
        if not wire.listeners and not wire.is_compiled and function.__code__ is wire.stub:
            function.__code__ = wire.own
        return False


def _stub(own: CodeType, token: str) -> CodeType:
    names, last = own.co_varnames, own.co_argcount + own.co_kwonlyargcount
    positional, by_keyword = list(names[: own.co_argcount]), names[own.co_argcount : last]
    star = [f"*{names[last]}"] if own.co_flags & inspect.CO_VARARGS else []
    stars = [f"**{names[last + len(star)]}"] if own.co_flags & inspect.CO_VARKEYWORDS else []
    parameters = [*positional, *(star or ["*"] * bool(by_keyword)), *by_keyword, *stars]
    if own.co_posonlyargcount:
        parameters.insert(own.co_posonlyargcount, "/")
    arguments = [*positional, *star, *(f"{name}={name}" for name in by_keyword), *stars]
    kind = max(flag & own.co_flags for flag in _BODIES)
    tree = ast.parse(
        _STUB.format(
            cells=" = ".join(own.co_freevars) or "_aliasing_cell",
            define="async def" if kind in (inspect.CO_COROUTINE, inspect.CO_ASYNC_GENERATOR) else "def",
            parameters=", ".join(parameters),
            builtin=_BUILTIN,
            token=token,
            first=positional[0] if positional else f"({names[last]} or [None])[0]" if star else "None",
            free=", ".join(own.co_freevars) or "pass",
            body=_BODIES[kind].format(call=f"_aliasing_own({', '.join(arguments)})"),
        )
    )
    for node in ast.walk(tree):  # Its frames and its source are those of the function's first line.
        vars(node).update(lineno=own.co_firstlineno, end_lineno=own.co_firstlineno, col_offset=0, end_col_offset=0)
    stub = _inner(_inner(compile(tree, own.co_filename, "exec", dont_inherit=True)))
    constants = tuple(own if isinstance(each, CodeType) else each for each in stub.co_consts)
    naming = {name: getattr(own, name) for name in ("co_name", "co_qualname") if hasattr(own, name)}
    flags = stub.co_flags | own.co_flags & inspect.CO_ITERABLE_COROUTINE
    return stub.replace(co_consts=constants, co_flags=flags, **naming)


def _inner(code: CodeType) -> CodeType:
    return next(each for each in code.co_consts if isinstance(each, CodeType))
