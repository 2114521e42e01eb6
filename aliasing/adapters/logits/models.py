"""``compute_logits`` lost its ``sampling_metadata`` argument in vLLM 0.11: finds each definition, and adapts it."""

from __future__ import annotations

import importlib
from types import FunctionType
from typing import Any

from aliasing.adapters.logits import bypass, calls, model_hooks
from aliasing.adapters.logits.model_hooks import METHOD
from aliasing.adapters.logits.processor import require_removal
from aliasing.patching.edits import Edits, Found
from aliasing.patching.wrappers import Function

_LEGACY = "a legacy compute_logits"


def adapt_model_classes(processor: Found, edits: Edits) -> None:
    """vLLM's own models and wrappers, as they are imported."""
    require_removal(processor.value)

    def visit(cls: type) -> None:
        if METHOD in vars(cls):
            _adapt_class(cls, edits)
        elif model_hooks.is_wrapper(cls):
            model_hooks.on_assignment(cls, edits, _adapt_assigned)

    model_hooks.on_vllm_classes(edits, visit)


def adapt_new_models(builder: Found, edits: Edits) -> None:
    """Everyone else's models, as they are built."""
    require_removal(importlib.import_module("vllm.model_executor.layers.logits_processor").LogitsProcessor)

    def visit(model: Any, vllm_config: Any) -> None:
        bypass.note_config(model, vllm_config)
        for part in model.modules():
            if not hasattr(type(part), METHOD) and METHOD not in vars(part):
                continue
            for cls in type(part).__mro__:
                if METHOD in vars(cls):
                    _adapt_class(cls, edits)
            model_hooks.on_assignment(type(part), edits, _adapt_assigned)
            if METHOD in vars(part):  # Assigned while it was being built.
                setattr(part, METHOD, vars(part)[METHOD])
            if any(map(_defines_legacy, type(part).__mro__)):
                bypass.forbid(model, _LEGACY)

    model_hooks.on_new_models(builder, edits, visit)


def _adapt_class(cls: type, edits: Edits) -> None:
    if vars(cls).get("_is_protocol"):
        return
    model_hooks.on_assignment(cls, edits, _adapt_assigned)
    method = vars(cls)[METHOD]
    if isinstance(method, FunctionType) and not calls.is_adapted(method):
        if metadata := calls.metadata_parameter(method, unbound=True):
            edits.set(cls, METHOD, calls.take_current_calls(method, metadata))
        else:
            edits.set(cls, METHOD, calls.take_legacy_calls(method))


def _defines_legacy(cls: type) -> bool:
    method = vars(cls).get(METHOD)
    if not isinstance(method, FunctionType) or calls.is_vllms(method):
        return False
    return calls.metadata_parameter(method, unbound=True) is not None


def _adapt_assigned(owner: Any, function: Function) -> Function:
    if calls.is_adapted(function):
        return function
    metadata = calls.metadata_parameter(function, unbound=False)
    if metadata is None:
        return function
    bypass.forbid(model_hooks.unwrapped(owner), _LEGACY)
    return calls.take_current_calls(function, metadata)
