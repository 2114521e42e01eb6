"""The fields that the classes of ``vllm.config`` have lost, where something else does their job."""

from aliasing.changes import ON_DEMAND, declare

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
