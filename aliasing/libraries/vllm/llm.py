"""``LLM`` and ``AsyncLLM``: their attributes, and the arguments of their methods."""

import functools
import operator
from collections.abc import Callable
from typing import Any

from aliasing.libraries import declare, since
from aliasing.libraries.vllm import engine_args, llm_calls, tokenizers
from aliasing.plan.change import Arguments, Derived, Refused


def _token_prompts(ids: Any, given: Arguments) -> Arguments:
    if len(ids) == 0:
        raise Refused("it is empty")
    batch = ids if hasattr(ids[0], "__len__") else [ids]
    return {"prompts": [{"prompt_token_ids": row} for row in batch]}


def _fetcher(name: str) -> Callable[[Any], Any]:
    """For an attribute that used to be fetched with ``await engine.get_…()``."""

    async def fetch(engine: Any) -> Any:
        return operator.attrgetter(name)(engine)

    return lambda engine: functools.partial(fetch, engine)


def _getter(name: str) -> Callable[[Any], Any]:
    return lambda engine: lambda: getattr(engine, name)


def _reward(llm: Any) -> Any:
    return functools.partial(llm.encode, pooling_task="encode")


def _beam_search(engine: Any) -> Any:
    return functools.partial(llm_calls.beam_search, engine)


def _guided_options(request: Any, given: Arguments) -> Arguments:
    from aliasing.libraries.vllm.stand_ins.guided import constrain

    return {"sampling_params": Derived(constrain(given.get("sampling_params"), request))}


_TRUNCATE = "tokenization_kwargs.truncate_prompt_tokens"

llm = declare("vllm.entrypoints.llm:LLM", "llm", engine_args.PATH, entries=("", "generate", "encode"))
engine = declare("vllm.v1.engine.async_llm:AsyncLLM", "llm", entries=("generate",))
generate, encode, score = map(llm.method, ("generate", "encode", "score"))

for name in ("generate", "encode"):
    _new, _example = 'prompts=[{"prompt_token_ids": …}]', f"it.{name}(prompt_token_ids=[1, 2])"
    llm.method(name).translate("prompt_token_ids", "0.10.1.1", _new, None, convert=_token_prompts, example=_example)
generate.translate(
    "guided_options_request",
    "0.10.0",
    "SamplingParams.structured_outputs",
    None,
    adapter=_guided_options,
    example="it.generate('a', vllm.SamplingParams(), guided_options_request={'guided_regex': 'a'})",
)
_calls = *map(llm.method, ("embed", "classify")), *map(engine.method, ("generate", "add_request"))
for call in (generate, encode, score, *_calls):
    call.refuse("prompt_adapter_request", "0.9.2", "prompt adapters are gone", None, use="a LoRA adapter")
encode.translate("truncate_prompt_tokens", "0.16.0", _TRUNCATE, None)
llm.method("embed").translate("truncate_prompt_tokens", "0.16.0", _TRUNCATE, None)
score.translate("truncate_prompt_tokens", "0.15.1", _TRUNCATE, None)
engine.method("encode").translate("truncate_prompt_tokens", "0.15.1", _TRUNCATE, None)
for name in ("text_1", "text_2"):
    score.translate(name, "0.9.2", "a positional argument", by_hook=True, example="it.score(text_1='a', text_2='b')")

for cls in (llm, engine):
    cls.method("get_tokenizer").refuse(
        "lora_request",
        "0.10.2",
        "an adapter's own tokenizer is no longer loaded, so only a folder without one is accepted",
        None,
        use="AutoTokenizer.from_pretrained",
        adapter=tokenizers.same_tokenizer,
        example="vllm.lora.request.LoRARequest('a', 1, 'hub/name')",
    )
    reset = cls.method("reset_prefix_cache")
    reset.drop("device", "0.11.0", "the V1 engine has one prefix cache", None)
    reset.note_positions("0.11.0", 0, "the first was device, and is reset_running_requests")
    _why = "the weight transfer engine decides the format"
    cls.method("start_weight_update").refuse("is_checkpoint_format", "0.24.0", _why, True, example="False")

llm.reorder("0.9.0.1", "model tokenizer tokenizer_mode skip_tokenizer_init trust_remote_code")
generate.reorder(
    "0.10.1.1",
    "prompts sampling_params prompt_token_ids use_tqdm lora_request",
    example="it.generate(None, None, [1, 2], False)",
)
encode.reorder("0.10.1.1", "prompts pooling_params prompt_token_ids", example="it.encode(None, None, [1, 2])")
engine.method("generate").reorder("0.11.0", "prompt sampling_params request_id lora_request trace_headers")

