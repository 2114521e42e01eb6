"""Wraps one ``compute_logits`` so that it takes both forms of call. Its signature is read once, here.

until 0.10.2   (hidden_states, [lm_head,] sampling_metadata[, spec_step_idx])
now            (hidden_states[, lm_head][, spec_step_idx])
"""

from __future__ import annotations

import inspect
from inspect import Parameter
from types import MethodType
from typing import Any

import torch

from aliasing.adapters.logits import sampling_metadata
from aliasing.adapters.logits.sampling_metadata import PARAMETER
from aliasing.imports.locate import is_part_of
from aliasing.patching.wrappers import Function, wraps
from aliasing.runtime import notices

_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
_REAL_PARAMETERS = ("spec_step_idx", "lm_head")


def is_adapted(function: Function) -> bool:
    # By its code, since functools.wraps would copy a mark to a user's own wrapper.
    return getattr(getattr(function, "__code__", None), "co_filename", None) == is_adapted.__code__.co_filename


def metadata_parameter(function: Function, *, unbound: bool) -> Parameter | None:
    """The parameter in which a legacy definition takes the metadata. None for a current definition."""
    extra = [parameter for parameter in _parameters(function) if parameter.kind not in _VARIADIC][1 + unbound :]
    named = next(filter(sampling_metadata.is_parameter, extra), None)
    if named or not extra or is_vllms(function):
        return named
    # Under any other name, a second argument that the engine would not pass can only be the metadata.
    second = extra[0]
    is_required = second.kind in _POSITIONAL and second.default is Parameter.empty
    return second if is_required and second.name not in _REAL_PARAMETERS else None


def is_vllms(function: Function) -> bool:
    while is_adapted(function):
        function = function.__wrapped__  # type: ignore[attr-defined]
    return is_part_of("vllm", getattr(function, "__globals__", {}))


def take_current_calls(function: Function, metadata: Parameter) -> Function:
    """For a legacy definition: pass None for metadata that the caller leaves out, as the V1 engine always did."""
    if isinstance(function, MethodType):
        return MethodType(take_current_calls(function.__func__, metadata), function.__self__)
    name = metadata.name
    positional = [parameter.name for parameter in _parameters(function) if parameter.kind in _POSITIONAL]
    index = positional.index(name) if name in positional else None
    has_later = index is not None and index + 1 < len(positional)

    @wraps(function)
    def compute_logits(*args: Any, **kwargs: Any) -> Any:
        if name in kwargs:
            pass
        elif index is None or len(args) < index:
            kwargs[name] = None
        elif len(args) == index or (has_later and _is_real(args[index])):
            args = (*args[:index], None, *args[index:])
        return function(*args, **kwargs)

    if not is_vllms(function):
        where = getattr(function, "__qualname__", "compute_logits")
        notices.legacy_use(f"{where}({name})", message=f"{where} takes {name}, which vLLM no longer passes")
    return compute_logits


def take_legacy_calls(method: Function) -> Function:
    """For a current method: drop the metadata that a legacy caller passes."""
    parameters = _parameters(method)
    if any(parameter.kind is Parameter.VAR_POSITIONAL for parameter in parameters):
        return method  # It passes its arguments on, to a method that is adapted.
    extra = [parameter for parameter in parameters if parameter.kind in _POSITIONAL][2:]
    # The metadata came after the required arguments, where only spec_step_idx has ever taken its place.
    required = sum(parameter.default is Parameter.empty for parameter in extra)
    index = 2 + required
    has_slot = required < len(extra)
    slot_is_ours = not has_slot or extra[required].name == "spec_step_idx"

    @wraps(method)
    def compute_logits(*args: Any, **kwargs: Any) -> Any:
        if kwargs and PARAMETER in kwargs:
            sampling_metadata.discard(kwargs.pop(PARAMETER), "compute_logits")
        elif len(args) > index and slot_is_ours and not _is_real(args[index]):
            sampling_metadata.discard(args[index], "compute_logits")
            args = args[:index] + args[index + 1 :]
        return method(*args, **kwargs) if kwargs else method(*args)

    return compute_logits


def _is_real(argument: object) -> bool:
    """Whether it is a step index or a layer, and so not the metadata."""
    return hasattr(type(argument), "__index__") or isinstance(argument, torch.nn.Module)


def _parameters(function: Function) -> list[Parameter]:
    """The function's own parameters; those of what it wraps only if it passes everything on, as a decorator does."""
    try:
        own = list(inspect.signature(function, follow_wrapped=False).parameters.values())
    except ValueError:  # A builtin with no signature.
        return [Parameter("args", Parameter.VAR_POSITIONAL)]
    inner = getattr(function, "__wrapped__", None)
    if inner is None or not any(parameter.kind is Parameter.VAR_POSITIONAL for parameter in own):
        return own
    return _parameters(MethodType(inner, function.__self__) if isinstance(function, MethodType) else inner)
