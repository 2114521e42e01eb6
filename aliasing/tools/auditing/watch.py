"""Joins the ways of finding a patch, in one process.

A traced line gives a patch of a module or a class at once. What tracing misses is found by comparing all namespaces,
for under a hundredth of the time that vLLM works.
"""

from __future__ import annotations

import atexit
import enum
import functools
import os
import sys
import threading
import time
from collections.abc import Callable
from types import CodeType, FunctionType, ModuleType
from typing import Any

import aliasing
from aliasing.hook import HOOK
from aliasing.imports.locate import locate
from aliasing.patching.edits import Edits
from aliasing.patching.tracker import Patch
from aliasing.patching.wrappers import on_subclass
from aliasing.runtime.packages import path_of
from aliasing.tools.auditing import callables, notes
from aliasing.tools.auditing.callables import Site
from aliasing.tools.auditing.ledger import Ledger
from aliasing.tools.auditing.namespaces import Change, Namespaces
from aliasing.tools.auditing.objects import Objects
from aliasing.tools.auditing.overrides import overrides
from aliasing.tools.auditing.tracing import Tracer
from aliasing.tools.auditing.tripwires import Tripwires

#: The time between two comparisons, as a multiple of what one takes: as a rule, and just after code has arrived.
_PAUSE, _SHORT_PAUSE = 150, 4
_LEAST_PAUSE = 0.002
#: The events that may be traced for each second of vLLM's work.
_EVENTS_A_SECOND = 2000


class Watch:
    def __init__(self, folder: str) -> None:
        self._notes = notes.Notes(folder)
        self._wires = Tripwires(lambda token: self._notes.add(notes.RAN, token=token))
        self._ledger = Ledger(self._notes, self._wires)
        self._namespaces, self._objects = Namespaces(), Objects(self._ledger, self._beat)
        libraries = (*aliasing.__path__, *(path_of(locate(name)) for name in ("vllm", "torch", "transformers")))
        self.tracer = Tracer(self.look, tuple(each + os.sep for each in libraries if each))
        self._edits, self._roots, self._lock = Edits(), set[type](), threading.Lock()
        self._next_look = self._hurry_until = 0.0

    def start(self) -> None:
        self._notes.add(notes.STARTED)
        self._edits.on_import(self._loaded)
        for module in list(sys.modules.values()):
            if issubclass(type(module), ModuleType):
                self._adopt(module)
        sys.addaudithook(_filtered(self._on_event))
        os.register_at_fork(before=self.look, after_in_child=self._forked)
        atexit.register(self.look)
        atexit.register(self.tracer.stop)
        self.tracer.start_afresh()

    def look(self, name: str = "", site: Site | None = None, is_sure: bool = True) -> bool:
        """Compare the owners of one name, or all. Gives whether anything had changed.

        ``site`` is the line that has just run. Unless it ``is_sure``, vLLM may have made changes meanwhile.
        """
        if not self._lock.acquire(blocking=False):  # Waiting, perhaps with an import lock held, could deadlock.
            return False
        try:
            changes = list(self._namespaces.changes(name))
            for change in changes:
                is_clients = is_sure or callables.clients_function(callables.core(change.after))
                self._changed(change, site if is_clients else None)
        finally:
            self._lock.release()
        return bool(changes)

    def _changed(self, change: Change, site: Site | None) -> None:
        owner, name, before, after, was_there = change
        if not issubclass(type(owner), type):
            if before is not None or not was_there:  # Otherwise it is a variable, as for a callback.
                self._ledger.assigned(owner, name, before, after, site)
        elif callables.is_vllms(owner):
            held = (vars(base).get(name) for base in owner.__mro__[1:])
            inherited = next(filter(callables.is_function, held), None)
            before, after = (inherited if each is None else each for each in (before, after))
            self._ledger.assigned(owner, name, before, after, site)
        else:
            self._subclassed(owner)

    def _loaded(self, module: ModuleType) -> None:
        self._adopt(module)
        if HOOK.depth == 0:
            self.tracer.follow_import_back()

    def _adopt(self, module: ModuleType) -> None:
        namespace = object.__getattribute__(module, "__dict__")  # A lazy module would load if it were asked.
        name = str(namespace.get("__name__"))
        if name.partition(".")[0] != "vllm":
            return
        own = [each for each in list(namespace.values()) if issubclass(type(each), type) and each.__module__ == name]
        for cls in own:
            self._objects.watch(cls, self._edits)
            if self._roots.isdisjoint(cls.__mro__) and not issubclass(cls, enum.Enum):
                self._roots.add(cls)
                on_subclass(cls, self._subclassed, self._edits)
            self._namespaces.watch(cls)
        self._namespaces.watch(module)

    def _subclassed(self, cls: type) -> None:
        if not callables.is_vllms(cls):
            self._namespaces.watch(cls)  # Decorators, aliasing and unpickling add to it later.
            for override in overrides(cls):
                self._ledger.overridden(override)

    def _beat(self) -> None:
        if self.tracer.has_stopped:
            return
        now = time.monotonic()
        if now >= self._next_look or self.tracer.has_missed_a_return():
            self._next_look = now + 1
            began = time.thread_time()
            self.look()
            taken = max(time.thread_time() - began, _LEAST_PAUSE)
            pause = min(taken * (_SHORT_PAUSE if now < self._hurry_until else _PAUSE), 2)
            self._next_look = now + pause
            self.tracer.wake(int(pause * _EVENTS_A_SECOND))

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        """These are the ways in which a client's code comes to a process."""
        if event == "exec":
            if isinstance(arguments[0], CodeType) and self.tracer.follows(arguments[0].co_filename):
                self.tracer.start_afresh()
        elif event == "function.__new__":  # It has been unpickled, and may be run by another thread.
            if self.tracer.may_patch(arguments[0]):
                self._next_look, self._hurry_until = 0, time.monotonic() + 1
                self.tracer.start_afresh()
        elif event == "object.__setattr__" and arguments[1] == "__bases__":  # A worker is given its extension.
            added = (each for base in arguments[2] for each in base.__mro__ if not callables.is_vllms(each))
            for function in (each for cls in added for each in callables.entrances(cls)):
                self._trace_first_call(function)

    def _trace_first_call(self, function: FunctionType) -> None:
        def listener(first: type | None) -> bool:
            self.tracer.start_afresh()
            return True

        if self.tracer.follows(function.__code__.co_filename):
            self._wires.add(function, listener)

    def _forked(self) -> None:
        self._lock = threading.Lock()
        self.tracer.start_afresh()


def _filtered(listener: Callable[[str, tuple[Any, ...]], None]) -> Callable[[str, tuple[Any, ...]], None]:
    """Each ``id()`` is an event. Python asks the hook for ``__cantrace__`` each time, which is slow on a method."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event in {"exec", "function.__new__", "object.__setattr__"}:
            listener(event, arguments)

    return hook


@functools.cache
def current() -> Watch:
    """It stays for the life of the process, as Python's audit hooks do."""
    watch = Watch(os.environ[notes.VARIABLE])
    watch.start()
    return watch


def patches() -> list[Patch]:
    def apply(vllm: ModuleType, edits: Edits) -> None:
        current()

    return [Patch("audit", "vllm", apply, builtin=True, excludable=False)]
