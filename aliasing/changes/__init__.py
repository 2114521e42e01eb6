"""The declarations, a file for each area. The run time, ``check``, ``fix``, ``explain`` and the manual all read them.

Nothing here imports vLLM or torch. docs/adding-a-change.md shows how to write one.
"""

from __future__ import annotations

import functools
import importlib
import os
from collections.abc import Mapping

from aliasing.plan.change import Change, Target

#: As a target's patch: it is wrapped only once a client mentions it, with the general rules.
ON_DEMAND = "general_rules"

_DECLARED: list[Target] = []


def declare(path: str, patch: str = "", hooks: Mapping[str, str] | None = None, passes_to: str = "") -> Target:
    """See ``Target``. Only one that a stand-in serves needs no ``patch``."""
    _DECLARED.append(target := Target(path, patch, hooks, passes_to))
    return target


def since(entries: str) -> list[tuple[str, str]]:
    """Names that share a declaration, each written as name@last."""
    return [entry.partition("@")[::2] for entry in entries.split()]


@functools.cache
def targets() -> tuple[Target, ...]:
    for file in sorted(os.listdir(__path__[0])):
        if file.endswith(".py") and file[0].isalpha():
            importlib.import_module(f"{__name__}.{file.removesuffix('.py')}")
    return tuple(_DECLARED)


def all_changes() -> list[Change]:
    return [change for target in targets() for change in target.changes]


def named(label: str) -> Change:
    return next(change for change in all_changes() if change.label == label)
