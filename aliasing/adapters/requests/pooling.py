"""Turns the old pooling switches into ``use_activation``, as vLLM verifies a request and so knows its task."""

from __future__ import annotations

import sys
from typing import Any

from aliasing.changes.pooling import TASKS, kept_aside
from aliasing.patching.edits import Edits, Found, NotNeeded
from aliasing.patching.wrappers import Function, wrap_method, wraps
from aliasing.plan.change import Arguments
from aliasing.runtime import notices


def config(value: Any, given: Arguments) -> Arguments:
    from vllm.config import PoolerConfig

    return {"pooler_config": PoolerConfig(**value) if isinstance(value, dict) else value}


def apply_switches(found: Found, edits: Edits) -> None:
    if "normalize" in getattr(found.value, "__struct_fields__", ["normalize"]):
        if not (own := getattr(found.module, "get_use_activation", None)):
            raise NotNeeded("this vLLM still takes normalize")
        # This helper of the releases that have both spellings takes activation=False, or 0.0, for True.
        mended = wraps(own)(lambda holder: getattr(holder, "activation", None) != 0 and own(holder))
        edits.rebind(sys.modules[own.__module__], "get_use_activation", mended)
        return

    def wrap(verify: Function) -> Function:
        @wraps(verify)
        def wrapper(self: Any, *args: Any, **kwargs: Any) -> Any:
            model_config = args[0] if args else kwargs.get("model_config")
            if self.task not in (None, "plugin"):
                _apply(self, getattr(model_config, "pooler_config", None))
            return verify(self, *args, **kwargs)

        return wrapper

    wrap_method(found.value, "verify", edits, wrap)


def _apply(params: Any, pooler_config: Any) -> None:
    """As in 0.10.2: a request's switch for another task is an error, and the engine's has no effect."""
    for name, tasks in TASKS.items():
        asked, configured = kept_aside(params, name), kept_aside(pooler_config, name)
        if params.task in tasks:
            choices = (asked, params.use_activation, configured)
            params.use_activation = next((value for value in choices if value is not None), None)
        elif asked is not None:
            raise ValueError(f"{name} does not apply to the task {params.task}. Give use_activation.")
        elif configured is False and (name, params.task) == ("softmax", "classify"):
            message = (
                "PoolerConfig(softmax=False) has had no effect on a classifier since vLLM 0.10.1. Give activation."
            )
            notices.legacy_use("PoolerConfig(softmax=) for a classifier", message=message, always_warn=True)
