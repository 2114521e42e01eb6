"""The ``VLLM_*`` variables that are gone: read from ``vllm.envs``, and left set in the environment."""

from __future__ import annotations

import os
from collections.abc import Collection
from types import ModuleType
from typing import Any

from aliasing.libraries.vllm import variables
from aliasing.patching.callees import note_use, planner_for
from aliasing.plan.arguments import Conflict, Merger
from aliasing.plan.change import Change, Refused
from aliasing.runtime import callers, notices


def read(change: Change, envs: ModuleType) -> Any:
    if change.read is None and not change.harmless:
        raise AttributeError(f"module 'vllm.envs' has no attribute {change.name!r}. {change.message}")
    note_use(change)
    if change.read is not None:
        return change.read(envs)
    text = os.environ.get(change.name)
    return change.harmless[0] if text is None else _parse(change, text)


def _parse(change: Change, text: str) -> Any:
    default = next(iter(change.harmless), None)
    if isinstance(default, bool):
        return text.strip().lower() not in ("", "0", "false")
    return int(text) if isinstance(default, int) else text


def apply_leftovers(engine_args: Any, envs: ModuleType) -> None:
    planner = planner_for(type(engine_args), ())
    for change, text in _leftovers(envs, envs.environment_variables):
        # A switch that is off has not been set, as far as an object can tell.
        given = {
            name: value for name in planner.callee.names if (value := getattr(engine_args, name, None)) is not False
        }
        fields = dict(given)
        merger = Merger(planner.callee, fields)
        try:
            value = _parse(change, text)
            note_use(change, warn=change.action != "translate" and not change.is_harmless(value))
            if change.action == "translate" and not change.is_harmless(value):
                merger.add(change, planner.convert(change, value, given))
            for name in merger.settings:
                merger.fill(name)
        except Conflict:
            continue  # An argument is more deliberate than a variable that has been left set.
        except Refused as refusal:
            _warn(change, f"{refusal} It is ignored.")
        except (KeyError, ValueError) as error:
            _warn(change, f"{change.message} It is ignored: {text!r} is not a value that this vLLM takes ({error}).")
        else:
            for name in (name for name, field in fields.items() if field is not given.get(name)):
                setattr(engine_args, name, fields[name])


def _leftovers(envs: ModuleType, known: Collection[str]) -> list[tuple[Change, str]]:
    """Programs also assign to ``vllm.envs``, which hides the environment's value."""
    found = []
    for change in variables.envs.changes:
        name = change.name
        value = vars(envs).get(name, os.environ.get(name))
        if name not in known and value is not None and value != "" and callers.behind().may_use(change.last):
            found.append((change, str(value)))
    return found


def _warn(change: Change, message: str) -> None:
    notices.legacy_use(change.label, message=message, always_warn=True)
