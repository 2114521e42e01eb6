"""The fields that ``EngineArgs`` and ``AsyncEngineArgs`` have lost. ``LLM`` and the command line share them."""

from typing import Any, get_args

from aliasing.libraries import declare
from aliasing.plan.change import Arguments, Refused

PATH = "vllm.engine.arg_utils:EngineArgs"

# As ModelConfig did in 0.12. For "score" it chose by the architecture, which is what convert="auto" does.
_TASKS: dict[str, Arguments] = {
    "generate": {"runner": "generate"},
    "transcription": {"runner": "generate"},
    "draft": {"runner": "draft"},
    "embed": {"runner": "pooling", "convert": "embed"},
    "embedding": {"runner": "pooling", "convert": "embed"},
    "classify": {"runner": "pooling", "convert": "classify"},
    "score": {"runner": "pooling"},
    "reward": {"runner": "pooling", "convert": "reward"},
}


def settings_for(task: Any, given: Arguments) -> Arguments:
    if not any(task == name for name in _TASKS):
        raise Refused(f"{task!r} is not one of: {', '.join(_TASKS)}")
    return _TASKS[task]


def _read_task(arguments: Any) -> str | None:
    if arguments.runner == "pooling":
        return {"auto": "score", "none": "reward"}.get(arguments.convert, str(arguments.convert))
    return None if arguments.runner == "auto" else str(arguments.runner)


def _capture_sizes(sizes: list[int], given: Arguments) -> Arguments:
    # Until 0.11.0, a single number was the largest size.
    return {"max_cudagraph_capture_size": sizes[0]} if len(sizes) == 1 else {"cudagraph_capture_sizes": sorted(sizes)}


def _guided_backend(backend: str, given: Arguments) -> Arguments:
    # Until 0.8.5, options followed a colon.
    backend, _, options = backend.partition(":")
    found: dict[str, Any] = {"structured_outputs_config.backend": backend}
    if "disable-any-whitespace" in options:
        found["structured_outputs_config.disable_any_whitespace"] = True
    if "no-additional-properties" in options:
        found["structured_outputs_config.disable_additional_properties"] = True
    return found


def _speculative_model(model: str, given: Arguments) -> Arguments:
    return {"speculative_config.model": "ngram" if model == "[ngram]" else model}


def _task(name: str, given: Arguments) -> Arguments:
    from vllm.config.model import ConvertType

    if name == "reward" and name not in get_args(ConvertType):
        # vLLM no longer makes a reward model of another. "none" serves a true one, and rejects the rest.
        return {"runner": "pooling", "convert": "none"}
    return settings_for(name, given)


def _device(name: Any, given: Arguments) -> Arguments:
    from vllm.platforms import current_platform

    kind, _, index = str(name).partition(":")
    if kind != current_platform.device_type or index not in ("", "0"):
        raise Refused(f"this vLLM runs on {current_platform.device_type or 'no'} devices from the first, not on {name}")
    return {}


def _pooler_config(value: Any, given: Arguments) -> Arguments:
    from vllm.config import PoolerConfig

    return {"pooler_config": PoolerConfig(**value) if isinstance(value, dict) else value}


_V0 = "it tuned only the V0 engine"
_SPEED = "it affected only speed"
_POOL = "tokenizer pools are gone"
_PROMPT_ADAPTERS = "prompt adapters are gone"
_TYPICAL = "it applied only to the typical acceptance sampler"
_SCALES = "a checkpoint that holds them"

args = declare(PATH, "engine_args", entries=("",))

args.translate(
    "task",
    "0.12.0",
    "runner and convert",
    None,
    "auto",
    convert=settings_for,
    adapter=_task,
    read=_read_task,
    written=lambda task, given: None if task == "reward" else settings_for(task, given),
    example="'embed'",
)
args.translate("rope_scaling", "0.11.0", "hf_overrides.rope_scaling", {}, None)
args.translate("rope_theta", "0.11.0", "hf_overrides.rope_theta", None)
args.switch("worker_use_ray", "0.6.6.post1", distributed_executor_backend="ray")
args.switch("disable_mm_preprocessor_cache", "0.12.0", mm_processor_cache_gb=0)
args.switch("enable_multimodal_encoder_data_parallel", "0.12.0", mm_encoder_tp_mode="data")
args.translate(
    "cuda_graph_sizes",
    "0.12.0",
    "cudagraph_capture_sizes",
    None,
    [],
    why="a single size is max_cudagraph_capture_size",
    convert=_capture_sizes,
    example="[8]",
)
args.translate("override_pooler_config", "0.11.2", "pooler_config", None, adapter=_pooler_config)

