"""What ``CompilationConfig`` and ``PoolerConfig`` have lost."""

from __future__ import annotations

from typing import Any

from aliasing.patching.verdict import Convert, Rows


def _cudagraph_mode(name: str) -> Convert:
    def convert(value: Any, given: Any) -> dict[str, Any]:
        from vllm.config import CUDAGraphMode

        return {"cudagraph_mode": CUDAGraphMode[name]}

    return convert


def _has_mode(config: Any, name: str) -> bool:
    return getattr(config.cudagraph_mode, "name", None) == name


_COMPUTED = "vLLM computes it"
_STEP = "it was a step of vLLM's own set-up"

_config = Rows("CompilationConfig")
_member = Rows("CompilationConfig", "attribute")
_resolve = Rows("CompilationConfig.resolve_cudagraph_mode_and_sizes")

ROWS = (
    _config.translate("level", "0.17.1", "mode", None),
    _config.translate(
        "use_inductor",
        "0.11.2",
        'backend="inductor" or "eager"',
        None,
        convert=lambda value, given: {"backend": "inductor" if value else "eager"},
        read=lambda config: config.backend == "inductor",
    ),
    _config.translate(
        "use_cudagraph",
        "0.11.0",
        'cudagraph_mode="NONE" for False',
        True,
        convert=_cudagraph_mode("NONE"),
        read=lambda config: not _has_mode(config, "NONE"),
    ),
    _config.translate(
        "full_cuda_graph",
        "0.11.0",
        'cudagraph_mode="FULL" for True',
        False,
        None,
        convert=_cudagraph_mode("FULL"),
        read=lambda config: _has_mode(config, "FULL"),
    ),
    _config.translate("candidate_compile_sizes", "0.6.6.post1", "compile_sizes", None),
    _config.translate("capture_sizes", "0.6.6.post1", "cudagraph_capture_sizes", None),
    _config.translate("max_capture_size", "0.11.0", "max_cudagraph_capture_size", None),
    _config.translate("compile_ranges_split_points", "0.17.1", "compile_ranges_endpoints", None),
    _config.translate(
        "encoder_cudagraph_max_images_per_batch", "0.19.1", "encoder_cudagraph_max_vision_items_per_batch", 0
    ),
    _member.refuse("bs_to_padded_graph_size", "0.14.1", "the CUDA graph dispatcher pads batches"),
    _member.refuse("inductor_hash_cache", "0.6.6.post1", _COMPUTED),
    _member.refuse("PassConfig", "0.8.5.post1", "it is no longer nested", use="vllm.config.PassConfig"),
    _member.refuse("from_cli", "0.10.0", "the parser builds it", use="CompilationConfig(**json.loads(text))"),
    _member.refuse("compute_hash", "0.33.0", "a configuration now lists its factors", use="compile_factors"),
    _member.refuse("model_post_init", "0.8.5.post1", _STEP),
    _member.refuse("init_with_cudagraph_sizes", "0.11.0", _STEP, use="cudagraph_capture_sizes"),
    _member.refuse("compute_bs_to_padded_graph_size", "0.14.1", _STEP),
    _member.refuse("set_splitting_ops_for_inductor_graph_partition", "0.12.0", _STEP),
    _member.refuse("adjust_cudagraph_sizes_for_mamba_cache", "0.19.1", _STEP),
    _member.refuse("adjust_cudagraph_sizes_for_spec_decode", "0.33.0", _STEP),
    _resolve.refuse("tensor_parallel_size", "0.31.0", "it no longer rounds sizes for sequence parallelism", 1),
    _resolve.drop("use_v2_model_runner", "0.33.0", "there is one model runner", False),
    *(
        Rows("PoolerConfig").translate(name, "0.15.1", "use_activation", None)
        for name in ("normalize", "activation", "softmax")
    ),
)
