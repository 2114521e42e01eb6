"""Sees a function being assigned to an object of one of vLLM's classes."""

from __future__ import annotations

import enum
import inspect
import sys
from collections.abc import Callable
from types import FunctionType
from typing import Any

from aliasing.libraries.vllm.parts import model_hooks
from aliasing.patching.edits import Edits
from aliasing.patching.members import is_record
from aliasing.runtime import callers
from aliasing.tools.auditing import callables, overrides
from aliasing.tools.auditing.callables import Site
from aliasing.tools.auditing.ledger import Ledger
from aliasing.tools.auditing.tracing import is_helper

#: A class is left alone once assignments have gone from one of its objects to another so often, as a request's do.
_TURNS = 2000


class Objects:
    def __init__(self, ledger: Ledger, beat: Callable[[], None]) -> None:
        """``beat`` is called at each assignment, which shows that vLLM is at work."""
        self._ledger, self._beat = ledger, beat
        self._watched: set[type] = set()
        compiler = getattr(sys.modules.get("torch"), "compiler", None)
        self._is_compiling: Callable[[], bool] = getattr(compiler, "is_dynamo_compiling", bool)

    def watch(self, cls: type, edits: Edits) -> None:
        if not _holds_methods(cls) or not self._watched.isdisjoint(cls.__mro__):
            return
        self._watched.add(cls)
        own, last, turns, is_compiling = Edits(), 0, 0, self._is_compiling
        inherited = vars(cls).get("__setattr__")

        def __setattr__(instance: Any, name: str, value: Any) -> None:
            nonlocal last, turns
            if not is_compiling():
                if callable(value):
                    self._look(instance, name, value)
                if (address := object.__hash__(instance)) != last:
                    last, turns = address, turns + 1
                    if turns == _TURNS and not hasattr(type(instance), "named_modules"):  # A model has many layers.
                        own.undo()
                self._beat()
            if inherited:
                inherited(instance, name, value)
            else:
                super(cls, instance).__setattr__(name, value)  # type: ignore[arg-type]

        vars(__setattr__).update(vars(inherited) if inherited else {})
        own.set(cls, "__setattr__", __setattr__)
        edits.on_undo(own.undo)

    def _look(self, instance: Any, name: str, value: Any) -> None:
        before = inspect.getattr_static(instance, name, None)
        holder = instance
        if before is None and "runnable" in vars(instance):  # It is around a model, and reads from that.
            holder = model_hooks.unwrapped(instance)
            before = inspect.getattr_static(holder, name, None)
        is_function = type(callables.core(value)) is FunctionType
        if isinstance(before, property) or not (is_function or callables.is_function(before)):
            return
        before = before if callables.is_function(before) else None
        site = _site()
        if site is None:
            self._ledger.displaced(instance, name, before, value)
            return
        bases = list(filter(callables.is_vllms, type(holder).__mro__))
        replaces = before is not None and (callables.is_vllms(callables.core(before)) or self._ledger.knows(before))
        if replaces or overrides.home(name, bases) or overrides.loss(name, bases):
            self._ledger.assigned(instance, name, before, value, site)


def _holds_methods(cls: type) -> bool:
    """Records and tensors are data. A mixin may be given to a class whose own ``__setattr__`` cannot be wrapped."""
    is_data = is_record(cls) or issubclass(cls, enum.Enum) or hasattr(cls, "__torch_function__")
    setter, builder = (inspect.getattr_static(cls, name) for name in ("__setattr__", "__init__"))
    is_pythons = type(builder) is FunctionType and (type(setter) is FunctionType or setter is object.__setattr__)
    return is_pythons and bool(cls.__dictoffset__) and not is_data and not vars(cls).get("_is_protocol")


def _site() -> Site | None:
    """The line that is assigning, if it is a client's and not vLLM's."""
    for frame in callers.frames():
        code, namespace = frame.f_code, frame.f_globals
        if code.co_name == "__setattr__" or is_helper(code):
            continue
        if callables.is_clients_code(namespace):
            return Site.of(namespace, code.co_filename, frame.f_lineno)
        if str(namespace.get("__name__")).partition(".")[0] == "vllm":
            break
    return None
