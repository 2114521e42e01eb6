"""Newer vLLM can sample without calling ``compute_logits``, which would silently skip a legacy override or a mask.

get_top_tokens          0.17   a draft model's greedy token   routed through compute_logits
compute_logits_local    0.29   batch-sharded sampling         refused
compute_sample_logits   0.34   a model's own ModelState       refused
"""

from __future__ import annotations

import functools
from types import MethodType
from typing import Any

from aliasing.libraries.vllm.parts import model_hooks
from aliasing.patching.edits import Edits, Found, NotNeeded
from aliasing.patching.wrappers import Function, wrap

# Both are kept on the model, since either may come first: the reason to forbid a bypass, and a bypass that is in use.
_FORBIDDEN_FOR = "_aliasing_must_compute_logits"
_BYPASS = "_aliasing_logits_bypass"

_SHARDED = "batch-sharded sampling (compute_logits_local). Turn enable_batch_sharded_sampling off"


def forbid(model: Any, reason: str) -> None:
    """Make sure that ``model`` is sampled through ``compute_logits``, or raise."""
    _refuse(model, reason, vars(model).get(_BYPASS))
    vars(model)[_FORBIDDEN_FOR] = reason

    def compute_logits_local(self: Any, *args: Any, **kwargs: Any) -> None:
        _refuse(self, reason, _SHARDED)

    def get_top_tokens(self: Any, *args: Any, **kwargs: Any) -> Any:
        return self.compute_logits(*args, **kwargs).argmax(dim=-1)

    for replacement in (compute_logits_local, get_top_tokens):
        name = replacement.__name__
        if hasattr(model, name):
            if hasattr(type(model), name):
                functools.update_wrapper(replacement, getattr(type(model), name))
            vars(model)[name] = MethodType(replacement, model)


def note_config(model: Any, vllm_config: Any) -> None:
    parallel_config = getattr(vllm_config, "parallel_config", None)
    if getattr(parallel_config, "enable_batch_sharded_sampling", None) and hasattr(model, "compute_logits_local"):
        _note_bypass(model, _SHARDED)


def watch_model_states(found: Found, edits: Edits) -> None:
    base = found.value
    if not hasattr(base, "compute_sample_logits"):
        raise NotNeeded("this vLLM's ModelState does not compute logits")

    def init(wrapped: Function, state: Any, /, *args: Any, **kwargs: Any) -> None:
        wrapped(state, *args, **kwargs)
        if type(state).compute_sample_logits is not base.compute_sample_logits:
            _note_bypass(model_hooks.unwrapped(state.model), f"{type(state).__name__}.compute_sample_logits")

    wrap(base, "", init, edits)


def _note_bypass(model: Any, bypass: str) -> None:
    _refuse(model, vars(model).get(_FORBIDDEN_FOR), bypass)
    vars(model)[_BYPASS] = bypass


def _refuse(model: Any, reason: str | None, bypass: str | None) -> None:
    if reason and bypass:
        raise RuntimeError(f"{type(model).__name__} has {reason}, which vLLM would skip by way of {bypass}.")
