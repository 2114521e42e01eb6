"""The fields that the classes of ``vllm.config`` have lost, where something else does their job."""

from typing import Any

from aliasing.changes import ON_DEMAND, declare, since


def _tasks(model: Any) -> list[str]:
    if model.runner_type != "pooling":
        return [model.runner_type]
    if model.convert_type == "classify" or any("SequenceClassification" in each for each in model.architectures):
        return ["classify"]
    return ["token_classify" if any("Reward" in each for each in model.architectures) else "embed"]


def _task(model: Any) -> str | None:
    """None, unless it was chosen."""
    return None if model.runner == model.convert == "auto" else _tasks(model)[0].replace("token_classify", "reward")


model = declare("vllm.config:ModelConfig", "engine_args")
_why = "None is no longer taken, and the V1 engine always made it 0"
model.value("seed", "0.11.2", _why, lambda seed: seed is None, convert=lambda *_: {"seed": 0}, example="None")
model.value(
    "generation_config",
    "0.7.3",
    'None is now spelled "vllm"',
    lambda value: value is None,
    convert=lambda *_: {"generation_config": "vllm"},
    example="None",
)

_HOOKS = {
    "": "engine.configs:adapt_model",
    "vllm.config:VllmConfig": "engine.configs:remember_owner",
    "vllm.config:CompilationConfig": "engine.configs:take_own_defaults",
    "vllm.engine.arg_utils:EngineArgs": "engine.configs:take_defaults_as_dicts",
}
declare(model.path, "engine_args", _HOOKS)
SAMPLING_DEFAULTS = {
    name: model.behaviour(f"{name} of generation_config.json", last, "it is ignored")
    for name, last in since("presence_penalty@0.30.0 frequency_penalty@0.30.0 skip_special_tokens@0.32.0")
}
_V0 = "it tuned only the V0 engine"
member = model.of("attribute")
member.translate("max_seq_len_to_capture", "0.10.2", "max_model_len", read=lambda own: min(own.max_model_len, 8192))
member.translate("task", "0.12.0", "runner_type and convert_type", read=_task)
member.translate("supported_tasks", "0.10.2", "the engine's get_supported_tasks()", read=_tasks)
member.drop("use_async_output_proc", "0.10.2", _V0, False)

member = declare("vllm.config:SchedulerConfig", "engine_args").of("attribute")
member.translate("chunked_prefill_enabled", "0.11.2", "enable_chunked_prefill")
member.drop("is_multi_step", "0.10.0", _V0, False)
member.drop("num_scheduler_steps", "0.10.0", _V0, 1)
member.drop("num_lookahead_slots", "0.11.2", _V0, 0)

whole = declare("vllm.config:VllmConfig", ON_DEMAND)
_example = "vllm.config.StructuredOutputsConfig()"
whole.translate("decoding_config", "0.10.2", "structured_outputs_config", None, example=_example)

structured = declare("vllm.config:DecodingConfig", ON_DEMAND)
structured.translate("reasoning_backend", "0.10.2", "reasoning_parser", "", example="'qwen3'")

cache = declare("vllm.config:CacheConfig", ON_DEMAND)
cache.drop("swap_space", "0.17.1", "the V1 engine recomputes and never swaps", 4)
cache.refuse("cpu_offload_gb", "0.17.1", "OffloadConfig has it", 0, use="EngineArgs(cpu_offload_gb=…)")

passes = declare("vllm.config:PassConfig", ON_DEMAND)
passes.translate(
    "enable_fusion",
    "0.12.0",
    "fuse_norm_quant and fuse_act_quant",
    None,
    convert=lambda on, given: {"fuse_norm_quant": on, "fuse_act_quant": on},
    read=lambda config: config.fuse_norm_quant,
)
passes.translate("enable_attn_fusion", "0.12.0", "fuse_attn_quant", None)
passes.translate("enable_fi_allreduce_fusion", "0.12.0", "fuse_allreduce_rms", None)
passes.translate("enable_noop", "0.12.0", "eliminate_noops", None)
for old, new in (("enable_sequence_parallelism", "enable_sp"), ("enable_async_tp", "fuse_gemm_comms")):
    passes.translate(old, "0.12.0", new, None, example="False")
    passes.refuse(new, "0.31.0", "the passes for sequence parallelism are gone", None, False)
