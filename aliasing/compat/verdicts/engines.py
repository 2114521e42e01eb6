"""What ``LLM``, ``AsyncLLM`` and ``WorkerWrapperBase`` have lost: attributes, and the keywords of their methods."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any

from aliasing.patching.verdict import Derived, Refused, Rows, Verdict

_Arguments = Mapping[str, Any]


def _token_prompts(ids: Any, given: _Arguments) -> _Arguments:
    if len(ids) == 0:
        raise Refused("it is empty")
    batch = ids if hasattr(ids[0], "__len__") else [ids]
    return {"prompts": [{"prompt_token_ids": row} for row in batch]}


def _guided_request(request: Any, given: _Arguments) -> _Arguments:
    from aliasing.compat.guided import constrain

    return {"sampling_params": Derived(constrain(given.get("sampling_params"), request))}


def _same_tokenizer(request: Any, given: _Arguments) -> _Arguments:
    import os

    path = request.lora_path
    if not os.path.isdir(path) or any(name.startswith("tokenizer") for name in os.listdir(path)):
        raise Refused(f"{path} may hold a tokenizer of its own")
    return {}


def _method(get: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """An attribute that used to be fetched with ``await engine.get_…()``."""

    async def fetch(engine: Any) -> Any:
        return get(engine)

    return lambda engine: functools.partial(fetch, engine)


def _reward(llm: Any) -> Any:
    return functools.partial(llm.encode, pooling_task="token_classify")


_PROMPT_ADAPTERS = "prompt adapters are gone"
_INTERNAL = "it was internal to an engine that has been rewritten"
_TRUNCATE = "tokenization_kwargs.truncate_prompt_tokens"

_llm = Rows("LLM", "attribute")
_async = Rows("AsyncLLM", "attribute")
_wrapper = Rows("WorkerWrapperBase", "attribute")


def _positions(owner: str, last: str, stable: int, *order: str) -> Verdict:
    reason = f"those after the first {stable} ({', '.join(order)}) are keywords now"
    return Verdict(owner, "position", "", "translate", last, reason=reason, stable=stable, order=order)


ROWS = (
    *(
        Rows(f"LLM.{method}").translate(
            "prompt_token_ids", "0.10.1.1", 'prompts=[{"prompt_token_ids": …}]', None, convert=_token_prompts
        )
        for method in ("generate", "encode")
    ),
    Rows("LLM.generate").translate(
        "guided_options_request", "0.10.0", "SamplingParams.structured_outputs", None, convert=_guided_request
    ),
    *(
        Rows(owner).refuse("prompt_adapter_request", "0.9.2", _PROMPT_ADAPTERS, None, use="a LoRA adapter")
        for owner in (
            *(f"LLM.{method}" for method in ("generate", "encode", "embed", "classify", "score")),
            "AsyncLLM.generate",
            "AsyncLLM.add_request",
        )
    ),
    Rows("LLM.encode").translate("truncate_prompt_tokens", "0.16.0", _TRUNCATE, None),
    Rows("LLM.embed").translate("truncate_prompt_tokens", "0.16.0", _TRUNCATE, None),
    Rows("LLM.score").translate("truncate_prompt_tokens", "0.15.1", _TRUNCATE, None),
    Rows("AsyncLLM.encode").translate("truncate_prompt_tokens", "0.15.1", _TRUNCATE, None),
    *(
        Rows("LLM.score").refuse(name, "0.9.2", "the texts have no keywords", use="positional arguments")
        for name in ("text_1", "text_2")
    ),
    *(
        row
        for owner in ("LLM", "AsyncLLM")
        for row in (
            Rows(f"{owner}.get_tokenizer").refuse(
                "lora_request",
                "0.10.2",
                "an adapter's own tokenizer is no longer loaded, so only a folder without one is accepted",
                None,
                use="AutoTokenizer.from_pretrained",
                convert=_same_tokenizer,
            ),
            Rows(f"{owner}.reset_prefix_cache").drop("device", "0.11.0", "the V1 engine has one prefix cache", None),
            Rows(f"{owner}.start_weight_update").refuse(
                "is_checkpoint_format", "0.24.0", "the weight transfer engine decides the format", True
            ),
        )
    ),
    _positions("LLM", "0.9.0.1", 1, "tokenizer", "tokenizer_mode", "skip_tokenizer_init", "trust_remote_code"),
    _positions("LLM.generate", "0.10.1.1", 2, "prompt_token_ids", "use_tqdm", "lora_request"),
    _positions("LLM.encode", "0.10.1.1", 2, "prompt_token_ids"),
    _positions("AsyncLLM.generate", "0.11.0", 3, "lora_request", "trace_headers"),
    _llm.translate("processor", "0.11.2", "input_processor"),
    _llm.translate("reward", "0.23.0", 'encode(…, pooling_task="token_classify")', read=_reward),
    _llm.refuse("set_tokenizer", "0.12.0", "the tokenizer is fixed once built", use="LLM(tokenizer=…)"),
    _llm.refuse("preprocess_chat", "0.15.1", "renderers prepare chats", use="LLM.renderer"),
    _llm.refuse("io_processor", "0.19.1", "each pooling task has its own", use="LLM.pooling_io_processors"),
    _llm.refuse("init_pooling_io_processors", "0.17.1", "they are built with the LLM", use="LLM.pooling_io_processors"),
    _llm.refuse("get_engine_class", "0.7.3", "there is one engine", use="vllm.LLMEngine"),
    _llm.refuse("deprecate_legacy_api", "0.10.1.1", "its warnings are gone", use="ALIASING_WARN"),
    _llm.refuse("DEPRECATE_LEGACY", "0.10.1.1", "its warnings are gone", use="ALIASING_WARN"),
    _llm.refuse("DEPRECATE_INIT_POSARGS", "0.9.0.1", "its warnings are gone", use="ALIASING_WARN"),
    _async.translate("get_model_config", "0.11.0", "model_config", read=_method(lambda engine: engine.model_config)),
    _async.translate("get_vllm_config", "0.11.0", "vllm_config", read=_method(lambda engine: engine.vllm_config)),
    Rows("AsyncLLM", "awaited").translate("get_tokenizer", "0.14.1", "get_tokenizer(), with no await"),
    _async.translate("processor", "0.13.0", "input_processor"),
    _async.refuse(
        "get_decoding_config", "0.10.2", "the V1 engine never had it", use="vllm_config.structured_outputs_config"
    ),
    _async.refuse("get_input_preprocessor", "0.11.0", "renderers prepare inputs", use="AsyncLLM.renderer"),
    _async.refuse("get_io_processor", "0.11.0", "the pooling endpoints own the IO processors"),
    _async.refuse("io_processor", "0.19.1", "the pooling endpoints own the IO processors"),
    _async.refuse("beam_search", "0.11.0", "it moved to the server", use="LLM.beam_search or use_beam_search"),
    _async.refuse("stat_loggers", "0.9.2", "a manager holds them", use="AsyncLLM.logger_manager"),
    _async.refuse("client_aborted_requests", "0.6.6", _INTERNAL),
    _async.refuse("request_streams", "0.6.6", _INTERNAL),
    _async.refuse("detokenizer", "0.6.6.post1", _INTERNAL),
    _async.refuse("rid_to_queue", "0.6.6.post1", _INTERNAL),
    Rows("AsyncLLM").drop("use_cached_outputs", "0.19.1", "the V1 engine never read it", False),
    Rows("AsyncLLM").refuse("input_registry", "0.8.2", "input registries are gone", use="mm_registry"),
    Rows("AsyncLLM.from_vllm_config").translate(
        "disable_log_requests",
        "0.11.2",
        "enable_log_requests",
        reason="its negation",
        convert=lambda value, given: {"enable_log_requests": not value},
    ),
    Rows("AsyncLLM.from_engine_args").refuse(
        "engine_config", "0.7.3", "it builds its own configuration", None, use="AsyncLLM.from_vllm_config"
    ),
    Rows("AsyncLLM.do_log_stats").drop("scheduler_outputs", "0.10.2", "the V1 engine never read it", None),
    Rows("AsyncLLM.do_log_stats").drop("model_output", "0.10.2", "the V1 engine never read it", None),
    Rows("AsyncLLM.pause_generation").translate(
        "wait_for_inflight_requests",
        "0.31.0",
        'mode="wait"',
        None,
        False,
        convert=lambda value, given: {"mode": "wait"},
    ),
    # compat/worker.py applies these four itself.
    Verdict("WorkerWrapperBase", "position", "", "translate", "0.13.0", reason="vllm_config no longer comes first"),
    Rows("WorkerWrapperBase").drop("vllm_config", "0.13.0", "init_worker supplies the configuration"),
    _wrapper.translate("execute_method", "0.17.1", "run_method(wrapper, …)"),
    _wrapper.translate("adjust_rank", "0.17.1", "an assignment to rpc_rank"),
    *(
        Rows("WorkerWrapperBase").refuse(
            name, "0.6.4.post1", "the configuration names the worker", None, use="ParallelConfig.worker_cls"
        )
        for name in ("worker_module_name", "worker_class_name", "worker_class_fn")
    ),
    Rows("WorkerWrapperBase").drop("trust_remote_code", "0.6.4.post1", "the configuration supplies it", False),
    Rows("WorkerWrapperBase.update_environment_variables").refuse(
        "envs", "0.6.6.post1", "it takes one mapping for each rank", use="envs_list"
    ),
)
