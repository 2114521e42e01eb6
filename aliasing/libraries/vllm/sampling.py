"""``SamplingParams`` and guided decoding."""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

from aliasing.catalog.periods import Place
from aliasing.libraries import ON_DEMAND, declare, fix
from aliasing.patching.edits import Edits, Found
from aliasing.patching.fixes import CALLERS, REQUESTS, always
from aliasing.patching.wrappers import Function
from aliasing.plan.change import Arguments, Forms
from aliasing.runtime import callers

#: The keys under which lost fields, and the release of its author, travel with a request.
BEST_OF, KEEP, PROCESSORS, RELEASE, TRUNCATE = (
    f"_aliasing_{name}" for name in ("best_of", "keep", "logits_processors", "release", "truncate_prompt_tokens")
)


class Carried(NamedTuple):
    """A value of ours among a request's extra arguments. A client can fill those, but JSON cannot make one of these."""

    value: Any


def carried(params: Any, key: str) -> Any:
    """What aliasing has put in SamplingParams or PoolingParams under this key, or None. Only bytes cross processes."""
    found = (getattr(params, "extra_args", None) or getattr(params, "extra_kwargs", None) or {}).get(key)
    if isinstance(found, Carried):
        return found.value
    return found if isinstance(found, bytes) else None


class Processors(list[Any]):
    """A request's logits processors. One that keeps state is cloned with the request."""

    def __deepcopy__(self, memo: dict[int, Any]) -> "Processors":
        return Processors(each.clone() if hasattr(each, "clone") else each for each in self)


def with_extra(params: Any, key: str, value: Carried | bytes) -> Any:
    """A copy of SamplingParams that carries one more value."""
    params = copy.copy(params)
    params.extra_args = {**(params.extra_args or {}), key: value}
    return params


def _processors(given: Sequence[Any], arguments: Arguments) -> Arguments:
    return {f"extra_args.{PROCESSORS}": Carried(Processors(given))}


def carry(call: Forms, name: str, last: str, new: str, holder: str = "extra_args", **details: Any) -> None:
    key = f"_aliasing_{name}"
    details = {"convert": lambda value, given: {f"{holder}.{key}": Carried(value)}, **details}
    call.translate(name, last, new, None, read=lambda params: carried(params, key), **details)


def carry_truncation(call: Forms, holder: str = "extra_args") -> None:
    carry(call, "truncate_prompt_tokens", "0.16.0", "the call's tokenization_kwargs", holder)


params = declare("vllm.sampling_params:SamplingParams", "request_params", entries=("", "from_optional"))
for call in (params, params.method("from_optional")):
    _example = "vllm.sampling_params.StructuredOutputsParams(regex='a')"
    call.translate("guided_decoding", "0.11.2", "structured_outputs", None, example=_example)
    _new = "a larger n with logprobs=0, and a choice by cumulative_logprob"
    carry(call, "best_of", "0.11.2", _new, example="2", written=lambda most, given: {} if most == 1 else None)
    _new = "a processor of the engine, in LLM(logits_processors=[…])"
    carry(call, "logits_processors", "0.16.0", _new, adapter=_processors, example="[max]")
    carry_truncation(call)
    call.note_default("watermarking", "0.31.0", "the default is None, and was True", True)
params.drop("_real_n", "0.11.2", "it was vLLM's own record of n", None)
params.note_positions("0.34.0", 1)
params.method("from_optional").note_positions("0.30.0", 1)
params.method("update_from_generation_config").translate("model_eos_token_id", "0.16.0", "eos_token_id")

guided = declare("vllm.sampling_params:GuidedDecodingParams")
_new = "vllm.sampling_params:StructuredOutputsParams"
guided.stand_in("0.11.2", "a stand-in builds one", "guided", _new)
guided.drop("backend", "0.10.2", "the engine chooses the backend", None, "auto")
guided.drop("backend_was_auto", "0.10.2", "the engine chooses the backend", False)
guided.drop("disable_fallback", "0.11.2", "the engine chooses the backend", False)
_example = "StructuredOutputsParams(regex='a', disable_fallback=False)"
declare(_new, ON_DEMAND).drop("disable_fallback", "0.17.1", "the engine chooses the backend", False, example=_example)


@fix(
    "prompt-logprobs-assigned",
    params.path,
    last="0.11.0",
    audience=CALLERS,
    patch="request_params",
    example="params.prompt_logprobs = 1",
    early=True,
    setup=True,
)
def follow_assignment(found: Found, edits: Edits) -> None:
    """They could be asked for after the request was built.

    The constructor now decides whether a request may read the prefix cache, which holds no log-probabilities.
    """
    slot = found.value.prompt_logprobs

    def assign(own: Any, value: Any) -> None:
        if value is not None and slot.__get__(own) is None and follow_assignment.is_asked_for():
            own.skip_reading_prefix_cache = True
        slot.__set__(own, value)

    edits.set(found.value, "prompt_logprobs", property(slot.__get__, assign))


@fix(
    "old-pickles",
    f"{params.path}.__init__",
    "vllm.lora.request:LoRARequest.__init__",
    last="0.34.0",
    audience=REQUESTS,
    patch="request_params",
    example="pickle.load(file_of_old_requests)",
    early=True,
    needs=always,
)
def read_old_pickle(wrapped: Function, cls: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A Struct is pickled as its class and its fields in order, and that order has changed."""
    if (
        len(args) <= 5
        or kwargs
        or len(args) == len(cls.__struct_fields__)
        or not read_old_pickle.is_for(callers.direct())
    ):
        return wrapped(cls, *args, **kwargs)
    from aliasing.libraries.vllm.parts.pickles import fields_by_name

    own = next(base for base in cls.__mro__ if base.__module__.startswith("vllm."))
    fields = fields_by_name(Place(own.__module__, own.__name__), args)
    return wrapped(cls, *args) if fields is None else cls(**fields)
