"""``CompilationConfig``."""

from typing import Any

from aliasing.changes import configs, declare, since


def _has_mode(config: Any, name: str) -> bool:
    return getattr(config.cudagraph_mode, "name", None) == name


level = declare("vllm.config.compilation:CompilationLevel")
level.stand_in("0.11.0", "its members stand for CompilationMode's", "engine.compilation_level:CompilationLevel")

config = declare("vllm.compilation.config:CompilationConfig", "engine_args")
config.translate("level", "0.17.1", "mode", None)
config.translate(
    "use_inductor",
    "0.11.2",
    'backend="inductor" or "eager"',
    None,
    convert=lambda value, given: {"backend": "inductor" if value else "eager"},
    read=lambda config: config.backend == "inductor",
)
config.translate(
    "use_cudagraph",
    "0.11.0",
    'cudagraph_mode="NONE" for False',
    True,
    adapter="engine.compilation:no_cudagraphs",
    read=lambda config: not _has_mode(config, "NONE"),
    example="False",
)
config.translate(
    "full_cuda_graph",
    "0.11.0",
    'cudagraph_mode="FULL" for True',
    False,
    None,
    adapter="engine.compilation:full_cudagraphs",
    read=lambda config: _has_mode(config, "FULL"),
)
config.translate("candidate_compile_sizes", "0.6.6.post1", "compile_sizes", None, example="[8]")
config.translate("capture_sizes", "0.6.6.post1", "cudagraph_capture_sizes", None, example="[8]")
config.translate("max_capture_size", "0.11.0", "max_cudagraph_capture_size", None)
config.translate("compile_ranges_split_points", "0.17.1", "compile_ranges_endpoints", None, example="[8]")
config.translate("encoder_cudagraph_max_images_per_batch", "0.19.1", "encoder_cudagraph_max_vision_items_per_batch", 0)
config.value(
    "pass_config",
    "0.12.0",
    "a dict is read as PassConfig's keywords are",
    lambda value: isinstance(value, dict) and any(each.name in value for each in configs.passes.changes),
    adapter="engine.compilation:pass_settings",
    example="{'enable_noop': True}",
)
config.note_positions("0.33.0", 0)

_STEP = "it was a step of vLLM's own set-up"

member = config.of("attribute")
member.refuse("bs_to_padded_graph_size", "0.14.1", "the CUDA graph dispatcher pads batches")
member.refuse("inductor_hash_cache", "0.6.6.post1", "vLLM computes it")
member.refuse("PassConfig", "0.8.5.post1", "it is no longer nested", use="vllm.config.PassConfig")
member.refuse("from_cli", "0.10.0", "the parser builds it", use="CompilationConfig(**json.loads(text))")
member.refuse("compute_hash", "0.33.0", "a configuration now lists its factors", use="compile_factors")
member.refuse("init_with_cudagraph_sizes", "0.11.0", _STEP, use="cudagraph_capture_sizes")
for name, last in since(
    """model_post_init@0.8.5.post1 compute_bs_to_padded_graph_size@0.14.1 adjust_cudagraph_sizes_for_spec_decode@0.33.0
    set_splitting_ops_for_inductor_graph_partition@0.12.0 adjust_cudagraph_sizes_for_mamba_cache@0.19.1
    init_during_runtime@0.6.4.post1 select_and_init_config@0.6.4.post1"""
):
    member.refuse(name, last, _STEP)

# In 0.6.4 the class was internal, and was read from a file.
for name in ("inductor_specialize_for_cudagraph_no_more_than", "inductor_compile_sizes", "non_cudagraph_ops"):
    config.refuse(name, "0.6.4.post1", "it was rewritten", use="compile_sizes and splitting_ops")
for name in ("dump_graph_stages", "dump_graph_dir", "enable_fusion"):
    config.refuse(name, "0.6.4.post1", "the passes have a configuration of their own", use="pass_config")

resolve = config.method("resolve_cudagraph_mode_and_sizes")
resolve.refuse("tensor_parallel_size", "0.31.0", "it no longer rounds sizes for sequence parallelism", 1, example="2")
resolve.drop("use_v2_model_runner", "0.33.0", "there is one model runner", False)
resolve.note_positions("0.33.0", 3)
config.method("set_splitting_ops_for_v1").note_default("all2all_backend", "0.13.0", "it is required")
