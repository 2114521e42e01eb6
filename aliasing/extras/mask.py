"""ALIASING_MASK_VOCAB: a model's output layer is often wider than its tokenizer, and RL training breaks on such an id.

The mask goes around whatever ``compute_logits`` the model has, or is later given.
"""

from __future__ import annotations

import importlib
from collections.abc import Callable
from types import MethodType
from typing import Any

from aliasing import environment
from aliasing.imports.locate import locate
from aliasing.libraries.vllm.parts import bypass, model_hooks
from aliasing.libraries.vllm.parts.model_hooks import METHOD
from aliasing.patching.edits import Edits, Found
from aliasing.patching.wrappers import Function, wrapper_of

_LIMIT = "_aliasing_vocab_limit"
_MINUS_INFINITY = float("-inf")

watch_model_states = bypass.watch_model_states


def mask_new_models(builder: Found, edits: Edits) -> None:
    """The variable is read as each model is built, so a script can set it after it has imported vLLM."""

    def watch_wrapper(cls: type) -> None:
        if model_hooks.is_wrapper(cls):
            model_hooks.on_assignment(cls, edits, _mask_assigned)

    def visit(model: Any, vllm_config: Any) -> None:
        setting = environment.mask_vocab()
        if setting is None or not hasattr(model, METHOD):
            return
        _require_exact_rejection(vllm_config.speculative_config)
        limit = _limit(setting, vllm_config.model_config)
        bypass.note_config(model, vllm_config)
        bypass.forbid(model, "a vocabulary mask")
        model_hooks.on_assignment(type(model), edits, _mask_assigned)
        model_hooks.on_vllm_classes(edits, watch_wrapper)
        vars(model)[_LIMIT] = limit
        if METHOD in vars(model):
            setattr(model, METHOD, vars(model)[METHOD])
        else:
            vars(model)[METHOD] = MethodType(_masking(getattr(type(model), METHOD), limit, of_class=True), model)
        edits.notes[:] = [f"ids from {limit} up are masked"]

    model_hooks.on_new_models(builder, edits, visit)


def _require_exact_rejection(speculative_config: Any) -> None:
    """Other rejection samplers can accept a draft token whatever the target's logits are, and so a masked one."""
    method = getattr(speculative_config, "rejection_sample_method", None)
    if method in ("synthetic", "fly"):
        raise ValueError(f"ALIASING_MASK_VOCAB is not supported with rejection_sample_method={method!r}")


def _limit(setting: int | str, model_config: Any) -> int:
    if isinstance(setting, int):
        width = model_config.get_vocab_size()
        if setting > width:
            raise ValueError(f"ALIASING_MASK_VOCAB={setting} would mask nothing: this model has only {width} ids")
        return setting
    if model_config.skip_tokenizer_init:
        raise ValueError("ALIASING_MASK_VOCAB=auto needs a tokenizer, but skip_tokenizer_init is set. Give a number.")
    home = "vllm.tokenizers" if locate("vllm.tokenizers") else "vllm.transformers_utils.tokenizer"
    tokenizer = importlib.import_module(home).cached_tokenizer_from_config(model_config)
    return int(max(len(tokenizer), tokenizer.max_token_id + 1))


def _masking(method: Callable[..., Any], limit: int, *, of_class: bool) -> Callable[..., Any]:
    """With ``of_class`` the method is looked up at each call, so that a later patch of the class shows."""
    import torch

    tail = (..., slice(limit, None))
    # Given the number, torch makes such a tensor at each assignment, and on the CPU even for logits on a GPU.
    dtypes = (torch.float32, torch.bfloat16, torch.float16)
    scalars = {dtype: torch.tensor(_MINUS_INFINITY, dtype=dtype, device="cpu") for dtype in dtypes}

    def around(wrapped: Function, /, *args: Any, **kwargs: Any) -> Any:
        logits = (type(args[0]).compute_logits if of_class else wrapped)(*args, **kwargs)
        if type(logits) is torch.Tensor:
            logits[tail] = scalars.get(logits.dtype, _MINUS_INFINITY)
        else:
            _mask_any(logits, tail)
        return logits

    return wrapper_of(method, around)


def _mask_any(logits: Any, tail: tuple[Any, slice]) -> None:
    if isinstance(logits, list | tuple):  # One for each head, as with Medusa.
        for each in logits:
            _mask_any(each, tail)
    elif logits is not None:
        logits[tail] = _MINUS_INFINITY


def _mask_assigned(owner: Any, function: Callable[..., Any]) -> Callable[..., Any]:
    limit = vars(model_hooks.unwrapped(owner)).get(_LIMIT)
    return function if limit is None else _masking(function, limit, of_class=False)
