"""``LogitsProcessor.forward`` lost its third parameter in vLLM 0.11.

    until 0.10.2   (lm_head, hidden_states, sampling_metadata, embedding_bias, prune_hidden_states)
    now            (lm_head, hidden_states, embedding_bias, skip_gather)

Unadapted, ``(head, hidden, None, bias)`` runs and loses the bias. A tensor in third place is a current-style bias.
"""

from __future__ import annotations

import inspect
from types import FunctionType
from typing import Any

import torch

from aliasing.adapters.logits import sampling_metadata
from aliasing.adapters.logits.sampling_metadata import PARAMETER
from aliasing.patching.edits import Edits, Found, NotNeeded, UnknownShape
from aliasing.patching.wrappers import Function, wraps


def require_removal(processor: Any) -> None:
    """Raise NotNeeded on a vLLM that still passes the metadata around."""
    if PARAMETER in inspect.signature(processor.forward).parameters:
        raise NotNeeded(f"this vLLM still takes {PARAMETER}")


def adapt(found: Found, edits: Edits) -> None:
    require_removal(base := found.value)
    parameters = list(inspect.signature(base.forward).parameters)
    if parameters[:4] != ["self", "lm_head", "hidden_states", "embedding_bias"]:
        reason = f"LogitsProcessor.forward takes ({', '.join(parameters[1:])})"
        edits.set(base, "forward", _refuse_legacy_calls(base.forward, reason))
        raise UnknownShape(reason)

    def adapt_class(cls: type) -> None:
        forward = vars(cls).get("forward")
        if isinstance(forward, FunctionType):
            own = list(inspect.signature(forward).parameters.values())
            if len(own) > 3 and sampling_metadata.is_parameter(own[3]):
                edits.set(cls, "forward", _take_current_calls(forward, own[3].name))
            elif len(own) > 3 and own[3].name == "embedding_bias":
                edits.set(cls, "forward", _take_legacy_calls(forward))
        for subclass in cls.__subclasses__():
            adapt_class(subclass)

    own_hook = vars(base).get("__init_subclass__")

    def init_subclass(cls: type, /, **kwargs: Any) -> None:
        (own_hook.__get__(None, cls) if own_hook else super(base, cls).__init_subclass__)(**kwargs)
        adapt_class(cls)

    adapt_class(base)
    edits.set(base, "__init_subclass__", classmethod(init_subclass))


def _refuse_legacy_calls(forward: Function, reason: str) -> Function:
    @wraps(forward)
    def wrapper(self: Any, *args: Any, **kwargs: Any) -> Any:
        if len(args) > 3 and args[2] is None and isinstance(args[3], torch.Tensor):
            raise TypeError(f"aliasing cannot adapt this call with {PARAMETER}: {reason}")
        return forward(self, *args, **kwargs)

    return wrapper


def _is_legacy(rest: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """``rest`` holds the arguments from third place on."""
    if PARAMETER in kwargs or "prune_hidden_states" in kwargs:
        return True
    if not rest or isinstance(rest[0], torch.Tensor):
        return False
    return rest[0] is not None or "embedding_bias" in kwargs or (len(rest) > 1 and not isinstance(rest[1], bool))


def _take_legacy_calls(forward: Function) -> Function:
    @wraps(forward)
    def wrapper(self: Any, *args: Any, **kwargs: Any) -> Any:
        if (len(args) > 2 or kwargs) and _is_legacy(args[2:], kwargs):
            metadata = args[2] if len(args) > 2 else kwargs.pop(PARAMETER, None)
            prune = args[4] if len(args) > 4 else kwargs.pop("prune_hidden_states", True)
            sampling_metadata.discard(metadata if prune else None, "LogitsProcessor.forward")
            args = args[:2] + args[3:4]
        return forward(self, *args, **kwargs)

    return wrapper


def _take_current_calls(forward: Function, name: str) -> Function:
    """For a legacy subclass, which vLLM's own models now call with the bias in third place."""

    @wraps(forward)
    def wrapper(self: Any, *args: Any, **kwargs: Any) -> Any:
        if len(args) > 2 and isinstance(args[2], torch.Tensor):
            if len(args) > 3:
                kwargs["skip_gather"] = args[3]
            args = (*args[:2], None, args[2])
        elif len(args) <= 2:
            kwargs.setdefault(name, None)
        return forward(self, *args, **kwargs)

    return wrapper
