"""Loads a module that moved whole: the old name becomes a second key in ``sys.modules`` for the very same object."""

from __future__ import annotations

import sys
from _thread import get_ident
from collections.abc import Callable
from importlib import _bootstrap
from importlib.machinery import ModuleSpec
from types import CodeType, ModuleType
from typing import Any

from aliasing.hook import import_machinery
from aliasing.imports.rules import Rules
from aliasing.runtime import notices


class AliasLoader:
    """Imports ``target``, and has ``publish`` enter it under the old name.

    importlib insists on a module object of its own, whose attributes it overwrites and which it puts in
    ``sys.modules`` under ``spec.name``. The target must not be that object, and other threads must never find a
    placeholder under the old name. So the spec takes a scratch name for the moment in which the placeholder is there.
    """

    def __init__(self, old: str, target: str, publish: Callable[[str, ModuleType], None], rules: Rules) -> None:
        self._old = old
        self._target = target
        self._publish = publish
        self._rules = rules

    @import_machinery
    def create_module(self, spec: ModuleSpec) -> ModuleType:
        notices.legacy_use(self._old, self._target)
        self._rules.used(self._old, by_import=True)
        self._module = self._import_target()
        placeholder = ModuleType(self._old)
        spec.name = f"{self._old} (aliasing, thread {get_ident()})"
        return placeholder

    def exec_module(self, placeholder: ModuleType) -> None:
        spec = placeholder.__spec__
        assert spec is not None
        scratch, spec.name = spec.name, self._old
        placeholder.__class__ = _standing_for(self._module)
        self._publish(self._old, self._module)
        sys.modules.pop(scratch, None)

    @import_machinery
    def _import_target(self) -> ModuleType:
        """Import the target without holding the old name's lock.

        A thread that is running the target may import the old name in a cycle. It would wait for us while we wait for
        it, and importlib tolerates such a deadlock only for a module that is already in ``sys.modules``.
        """
        lock = _bootstrap._get_module_lock(self._old)  # type: ignore[attr-defined]
        is_held = lock.owner == get_ident()
        if is_held:
            lock.release()
        try:
            __import__(self._target)  # Unlike import_module, it adds no frame for the target's warnings to blame.
            return sys.modules[self._target]
        finally:
            if is_held:
                lock.acquire()

    def get_code(self, name: str) -> CodeType:
        """For ``python -m old``: run the target under its own spec, which its relative imports need."""
        run = f"__import__('runpy').run_module({self._target!r}, run_name=__name__, alter_sys=True)"
        return compile(f"globals().update({run})", f"<alias of {self._target}>", "exec")


def _standing_for(module: ModuleType) -> type[ModuleType]:
    """Whoever runs a spec by hand, or wraps its loader as post-import hooks do, is left holding the placeholder.

    It keeps the old name, by which such hooks are looked up. In all else it is the module.
    """

    class Placeholder(ModuleType):
        def __getattribute__(self, name: str) -> Any:
            return super().__getattribute__(name) if name == "__name__" else getattr(module, name)

        def __setattr__(self, name: str, value: Any) -> None:
            setattr(module, name, value)

        def __delattr__(self, name: str) -> None:
            delattr(module, name)

        def __eq__(self, other: object) -> bool:
            return other is self or other is module

        def __hash__(self) -> int:
            return hash(module)

    return Placeholder
