"""``LogitsProcessor.forward`` lost its third parameter in vLLM 0.11.

    until 0.10.2   (lm_head, hidden_states, sampling_metadata, embedding_bias, prune_hidden_states)
    now            (lm_head, hidden_states, embedding_bias, skip_gather)

Unadapted, ``(head, hidden, None, bias)`` runs and loses the bias. A tensor in third place is a current-style bias.
"""

from __future__ import annotations

import functools
import inspect
from types import FunctionType
from typing import Any

import torch

from aliasing.libraries.vllm.stand_ins import sampling_metadata
from aliasing.libraries.vllm.stand_ins.sampling_metadata import PARAMETER
from aliasing.patching.edits import Edits, UnknownShape
from aliasing.patching.wrappers import Function, on_subclass, wrap


def adapt(base: Any, edits: Edits) -> None:
    parameters = list(inspect.signature(base.forward).parameters)
    if parameters[:4] != ["self", "lm_head", "hidden_states", "embedding_bias"]:
        reason = f"LogitsProcessor.forward takes ({', '.join(parameters[1:])})"
        wrap(base, "forward", functools.partial(_refuse_legacy_calls, reason), edits)
        raise UnknownShape(reason)

    def adapt_class(cls: type) -> None:
        forward = vars(cls).get("forward")
        own = list(inspect.signature(forward).parameters.values()) if isinstance(forward, FunctionType) else []
        if len(own) > 3 and sampling_metadata.is_parameter(own[3]):
            wrap(cls, "forward", functools.partial(_take_current_calls, own[3].name), edits)
        elif len(own) > 3 and own[3].name == "embedding_bias":
            wrap(cls, "forward", _take_legacy_calls, edits)

    adapt_class(base)
    on_subclass(base, adapt_class, edits)


def _refuse_legacy_calls(reason: str, wrapped: Function, layer: Any, /, *args: Any, **kwargs: Any) -> Any:
    if len(args) > 3 and args[2] is None and isinstance(args[3], torch.Tensor) and sampling_metadata.may_be_given():
        raise TypeError(f"aliasing cannot adapt this call with {PARAMETER}: {reason}")
    return wrapped(layer, *args, **kwargs)


def _is_legacy(rest: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """``rest`` holds the arguments from third place on."""
    if PARAMETER in kwargs or "prune_hidden_states" in kwargs:
        return True
    if not rest or isinstance(rest[0], torch.Tensor):
        return False
    return rest[0] is not None or "embedding_bias" in kwargs or (len(rest) > 1 and not isinstance(rest[1], bool))


def _take_legacy_calls(wrapped: Function, layer: Any, /, *args: Any, **kwargs: Any) -> Any:
    if (len(args) > 2 or kwargs) and _is_legacy(args[2:], kwargs) and sampling_metadata.may_be_given():
        metadata = args[2] if len(args) > 2 else kwargs.pop(PARAMETER, None)
        prune = args[4] if len(args) > 4 else kwargs.pop("prune_hidden_states", True)
        sampling_metadata.discard(metadata if prune else None, "LogitsProcessor.forward")
        args = args[:2] + args[3:4]
    return wrapped(layer, *args, **kwargs)


def _take_current_calls(name: str, wrapped: Function, layer: Any, /, *args: Any, **kwargs: Any) -> Any:
    """For a legacy subclass, which vLLM's own models now call with the bias in third place."""
    if len(args) > 2 and isinstance(args[2], torch.Tensor):
        if len(args) > 3:
            kwargs["skip_gather"] = args[3]
        args = (*args[:2], None, args[2])
    elif len(args) <= 2:
        kwargs.setdefault(name, None)
    return wrapped(layer, *args, **kwargs)
