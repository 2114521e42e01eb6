"""Finds each ``compute_logits``, and wraps it so that it takes both forms of call. Its signature is read once.

until 0.10.2   (hidden_states, [lm_head,] sampling_metadata[, spec_step_idx])
now            (hidden_states[, lm_head][, spec_step_idx])
"""

from __future__ import annotations

import inspect
from inspect import Parameter
from types import FunctionType, MethodType
from typing import Any

import torch

from aliasing.libraries.vllm.parts import bypass, model_hooks
from aliasing.libraries.vllm.parts.model_hooks import METHOD
from aliasing.libraries.vllm.stand_ins import sampling_metadata
from aliasing.libraries.vllm.stand_ins.sampling_metadata import PARAMETER
from aliasing.patching.edits import Edits, Found
from aliasing.patching.wrappers import Function, wrapper_of
from aliasing.plan.releases import VLLM
from aliasing.runtime import notices
from aliasing.runtime.packages import OWN, PACKAGES

_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
_MARK = "_aliasing_logits"
_LEGACY = "a legacy compute_logits"
_REAL_PARAMETERS = ("spec_step_idx", "lm_head")


def is_adapted(function: Function) -> bool:
    # The mark is the wrapper itself, since functools.wraps copies it to a user's own wrapper.
    function = getattr(function, "__func__", function)
    return getattr(function, _MARK, None) is function


def _marked(function: Function, around: Function) -> Function:
    wrapper = wrapper_of(function, around)
    setattr(wrapper, _MARK, wrapper)
    return wrapper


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
    return PACKAGES.of(getattr(function, "__globals__", {"__name__": "builtins"})) is OWN[VLLM]


def take_current_calls(function: Function, metadata: Parameter) -> Function:
    """For a legacy definition: pass None for metadata that the caller leaves out, as the V1 engine always did."""
    if isinstance(function, MethodType):
        return MethodType(take_current_calls(function.__func__, metadata), function.__self__)
    name = metadata.name
    positional = [parameter.name for parameter in _parameters(function) if parameter.kind in _POSITIONAL]
    index = positional.index(name) if name in positional else None
    has_later = index is not None and index + 1 < len(positional)

    def around(wrapped: Function, /, *args: Any, **kwargs: Any) -> Any:
        if name in kwargs:
            pass
        elif index is None or len(args) < index:
            kwargs[name] = None
        elif len(args) == index or (has_later and _is_real(args[index])):
            args = (*args[:index], None, *args[index:])
        return wrapped(*args, **kwargs)

    if not is_vllms(function):
        where = getattr(function, "__qualname__", "compute_logits")
        notices.legacy_use(f"{where}({name})", message=f"{where} takes {name}, which vLLM no longer passes")
    return _marked(function, around)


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

    def around(wrapped: Function, /, *args: Any, **kwargs: Any) -> Any:
        if PARAMETER in kwargs and sampling_metadata.may_be_given():
            sampling_metadata.discard(kwargs.pop(PARAMETER), "compute_logits")
        elif len(args) > index and slot_is_ours and not _is_real(args[index]) and sampling_metadata.may_be_given():
            sampling_metadata.discard(args[index], "compute_logits")
            args = args[:index] + args[index + 1 :]
        return wrapped(*args, **kwargs)

    return _marked(method, around)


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


def adapt_model_classes(edits: Edits) -> None:
    """vLLM's own models and wrappers, as they are imported."""

    def visit(cls: type) -> None:
        if METHOD in vars(cls):
            _adapt_class(cls, edits)
        elif model_hooks.is_wrapper(cls):
            model_hooks.on_assignment(cls, edits, _adapt_assigned)

    model_hooks.on_vllm_classes(edits, visit)


def adapt_new_models(builder: Found, edits: Edits) -> None:
    """Everyone else's models, as they are built."""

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
    if isinstance(method, FunctionType) and not is_adapted(method):
        if metadata := metadata_parameter(method, unbound=True):
            edits.set(cls, METHOD, take_current_calls(method, metadata))
        else:
            edits.set(cls, METHOD, take_legacy_calls(method))


def _defines_legacy(cls: type) -> bool:
    method = vars(cls).get(METHOD)
    if not isinstance(method, FunctionType) or is_vllms(method):
        return False
    return metadata_parameter(method, unbound=True) is not None


def _adapt_assigned(owner: Any, function: Function) -> Function:
    if is_adapted(function):
        return function
    metadata = metadata_parameter(function, unbound=False)
    if metadata is None:
        return function
    bypass.forbid(model_hooks.unwrapped(owner), _LEGACY)
    return take_current_calls(function, metadata)
