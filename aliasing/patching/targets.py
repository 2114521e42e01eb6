"""Applies a target's declarations to the function or class that it has been found to be."""

from __future__ import annotations

import inspect
from collections.abc import Sequence

from aliasing.patching import members, structs
from aliasing.patching.callees import planner_for
from aliasing.patching.edits import Edits, Found
from aliasing.patching.wrappers import planning, wrap_method
from aliasing.plan.change import Change

_OF_CALLS = ("keyword", "position", "added")


def apply_changes(found: Found, changes: Sequence[Change], edits: Edits) -> None:
    target = found.value
    calls: dict[str, list[Change]] = {"": []}
    for change in changes:
        if change.form in _OF_CALLS and change.action != "note" and not change.by_hook:
            calls.setdefault(change.method, []).append(change)
    own = calls.pop("")
    if not isinstance(target, type):
        if own and (wrapper := planning(target, planner_for(target, own), 0)):
            edits.rebind(*found, wrapper)
        return

    attributes = [change for change in changes if change.form == "attribute" and not change.by_hook]
    is_struct = hasattr(target, "__struct_fields__")
    if is_struct or hasattr(target, "__dataclass_fields__"):  # Its keywords are its attributes too.
        planner = planner_for(target, own)
        members.add_fields(target, planner, [change for change in attributes if change.is_rename], edits)
    members.add_attributes(target, attributes, edits)
    for method, rows in calls.items():
        _adapt_method(target, method, rows, edits)
    if is_struct:
        structs.adapt_struct(found, own, edits)
    elif own:
        wrap_method(target, "__init__", edits, lambda init: planning(init, planner_for(target, own), 1))


def _adapt_method(cls: type, name: str, changes: Sequence[Change], edits: Edits) -> None:
    bound = not isinstance(inspect.getattr_static(cls, name, None), staticmethod)
    wrap_method(cls, name, edits, lambda method: planning(method, planner_for(method, changes), bound))