llm.note_default("seed", "0.12.0", "the default is 0, and was None from 0.8.0")
encode.note_default("pooling_task", "0.11.0", "it is required; aliasing chooses one by the model, as vLLM did")
llm.method("chat").note_positions("0.31.0", 4, "the fifth was chat_template, and is priority")
engine.note_positions("0.19.1", 4)
engine.method("add_request").note_positions("0.27.1", 5)
engine.method("encode").note_positions("0.15.1", 6)
engine.method("from_engine_args").note_positions("0.7.3", 1)
engine.method("from_vllm_config").note_positions("0.11.0", 4)

member = llm.of("attribute")
member.translate("processor", "0.11.2", "input_processor")
member.translate("reward", "0.23.0", 'encode(…, pooling_task="token_classify")', read=_reward)
member.refuse("set_tokenizer", "0.12.0", "the tokenizer is fixed once built", use="LLM(tokenizer=…)")
member.refuse("preprocess_chat", "0.15.1", "renderers prepare chats", use="LLM.renderer")
member.refuse("io_processor", "0.19.1", "each pooling task has its own", use="LLM.pooling_io_processors")
member.refuse("init_pooling_io_processors", "0.17.1", "they come with the LLM", use="LLM.pooling_io_processors")
member.refuse("get_engine_class", "0.7.3", "there is one engine", use="vllm.LLMEngine")
for name, last in since("deprecate_legacy_api@0.10.1.1 DEPRECATE_LEGACY@0.10.1.1 DEPRECATE_INIT_POSARGS@0.9.0.1"):
    member.refuse(name, last, "its warnings are gone", use="ALIASING_WARN")

member = engine.of("attribute")
member.translate("get_model_config", "0.11.0", "model_config", read=_fetcher("model_config"))
member.translate("get_vllm_config", "0.11.0", "vllm_config", read=_fetcher("vllm_config"))
member.translate("processor", "0.13.0", "input_processor")
member.refuse("get_decoding_config", "0.10.2", "V1 never had it", use="vllm_config.structured_outputs_config")
member.refuse("get_input_preprocessor", "0.11.0", "renderers prepare inputs", use="AsyncLLM.renderer")
member.refuse("get_io_processor", "0.11.0", "the pooling endpoints own the IO processors")
member.refuse("io_processor", "0.19.1", "the pooling endpoints own the IO processors")
member.translate("beam_search", "0.11.0", "the server's BeamSearchOnlineMixin", read=_beam_search)
member.refuse("stat_loggers", "0.9.2", "a manager holds them", use="AsyncLLM.logger_manager")
for name, last in since(
    "client_aborted_requests@0.6.6 request_streams@0.6.6 detokenizer@0.6.6.post1 rid_to_queue@0.6.6.post1"
):
    member.refuse(name, last, "it was internal to an engine that has been rewritten")

engine.method("get_tokenizer").of("awaited").translate("", "0.14.1", "get_tokenizer(), with no await", by_hook=True)
engine.drop("use_cached_outputs", "0.19.1", "the V1 engine never read it", False)
engine.refuse("input_registry", "0.8.2", "input registries are gone", use="mm_registry")
engine.method("from_vllm_config").negate("disable_log_requests", "0.11.2", "enable_log_requests")
_why = "it builds its own configuration"
engine.method("from_engine_args").refuse("engine_config", "0.7.3", _why, None, use="AsyncLLM.from_vllm_config")
for name in ("scheduler_outputs", "model_output"):
    engine.method("do_log_stats").drop(name, "0.10.2", "the V1 engine never read it", None)
engine.method("pause_generation").switch("wait_for_inflight_requests", "0.31.0", mode="wait")

stepped = declare("vllm.v1.engine.llm_engine:LLMEngine", "llm", entries=())
member = stepped.of("attribute")
for name, last in since("cache_config@0.16.0 parallel_config@0.8.2"):
    member.translate(name, last, f"vllm_config.{name}")
for name in ("model_config", "vllm_config"):
    member.translate(f"get_{name}", "0.11.0", name, read=_getter(name))
member.translate("processor", "0.13.0", "input_processor")
member.translate(
    "get_tokenizer_group",
    "0.10.2",
    "get_tokenizer()",
    read=lambda engine: lambda: tokenizers.TokenizerGroup(engine.get_tokenizer()),
)
_new = "_add_completion_requests"
llm.of("attribute").translate("_validate_and_add_requests", "0.16.0", _new)
llm.method("_run_engine").add("output_type", "0.16.0", "any is taken", convert=lambda *_: {"output_type": object})

callback = declare("vllm.engine.async_llm_engine:_log_task_completion")
callback.stand_in("0.10.2", "a placeholder can be saved and replaced, but not called", "v0")
dead = declare("vllm.engine.async_llm_engine:AsyncEngineDeadError")
dead.stand_in("0.10.2", "it is EngineDeadError, which the V1 engine raises", "v0")
