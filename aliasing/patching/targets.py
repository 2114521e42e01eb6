"""Applies a target's declarations to the function or class that it has been found to be."""

import functools
from collections.abc import Sequence

from aliasing.patching import members, structs
from aliasing.patching.callees import planner_for
from aliasing.patching.edits import Edits, Found
from aliasing.patching.wrappers import planning, wrap_method
from aliasing.plan.calls import Planner
from aliasing.plan.change import Change


def apply_changes(found: Found, changes: Sequence[Change], edits: Edits) -> list[Change]:
    """Gives the lost keywords whose successor is missing too."""
    target, changes = found.value, [change for change in changes if change.action != "note" and not change.by_hook]
    calls: dict[str, list[Change]] = {}
    for change in (change for change in changes if change.form in ("keyword", "value", "position", "added")):
        calls.setdefault(change.method, []).append(change)
    callees = {name: getattr(target, name, None) if name else target for name in calls}
    planners = {name: planner_for(callee, calls[name]) for name, callee in callees.items() if callee}
    if isinstance(target, type):
        _adapt_class(found, planners, [change for change in changes if change.form == "attribute"], edits)
    elif "" in planners and (wrapper := planning(target, planners[""], 0)):
        edits.rebind(*found, wrapper)
    return [change for planner in planners.values() for change in planner.stranded]


def _adapt_class(found: Found, planners: dict[str, Planner], attributes: list[Change], edits: Edits) -> None:
    cls, own = found.value, planners.get("")
    is_struct = hasattr(cls, "__struct_fields__")
    if own and (is_struct or hasattr(cls, "__dataclass_fields__")):  # Its keywords are its attributes too.
        members.add_fields(cls, own, [change for change in attributes if change.is_rename], edits)
    members.add_attributes(cls, attributes, edits)
    for name, planner in planners.items():
        bound = not any(isinstance(vars(base).get(name), staticmethod) for base in cls.__mro__)
        if name or not is_struct:
            wrap_method(cls, name or "__init__", edits, functools.partial(planning, planner=planner, bound=bound))
    if own and is_struct:
        structs.adapt_struct(found, list(own.lost.values()), edits)
