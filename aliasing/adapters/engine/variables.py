"""The ``VLLM_*`` variables that are gone: read from ``vllm.envs``, and left set in the environment."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable, Collection
from types import ModuleType
from typing import Any, get_args

from aliasing.changes import variables
from aliasing.patching.callees import note_use, planner_for
from aliasing.patching.edits import Edits, Found, UnknownShape
from aliasing.patching.wrappers import Function, wrap_method, wraps
from aliasing.plan.arguments import Conflict, Merger
from aliasing.plan.change import Arguments, Change, Refused
from aliasing.runtime import notices

# All that vLLM's own __getattr__ refers to. One that does more is called, and not copied.
_PLAIN_LOOKUP = {"environment_variables", "AttributeError", "__name__"}

_CHANGES = {change.name: change for change in variables.envs.changes}


def attention_backend(name: str, given: Arguments) -> Arguments:
    from vllm.config import AttentionConfig

    backend = AttentionConfig(backend=name.removesuffix("_VLLM_V1")).backend
    return {"attention_backend" if given.get("attention_backend") else "attention_config.backend": backend}


def all2all(name: str, given: Arguments) -> Arguments:
    from vllm.config.parallel import All2AllBackend

    if name not in get_args(All2AllBackend):
        raise ValueError("there is no such backend")
    return {"all2all_backend": name}


def serve_reads(found: Found, edits: Edits) -> None:
    """The lost names stay out of vLLM's table, which it lists, hashes for its compile cache and copies to workers."""
    envs = found.module
    table, own = envs.environment_variables, vars(envs).get("__getattr__")
    if own is None:
        raise UnknownShape("vllm.envs has no __getattr__")
    undone: list[bool] = []  # vLLM may by then have put its cache around our function, where it cannot be taken out.

    def lost(name: str) -> Any:
        change = None if undone else _CHANGES.get(name)
        return own(name) if change is None else _read(change, envs)

    def direct(name: str) -> Any:
        if name in table:
            return table[name]()
        return lost(name)

    def chained(name: str) -> Any:
        return own(name) if name in table else lost(name)

    lookup: Callable[[str], Any]
    if hasattr(own, "cache_clear"):  # An engine has started, and the values are frozen.
        lookup = functools.cache(chained)
        lookup.__wrapped__ = direct  # What vLLM puts back when it thaws them.
    else:
        lookup = direct if set(getattr(getattr(own, "__code__", None), "co_names", "?")) <= _PLAIN_LOOKUP else chained
    edits.set(envs, "__getattr__", lookup)
    edits.on_undo(lambda: undone.append(True))


def apply_leftovers(found: Found, edits: Edits) -> None:
    """As the configuration is built: that is when vLLM read them, and it happens once, in the driver."""

    def wrap(create: Function) -> Function:
        @wraps(create)
        def wrapper(self: Any, *args: Any, **kwargs: Any) -> Any:
            _apply(self, sys.modules["vllm.envs"])
            return create(self, *args, **kwargs)

        return wrapper

    wrap_method(found.value, "create_engine_config", edits, wrap)


def _read(change: Change, envs: ModuleType) -> Any:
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


def _apply(engine_args: Any, envs: ModuleType) -> None:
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
    for name, change in _CHANGES.items():
        value = vars(envs).get(name, os.environ.get(name))
        if name not in known and value is not None and value != "":
            found.append((change, str(value)))
    return found


def _warn(change: Change, message: str) -> None:
    notices.legacy_use(change.label, message=message, always_warn=True)