_structured = "structured_outputs_config."
args.translate(
    "guided_decoding_backend",
    "0.11.2",
    _structured + "backend",
    "auto",
    None,
    convert=_guided_backend,
    example="'xgrammar'",
)
for option, backend in (("disable_any_whitespace", "xgrammar"), ("disable_additional_properties", "guidance")):
    example = f"EngineArgs(guided_decoding_{option}=True, guided_decoding_backend={backend!r})"
    args.translate(f"guided_decoding_{option}", "0.11.2", _structured + option, False, None, example=example)

args.translate("num_redundant_experts", "0.11.2", "eplb_config.num_redundant_experts", 0, None)
args.translate("eplb_window_size", "0.11.2", "eplb_config.window_size", 1000, None)
args.translate("eplb_step_interval", "0.11.2", "eplb_config.step_interval", 3000, None)
args.translate("eplb_log_balancedness", "0.11.2", "eplb_config.log_balancedness", False, None)
args.translate("log_config_file", "0.34.0", "logging_config.pylogging_config_file", None, example="'log.json'")
args.translate("enable_mamba_fine_grained_prefix_cache", "0.30.0", "enable_mamba_shared_prefix_checkpoint", False)

_spec = "speculative_config."
args.translate("speculative_model", "0.8.2", _spec + "model", None, convert=_speculative_model)
args.translate("num_speculative_tokens", "0.8.2", _spec + "num_speculative_tokens", None)
args.translate("speculative_model_quantization", "0.8.2", _spec + "quantization", None)
args.translate("speculative_max_model_len", "0.8.2", _spec + "max_model_len", None)
args.translate("speculative_draft_tensor_parallel_size", "0.8.2", _spec + "draft_tensor_parallel_size", None)
args.translate("ngram_prompt_lookup_max", "0.8.2", _spec + "prompt_lookup_max", None)
args.translate("ngram_prompt_lookup_min", "0.8.2", _spec + "prompt_lookup_min", None)

args.drop("swap_space", "0.17.1", "the V1 engine recomputes and never swaps", 4, None)
args.drop("max_seq_len_to_capture", "0.10.2", _V0, 8192, None)
args.drop("max_context_len_to_capture", "0.6.3.post1", _V0, None)
args.drop("disable_async_output_proc", "0.10.2", _V0, False, None)
args.drop("preemption_mode", "0.10.2", _V0, None)
args.drop("scheduler_delay_factor", "0.10.2", _V0, 0.0)
args.drop("num_scheduler_steps", "0.10.0", _V0, 1)
args.drop("multi_step_stream_outputs", "0.10.0", _V0, True)
args.drop("num_lookahead_slots", "0.11.2", _V0, 0)
args.drop("use_v2_block_manager", "0.9.2", _V0, True)
args.drop("max_num_partial_prefills", "0.26.0", _V0, 1)
args.drop("max_long_partial_prefills", "0.26.0", _V0, 1)
args.drop("speculative_disable_mqa_scorer", "0.8.2", _V0, False, None)
args.drop("speculative_disable_by_batch_size", "0.8.2", _SPEED, None)
args.drop("disable_logprobs_during_spec_decoding", "0.8.2", _SPEED, None)
args.drop("typical_acceptance_sampler_posterior_alpha", "0.8.2", _TYPICAL, None)
args.drop("typical_acceptance_sampler_posterior_threshold", "0.8.2", _TYPICAL, None)
args.drop("mm_cache_preprocessor", "0.6.5", _SPEED, False)
args.drop("tokenizer_pool_size", "0.9.2", _POOL, 0)
args.drop("tokenizer_pool_type", "0.9.2", _POOL, "ray")
args.drop("tokenizer_pool_extra_config", "0.9.2", _POOL, {}, None)
args.drop("max_prompt_adapters", "0.9.2", _PROMPT_ADAPTERS, 1)
args.drop("max_prompt_adapter_token", "0.9.2", _PROMPT_ADAPTERS, 0)
args.drop("enable_reasoning", "0.9.2", "reasoning_parser alone turns reasoning on", None, False)
args.drop("guided_decoding_disable_fallback", "0.11.2", "a backend that is named never falls back", False, None)
args.drop("lora_extra_vocab_size", "0.11.2", "vLLM rejects adapters that add tokens", 256)
args.drop("logits_processor_pattern", "0.16.0", "requests can no longer name logits processors", None)
args.drop("disable_cascade_attn", "0.34.0", "cascade attention is gone", None, False, True)
args.drop("mamba_cache_mode", "0.34.0", "it follows from enable_prefix_caching", None)
args.drop("override_neuron_config", "0.10.1.1", "it applied only to the Neuron backend, which is gone", {}, None)

