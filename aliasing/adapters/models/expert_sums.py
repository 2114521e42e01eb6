"""Who sums the experts' outputs over the ranks. By default it was the model, and since vLLM 0.20 it is the layer."""

from __future__ import annotations

import inspect
from typing import Any

from aliasing import behaviours, eras
from aliasing.changes import experts
from aliasing.patching.edits import Edits, Found, NotNeeded
from aliasing.patching.wrappers import Function, wrap_method, wraps
from aliasing.runtime import notices
from aliasing.runtime.written_for import ORIGINS

_SWITCH = "reduce_results"
_CHANGE = (
    "FusedMoE sums over the ranks by default since vLLM 0.20, so a model that also does so computes something else"
)


def _is_left_to_the_model() -> bool:
    """A file whose release is not known is as old as the oldest name that it has used."""
    origin = ORIGINS.nearest()
    return behaviours.restores(experts.UNREDUCED, origin._replace(release=origin.release or ORIGINS.doubt(origin)))


def _has_ranks() -> bool:
    from vllm import distributed

    return bool(distributed.get_tensor_model_parallel_world_size() > 1)


def reduces_by_default() -> bool:
    """For the stand-in, whose callers may be of either time."""
    if _is_left_to_the_model():
        return False
    if not (origin := ORIGINS.nearest()).release and _has_ranks():
        message = f"{_CHANGE}. Give {_SWITCH}, or set ALIASING_WRITTEN_FOR={origin.package}=<its release>."
        notices.legacy_use(f"the default of FusedMoE({_SWITCH}=)", message=message, always_warn=True)
    return True


def keep_default(found: Found, edits: Edits) -> None:
    """For the releases whose own ``FusedMoE`` sums by default. From 0.20 to 0.24 it cannot be told not to."""
    switch = inspect.signature(found.value).parameters.get(_SWITCH)
    if found.name != "FusedMoE" or (switch and not switch.default):
        raise NotNeeded("this vLLM has no FusedMoE that sums by default")

    def wrap(build: Function) -> Function:
        @wraps(build)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            if _SWITCH not in kwargs and eras.caller() != "vllm" and _is_left_to_the_model() and _has_ranks():
                if not switch:
                    raise NotImplementedError(f"{_CHANGE}. This vLLM cannot leave the sum out: use 0.25 or later.")
                kwargs[_SWITCH] = False
            return build(*args, **kwargs)

        return wrapper

    if isinstance(found.value, type):
        wrap_method(found.value, "__init__", edits, wrap)
    else:
        edits.set(found.module, found.name, wrap(found.value))
