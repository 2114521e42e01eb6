"""Questions about modules that are answered without importing them."""

from __future__ import annotations

import _imp
import contextlib
import sys
from collections.abc import Callable, Iterator
from importlib import _bootstrap
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

from aliasing.hook import HOOK


def locate(name: str) -> ModuleSpec | None:
    """The spec of a module that really exists. Unlike ``importlib.util.find_spec``, it imports no parent."""
    module = sys.modules.get(name)
    if module is not None:
        spec: ModuleSpec | None = getattr(module, "__spec__", None)
        if spec is None:
            return ModuleSpec(name, None, is_package=hasattr(module, "__path__"))
        return spec if spec.name == name and not isinstance(spec, LegacySpec) else None
    parent, _, child = name.rpartition(".")
    if not parent:
        return HOOK.find_elsewhere(name, None)
    parent_spec = locate(parent)
    if parent_spec is None or parent_spec.submodule_search_locations is None:
        return None
    if parent in sys.modules:
        return HOOK.find_elsewhere(name, sys.modules[parent].__path__)
    # Given a dotted name, a namespace package looks its parent up in sys.modules.
    found = PathFinder.find_spec(child, parent_spec.submodule_search_locations)
    if found is None:
        return None
    spec = ModuleSpec(name, None, origin=found.origin)
    if found.submodule_search_locations is not None:
        spec.submodule_search_locations = list(found.submodule_search_locations)
    return spec


def is_running(module: ModuleType | None) -> bool:
    """Whether the module's code has started and not yet finished."""
    return getattr(getattr(module, "__spec__", None), "_initializing", False)


def running_in(package: str) -> list[str]:
    """The modules of a top-level package that are running. Each has a lock, and those are few."""
    locked = list(_bootstrap._module_locks)  # type: ignore[attr-defined]
    return [name for name in locked if name.partition(".")[0] == package and is_running(sys.modules.get(name))]


@contextlib.contextmanager
def import_lock_released() -> Iterator[None]:
    """importlib holds one lock, for all threads, while it asks a finder."""
    try:
        _imp.release_lock()
    except RuntimeError:  # Something else has asked the finder.
        yield
        return
    try:
        yield
    finally:
        _imp.acquire_lock()


def being_imported_under(package: str) -> str:
    """The module whose import has led to that of ``package``. importlib locks it before it turns to its parents."""
    locked = list(_bootstrap._module_locks)  # type: ignore[attr-defined]
    return max((str(name) for name in locked if name.startswith(f"{package}.")), key=len, default=package)


def when_finished(module: ModuleType, callback: Callable[[], None]) -> None:
    """Call back once a running module has run, though its loader is not ours: importlib marks that on its spec."""
    spec = module.__spec__
    assert spec is not None
    plain = type(spec)

    class Spec(plain):  # type: ignore[misc,valid-type]
        def __setattr__(self, name: str, value: object) -> None:
            super().__setattr__(name, value)
            if name == "_initializing" and not value and sys.modules.get(self.name) is module:
                self.__class__ = plain  # type: ignore[assignment]
                callback()

    spec.__class__ = Spec


class LegacySpec(ModuleSpec):
    """The spec of a module that exists only because we serve it."""