args.refuse(
    "device",
    "0.9.2",
    "only the platform's own first device is accepted",
    "auto",
    None,
    use="CUDA_VISIBLE_DEVICES or its like",
    adapter=_device,
)
args.refuse("enable_prompt_adapter", "0.10.1.1", _PROMPT_ADAPTERS, False, None, use="a LoRA adapter")
args.refuse("enable_lora_bias", "0.11.0", "LoRA biases are no longer applied", False, None)
args.refuse("long_lora_scaling_factors", "0.9.2", "long-context LoRA is gone", None)
args.refuse("qlora_adapter_name_or_path", "0.9.2", "no adapter is loaded this way", None, use="a LoRARequest")
args.refuse("calculate_kv_scales", "0.27.1", "KV cache scales are no longer computed", False, None, use=_SCALES)
args.refuse("quantization_param_path", "0.6.6.post1", "KV cache scales are no longer read so", None, use=_SCALES)
args.refuse("override_attention_dtype", "0.27.1", "attention's type can no longer be overridden", None)
args.refuse("enable_bf16x3_router_gemm", "0.29.0", "the router's precision can no longer be chosen", None, False)
args.refuse("spec_decoding_acceptance_method", "0.8.2", "the typical acceptance sampler is gone", "rejection_sampler")
_use = "chat_template_content_format of chat() or of the server"
args.refuse("chat_template_text_format", "0.6.4.post1", "the engine no longer formats chats", "string", use=_use)

_use = "ModelConfig.is_chunked_prefill_supported and is_prefix_caching_supported"
args.of("attribute").refuse("get_chunked_prefill_prefix_caching_defaults", "0.11.2", "the model decides", use=_use)
args.method("create_speculative_config").drop("disable_log_stats", "0.11.0", "it is no longer needed")
args.method("create_speculative_config").drop("enable_chunked_prefill", "0.11.0", "it is no longer needed")

args.note_positions("0.35.0", 1)
args.note_default("seed", "0.11.2", "the default is 0, and was None from 0.8.0", None)
_why = 'sampling defaults now come from the model\'s generation_config.json; "vllm" gives the old ones'
args.note_default("generation_config", "0.7.3", _why, "vllm")
args.note_default("model", "0.9.2", "the default is Qwen/Qwen3-0.6B, and was facebook/opt-125m", "facebook/opt-125m")
args.note_default("gpu_memory_utilization", "0.33.0", "the default was 0.9, then 0.92, and is now chosen")
args.note_default("enable_prefix_caching", "0.6.4.post1", "it is now on where the model supports it")
args.note_default("async_scheduling", "0.13.0", "it is now on where the executor supports it")
args.note_default("prefix_caching_hash_algo", "0.10.1.1", 'the default is "sha256", and was "builtin"')

_why = "it is now the optimization level, except for old code"
args.of("flag").translate("O", "0.11.2", "-cc.mode", why=_why, by_hook=True)

async_args = declare("vllm.engine.arg_utils:AsyncEngineArgs", "engine_args", entries=("",))
async_args.negate("disable_log_requests", "0.10.0", "enable_log_requests")
# Flags of the server that were never engine arguments.
async_args.of("flag").drop("disable_frontend_multiprocessing", "0.18.1", _V0, False)
async_args.of("flag").refuse("prompt_adapters", "0.9.2", _PROMPT_ADAPTERS, None, use="--lora-modules")
_why = "it takes JSON, and no longer pairs such as image=4"
PAIRS = async_args.behaviour(
    "--limit-mm-per-prompt image=4", "0.9.2", _why, "vllm serve MODEL --limit-mm-per-prompt image=4", for_all=True
)

overrides = declare(PATH, "engine_args")
for name in ("rope_scaling", "rope_theta"):
    _example = f"LLM(model, hf_overrides={{{name!r}: …}})"
    overrides.behaviour(f"hf_overrides.{name}", "0.11.2", "it is put into rope_parameters", _example, for_all=True)
