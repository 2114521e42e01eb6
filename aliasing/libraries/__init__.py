"""What aliasing knows of each library, a file for each area: the declarations, and the fixes for what needs code.

The run time, ``check``, ``fix``, ``explain`` and the manual all read them, so an area's file imports its library only
inside functions. docs/adding-a-change.md shows how to write one.
"""

from __future__ import annotations

import importlib
import os
from collections.abc import Callable

from aliasing.patching.edits import Found
from aliasing.patching.fixes import Audience, Fix, summary_of
from aliasing.patching.wrappers import Function
from aliasing.plan.change import Change, Target
from aliasing.plan.releases import VLLM
from aliasing.runtime.setting_up import SETTING_UP

#: As a target's patch: it is adapted only once a client mentions it, with the general rules.
ON_DEMAND = "general_rules"

_TARGETS: list[Target] = []
_FIXES: list[Fix] = []
_loaded: set[tuple[str, bool]] = set()


def declare(path: str, patch: str = "", passes_to: str = "", entries: tuple[str, ...] | None = None) -> Target:
    """See ``Target``. Only one that a stand-in serves needs no ``patch``."""
    _TARGETS.append(target := Target(path, patch, passes_to, entries))
    return target


def fix(
    name: str,
    *paths: str,
    last: str,
    audience: Audience,
    patch: str,
    example: str,
    early: bool = False,
    needs: Callable[[Found], object] | None = None,
    setup: bool = False,
) -> Callable[[Function], Fix]:
    """Declare the decorated ``around(wrapped, *args, **kwargs)``. Its docstring says what the old release did.

    A path is "module:function" or "module:Class.method", with ``__init__`` for any constructor. With ``setup``, the
    function is instead called once with what is found at a path, and the edits to make. An ``early`` fix is on before
    any old code has appeared. ``needs`` tells from what was found whether this release has the change.
    """

    def register(code: Function) -> Fix:
        place, method = split(paths[0])
        calls = declare(place, patch).method(method or "")
        change = calls.behaviour(name, last, summary_of(code), example, for_all=not audience.is_for_old_only)
        _FIXES.append(Fix(change, paths, audience, code, is_setup=setup, is_early=early, needs=needs))
        return _FIXES[-1]

    return register


def split(path: str) -> tuple[str, str | None]:
    """A fix's path, as that of a definition and the name of its method. A constructor's is empty."""
    module, colon, name = path.partition(":")
    name, dot, method = name.partition(".")
    return module + colon + name, method.replace("__init__", "") if dot else None


def since(entries: str) -> list[tuple[str, str]]:
    """Names that share a declaration, each written as name@last."""
    return [entry.partition("@")[::2] for entry in entries.split()]


def targets(library: str = VLLM, *, early: bool = False) -> list[Target]:
    """With ``early``, only the areas that a process starts with are read."""
    _load(library, early)
    return [target for target in _TARGETS if target.library == library]


def fixes(library: str = VLLM, *, early: bool = False) -> list[Fix]:
    _load(library, early)
    return [each for each in _FIXES if each.change.library == library]


def all_changes(library: str = VLLM) -> list[Change]:
    return [change for target in targets(library) for change in target.changes]


def named(label: str) -> Change:
    return next(change for change in all_changes() if change.label == label)


def _load(library: str, early: bool) -> None:
    with SETTING_UP:
        if (library, early) in _loaded:
            return
        package = importlib.import_module(f"{__name__}.{library}")
        files = () if early else sorted(os.listdir(package.__path__[0]))
        areas = [file.removesuffix(".py") for file in files if file.endswith(".py") and file[0].isalpha()]
        for area in (*package.EARLY, *areas):
            importlib.import_module(f"{package.__name__}.{area}")
        _loaded.add((library, early))
