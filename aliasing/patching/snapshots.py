"""Finds out what a user's hook changed, by comparing namespaces before and after it."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from aliasing.patching.edits import ABSENT, Edits, rebind_in_package


def run_tracked(
    hook: Callable[[ModuleType], object], target: ModuleType, homes: list[str], edits: Edits, *, spread: bool
) -> None:
    """Call ``hook``, and record in ``edits`` what it set on the modules in ``homes`` and on their classes.

    With ``spread``, a function or class that it replaces is also replaced where the package has imported it by name.
    That is for a hook that had to wait for several modules, and so may come after those imports.
    """
    modules = [module for home in homes if (module := sys.modules.get(home)) is not None]
    classes = [value for module in modules for value in vars(module).values() if issubclass(type(value), type)]
    before: dict[int, tuple[Any, dict[str, Any]]] = {
        id(owner): (owner, dict(vars(owner))) for owner in (*modules, *classes)
    }
    try:
        hook(target)
    finally:
        for owner, namespace in before.values():
            for name, value in list(vars(owner).items()):
                if value is not namespace.get(name, ABSENT) and not _is_bookkeeping(owner, name, value):
                    edits.record(owner, name, namespace.get(name, ABSENT), value)
                    if spread and isinstance(owner, ModuleType) and callable(namespace.get(name)):
                        rebind_in_package(owner.__name__.partition(".")[0], name, namespace[name], value)


def _is_bookkeeping(owner: Any, name: str, value: Any) -> bool:
    """Whether Python made this change itself, because the hook imported a submodule or warned."""
    is_submodule = isinstance(value, ModuleType) and sys.modules.get(f"{owner.__name__}.{name}") is value
    return is_submodule or name in ("__warningregistry__", "__annotations__")
