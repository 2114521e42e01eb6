"""``SamplingParams``, guided decoding, and the server's requests."""

from typing import Any, NamedTuple

from aliasing.changes import declare
from aliasing.plan.change import Forms

#: The keys under which lost fields travel with a request.
BEST_OF, KEEP, PROCESSORS, TRUNCATE = (
    f"_aliasing_{name}" for name in ("best_of", "keep", "logits_processors", "truncate_prompt_tokens")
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


def carry(call: Forms, name: str, last: str, new: str, holder: str = "extra_args", **details: Any) -> None:
    key = f"_aliasing_{name}"
    details = {"convert": lambda value, given: {f"{holder}.{key}": Carried(value)}, **details}
    call.translate(name, last, new, None, read=lambda params: carried(params, key), **details)


def carry_truncation(call: Forms, holder: str = "extra_args") -> None:
    carry(call, "truncate_prompt_tokens", "0.16.0", "the call's tokenization_kwargs", holder)


_HOOKS = {
    "": "requests.sampling:adapt_params",
    "vllm:SamplingParams": "requests.pickles:adapt",
    "vllm.v1.engine.processor:Processor": "requests.sampling:admit",
    "vllm.v1.engine.parallel_sampling:ParentRequest": "requests.sampling:keep_the_best",
    "vllm.v1.core.sched.utils:check_stop": "requests.sampling:count_length_first",
    "vllm.entrypoints.llm:LLM": "requests.submitting:adapt_llm",
    "vllm.v1.engine.llm_engine:LLMEngine": "requests.submitting:adapt_engine",
    "vllm.v1.engine.async_llm:AsyncLLM": "requests.submitting:adapt_engine",
    "vllm.worker.worker_base:WorkerBase": "logits.per_request:add_method",
}
params = declare("vllm.sampling_params:SamplingParams", "request_params", _HOOKS)
for call in (params, params.method("from_optional")):
    _example = "vllm.sampling_params.StructuredOutputsParams(regex='a')"
    call.translate("guided_decoding", "0.11.2", "structured_outputs", None, example=_example)
    _new = "a larger n with logprobs=0, and a choice by cumulative_logprob"
    carry(call, "best_of", "0.11.2", _new, example="2", written=lambda most, given: {} if most == 1 else None)
    _new = "a processor of the engine, in LLM(logits_processors=[…])"
    carry(call, "logits_processors", "0.16.0", _new, adapter="requests.sampling:processors", example="[max]")
    carry_truncation(call)
    call.note_default("watermarking", "0.31.0", "the default is None, and was True", True)
LENGTH_FIRST = params.behaviour("a stop token at the limit", "0.11.0", 'the finish_reason is "length", not "stop"')
params.drop("_real_n", "0.11.2", "it was vLLM's own record of n", None)
params.note_positions("0.34.0", 1)
params.method("from_optional").note_positions("0.30.0", 1)
params.method("update_from_generation_config").translate("model_eos_token_id", "0.16.0", "eos_token_id")

guided = declare("vllm.sampling_params:GuidedDecodingParams")
_new = "vllm.sampling_params:StructuredOutputsParams"
guided.stand_in("0.11.2", "a stand-in builds one", "requests.guided:GuidedDecodingParams", _new)
guided.drop("backend", "0.10.2", "the engine chooses the backend", None, "auto")
guided.drop("backend_was_auto", "0.10.2", "the engine chooses the backend", False)
guided.drop("disable_fallback", "0.11.2", "the engine chooses the backend", False)
