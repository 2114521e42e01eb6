"""``SamplingParams``, guided decoding, and the server's requests."""

from aliasing.changes import declare
from aliasing.plan.change import Arguments, Forms, Refused


def _best_of(best_of: int, given: Arguments) -> Arguments:
    if best_of > (n := given.get("n") or 1):
        raise Refused(f"best_of={best_of} is above n={n}")
    return {}


def refuse_truncation(call: Forms) -> None:
    use = 'tokenization_kwargs={"truncate_prompt_tokens": …}'
    call.refuse("truncate_prompt_tokens", "0.16.0", "truncation is now an option of the call", None, use=use)


params = declare("vllm.sampling_params:SamplingParams", "request_params")
for call in (params, params.method("from_optional")):
    _example = "vllm.sampling_params.StructuredOutputsParams(regex='a')"
    call.translate("guided_decoding", "0.11.2", "structured_outputs", None, example=_example)
    call.refuse(
        "best_of",
        "0.11.2",
        "vLLM no longer picks the best of more sequences than it returns, so only best_of up to n is accepted",
        None,
        use="n=best_of with logprobs=0, and choose by cumulative_logprob",
        convert=_best_of,
        example="2",
    )
    _use = "LLM(logits_processors=[…]) with SamplingParams.extra_args"
    call.refuse("logits_processors", "0.16.0", "a request can no longer bring its own", None, [], use=_use)
    refuse_truncation(call)
    call.note_default("watermarking", "0.31.0", "the default is None, and was True", True)
params.drop("_real_n", "0.11.2", "it was vLLM's own record of n", None)
params.note_positions("0.34.0", 1)
params.method("from_optional").note_positions("0.30.0", 1)
params.method("update_from_generation_config").translate("model_eos_token_id", "0.16.0", "eos_token_id")

guided = declare("vllm.sampling_params:GuidedDecodingParams")
guided.stand_in("0.11.2", "a stand-in builds StructuredOutputsParams", "requests.guided:GuidedDecodingParams")
guided.drop("backend", "0.10.2", "the engine chooses the backend", None, "auto")
guided.drop("backend_was_auto", "0.10.2", "the engine chooses the backend", False)
guided.drop("disable_fallback", "0.11.2", "the engine chooses the backend", False)
