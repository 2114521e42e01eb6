"""The fields that ``EngineArgs`` and ``AsyncEngineArgs`` have lost. ``LLM`` and the command line share them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from aliasing.patching.verdict import Convert, Refused, Rows

_Arguments = Mapping[str, Any]

# As ModelConfig did in 0.12. For "score" it chose by the architecture, which is what convert="auto" does.
TASKS: dict[str, _Arguments] = {
    "generate": {"runner": "generate"},
    "transcription": {"runner": "generate"},
    "draft": {"runner": "draft"},
    "embed": {"runner": "pooling", "convert": "embed"},
    "embedding": {"runner": "pooling", "convert": "embed"},
    "classify": {"runner": "pooling", "convert": "classify"},
    "score": {"runner": "pooling"},
    "reward": {"runner": "pooling", "convert": "reward"},
}


def _task(task: Any, given: _Arguments) -> _Arguments:
    from typing import get_args

    from vllm.config.model import ConvertType

    if task not in TASKS:
        raise Refused(f"{task!r} is not one of: {', '.join(TASKS)}")
    if task == "reward" and task not in get_args(ConvertType):
        # vLLM no longer makes a reward model of another. "none" serves a true one, and rejects the rest.
        return {"runner": "pooling", "convert": "none"}
    return TASKS[task]


def _read_task(arguments: Any) -> str | None:
    if arguments.runner == "pooling":
        return {"auto": "score", "none": "reward"}.get(arguments.convert, str(arguments.convert))
    return None if arguments.runner == "auto" else str(arguments.runner)


def _becomes(**arguments: Any) -> Convert:
    return lambda value, given: arguments


def _capture_sizes(sizes: list[int], given: _Arguments) -> _Arguments:
    # Until 0.11.0, a single number was the largest size.
    return {"max_cudagraph_capture_size": sizes[0]} if len(sizes) == 1 else {"cudagraph_capture_sizes": sorted(sizes)}


def _pooler_config(config: Any, given: _Arguments) -> _Arguments:
    from vllm.config import PoolerConfig

    return {"pooler_config": PoolerConfig(**config) if isinstance(config, dict) else config}


def _guided_backend(backend: str, given: _Arguments) -> _Arguments:
    # Until 0.8.5, options followed a colon.
    backend, _, options = backend.partition(":")
    found: dict[str, Any] = {"structured_outputs_config.backend": backend}
    if "disable-any-whitespace" in options:
        found["structured_outputs_config.disable_any_whitespace"] = True
    if "no-additional-properties" in options:
        found["structured_outputs_config.disable_additional_properties"] = True
    return found


def _device(device: Any, given: _Arguments) -> _Arguments:
    from vllm.platforms import current_platform

    kind, _, index = str(device).partition(":")
    if kind != current_platform.device_type or index not in ("", "0"):
        raise Refused(
            f"this vLLM runs on {current_platform.device_type or 'no'} devices from the first, not on {device}"
        )
    return {}


def _speculative_model(model: str, given: _Arguments) -> _Arguments:
    return {"speculative_config.model": "ngram" if model == "[ngram]" else model}


_V0 = "it tuned only the V0 engine"
_SPEED = "it affected only speed"
_POOL = "tokenizer pools are gone"
_PROMPT_ADAPTERS = "prompt adapters are gone"
_TYPICAL = "it applied only to the typical acceptance sampler"

_args = Rows("EngineArgs")
_spec = "speculative_config."
_structured = "structured_outputs_config."

ROWS = (
    Rows("AsyncEngineArgs").translate(
        "disable_log_requests",
        "0.10.0",
        "enable_log_requests",
        reason="its negation",
        convert=lambda value, given: {"enable_log_requests": not value},
        read=lambda arguments: not arguments.enable_log_requests,
    ),
    _args.translate("task", "0.12.0", "runner and convert", None, "auto", convert=_task, read=_read_task),
    _args.translate("rope_scaling", "0.11.0", "hf_overrides.rope_scaling", {}, None),
    _args.translate("rope_theta", "0.11.0", "hf_overrides.rope_theta", None),
    _args.translate(
        "worker_use_ray",
        "0.6.6.post1",
        'distributed_executor_backend="ray"',
        False,
        None,
        convert=_becomes(distributed_executor_backend="ray"),
        read=lambda arguments: arguments.distributed_executor_backend == "ray",
    ),
    _args.translate(
        "cuda_graph_sizes",
        "0.12.0",
        "cudagraph_capture_sizes",
        None,
        [],
        reason="a single size is max_cudagraph_capture_size",
        convert=_capture_sizes,
    ),
    _args.translate(
        "disable_mm_preprocessor_cache",
        "0.12.0",
        "mm_processor_cache_gb=0",
        False,
        None,
        convert=_becomes(mm_processor_cache_gb=0),
        read=lambda arguments: arguments.mm_processor_cache_gb == 0,
    ),
    _args.translate(
        "enable_multimodal_encoder_data_parallel",
        "0.12.0",
        'mm_encoder_tp_mode="data"',
        False,
        None,
        convert=_becomes(mm_encoder_tp_mode="data"),
        read=lambda arguments: arguments.mm_encoder_tp_mode == "data",
    ),
    _args.translate(
        "override_pooler_config",
        "0.11.2",
        "pooler_config",
        None,
        convert=_pooler_config,
        read=lambda arguments: arguments.pooler_config,
    ),
    _args.translate(
        "guided_decoding_backend",
        "0.11.2",
        _structured + "backend",
        "auto",
        None,
        convert=_guided_backend,
        read=lambda arguments: arguments.structured_outputs_config.backend,
    ),
    _args.translate(
        "guided_decoding_disable_any_whitespace", "0.11.2", _structured + "disable_any_whitespace", False, None
    ),
    _args.translate(
        "guided_decoding_disable_additional_properties",
        "0.11.2",
        _structured + "disable_additional_properties",
        False,
        None,
    ),
    _args.translate("num_redundant_experts", "0.11.2", "eplb_config.num_redundant_experts", 0, None),
    _args.translate("eplb_window_size", "0.11.2", "eplb_config.window_size", 1000, None),
    _args.translate("eplb_step_interval", "0.11.2", "eplb_config.step_interval", 3000, None),
    _args.translate("eplb_log_balancedness", "0.11.2", "eplb_config.log_balancedness", False, None),
    _args.translate("log_config_file", "0.34.0", "logging_config.pylogging_config_file", None),
    _args.translate("enable_mamba_fine_grained_prefix_cache", "0.30.0", "enable_mamba_shared_prefix_checkpoint", False),
    _args.translate("speculative_model", "0.8.2", _spec + "model", None, convert=_speculative_model),
    _args.translate("num_speculative_tokens", "0.8.2", _spec + "num_speculative_tokens", None),
    _args.translate("speculative_model_quantization", "0.8.2", _spec + "quantization", None),
    _args.translate("speculative_max_model_len", "0.8.2", _spec + "max_model_len", None),
    _args.translate("speculative_draft_tensor_parallel_size", "0.8.2", _spec + "draft_tensor_parallel_size", None),
    _args.translate("ngram_prompt_lookup_max", "0.8.2", _spec + "prompt_lookup_max", None),
    _args.translate("ngram_prompt_lookup_min", "0.8.2", _spec + "prompt_lookup_min", None),
    _args.drop("swap_space", "0.17.1", "the V1 engine recomputes and never swaps", 4, None),
    _args.drop("max_seq_len_to_capture", "0.10.2", _V0, 8192, None),
    _args.drop("max_context_len_to_capture", "0.6.3.post1", _V0, None),
    _args.drop("disable_async_output_proc", "0.10.2", _V0, False, None),
    _args.drop("preemption_mode", "0.10.2", _V0, None),
    _args.drop("scheduler_delay_factor", "0.10.2", _V0, 0.0),
    _args.drop("num_scheduler_steps", "0.10.0", _V0, 1),
    _args.drop("multi_step_stream_outputs", "0.10.0", _V0, True),
    _args.drop("num_lookahead_slots", "0.11.2", _V0, 0),
    _args.drop("use_v2_block_manager", "0.9.2", _V0, True),
    _args.drop("max_num_partial_prefills", "0.26.0", _V0, 1),
    _args.drop("max_long_partial_prefills", "0.26.0", _V0, 1),
    _args.drop("speculative_disable_mqa_scorer", "0.8.2", _V0, False, None),
    _args.drop("speculative_disable_by_batch_size", "0.8.2", _SPEED, None),
    _args.drop("disable_logprobs_during_spec_decoding", "0.8.2", _SPEED, None),
    _args.drop("typical_acceptance_sampler_posterior_alpha", "0.8.2", _TYPICAL, None),
    _args.drop("typical_acceptance_sampler_posterior_threshold", "0.8.2", _TYPICAL, None),
    _args.drop("mm_cache_preprocessor", "0.6.5", _SPEED, False),
    _args.drop("tokenizer_pool_size", "0.9.2", _POOL, 0),
    _args.drop("tokenizer_pool_type", "0.9.2", _POOL, "ray"),
    _args.drop("tokenizer_pool_extra_config", "0.9.2", _POOL, {}, None),
    _args.drop("max_prompt_adapters", "0.9.2", _PROMPT_ADAPTERS, 1),
    _args.drop("max_prompt_adapter_token", "0.9.2", _PROMPT_ADAPTERS, 0),
    _args.drop("enable_reasoning", "0.9.2", "reasoning_parser alone turns reasoning on", None, False),
    _args.drop("guided_decoding_disable_fallback", "0.11.2", "a backend that is named never falls back", False, None),
    _args.drop("lora_extra_vocab_size", "0.11.2", "vLLM rejects adapters that add tokens", 256),
    _args.drop("logits_processor_pattern", "0.16.0", "requests can no longer name logits processors", None),
    _args.drop("disable_cascade_attn", "0.34.0", "cascade attention is gone", None, False, True),
    _args.drop("mamba_cache_mode", "0.34.0", "it follows from enable_prefix_caching", None),
    _args.drop("override_neuron_config", "0.10.1.1", "it applied only to the Neuron backend, which is gone", {}, None),
    _args.refuse(
        "device",
        "0.9.2",
        "only the platform's own first device is accepted",
        "auto",
        None,
        use="CUDA_VISIBLE_DEVICES or its like",
        convert=_device,
    ),
    _args.refuse("enable_prompt_adapter", "0.10.1.1", _PROMPT_ADAPTERS, False, None, use="a LoRA adapter"),
    _args.refuse("enable_lora_bias", "0.11.0", "LoRA biases are no longer applied", False, None),
    _args.refuse("long_lora_scaling_factors", "0.9.2", "long-context LoRA is gone", None),
    _args.refuse("qlora_adapter_name_or_path", "0.9.2", "no adapter is loaded this way", None, use="a LoRARequest"),
    _args.refuse(
        "calculate_kv_scales",
        "0.27.1",
        "KV cache scales are no longer computed at run time",
        False,
        None,
        use="a checkpoint that holds them",
    ),
    _args.refuse(
        "quantization_param_path",
        "0.6.6.post1",
        "KV cache scales are no longer read from a file",
        None,
        use="a checkpoint that holds them",
    ),
    _args.refuse("override_attention_dtype", "0.27.1", "attention's type can no longer be overridden", None),
    _args.refuse("enable_bf16x3_router_gemm", "0.29.0", "the router's precision can no longer be chosen", None, False),
    _args.refuse(
        "spec_decoding_acceptance_method", "0.8.2", "the typical acceptance sampler is gone", "rejection_sampler"
    ),
    _args.refuse(
        "chat_template_text_format",
        "0.6.4.post1",
        "the engine no longer formats chats",
        "string",
        use="chat_template_content_format of chat() or of the server",
    ),
    # Flags of the server that were never engine arguments.
    Rows("vllm serve").drop("disable_frontend_multiprocessing", "0.18.1", _V0, False),
    Rows("vllm serve").refuse("prompt_adapters", "0.9.2", _PROMPT_ADAPTERS, None, use="--lora-modules"),
    Rows("EngineArgs", "attribute").refuse(
        "get_chunked_prefill_prefix_caching_defaults",
        "0.11.2",
        "the model's configuration decides",
        use="ModelConfig.is_chunked_prefill_supported and is_prefix_caching_supported",
    ),
    Rows("EngineArgs.create_speculative_config").drop("disable_log_stats", "0.11.0", "it is no longer needed"),
    Rows("EngineArgs.create_speculative_config").drop("enable_chunked_prefill", "0.11.0", "it is no longer needed"),
)
