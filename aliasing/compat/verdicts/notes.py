"""Changed defaults and positions. A call cannot reveal which release it was written for, so nothing is altered."""

from __future__ import annotations

from aliasing.patching.verdict import Verdict


def _default(owner: str, name: str, last: str, reason: str) -> Verdict:
    return Verdict(owner, "default", name, "note", last, reason=reason)


def _defaults(owner: str, reason: str, names: str) -> list[Verdict]:
    """``names`` holds name@last."""
    return [_default(owner, *entry.split("@"), reason=reason) for entry in names.split()]  # type: ignore[misc]


def _position(owner: str, last: str, stable: int, reason: str = "") -> Verdict:
    reason = reason or f"arguments after the first {stable} have moved; pass them by keyword"
    return Verdict(owner, "position", "", "note", last, reason=reason, stable=stable)


#: The reasons of the changes of default that leave a program's results alone. A checker need not report them.
RESPELLED = "the default is written differently and means the same"
CHOSEN = "the default is now chosen for the model and the hardware"

ROWS = (
    _default("EngineArgs", "seed", "0.11.2", "the default is 0, and was None from 0.8.0"),
    _default(
        "EngineArgs",
        "generation_config",
        "0.7.3",
        'sampling defaults now come from the model\'s generation_config.json; "vllm" gives the old ones',
    ),
    _default("EngineArgs", "model", "0.9.2", "the default is Qwen/Qwen3-0.6B, and was facebook/opt-125m"),
    _default("EngineArgs", "gpu_memory_utilization", "0.33.0", "the default was 0.9, then 0.92, and is now chosen"),
    _default("EngineArgs", "enable_prefix_caching", "0.6.4.post1", "it is now on where the model supports it"),
    _default("EngineArgs", "async_scheduling", "0.13.0", "it is now on where the executor supports it"),
    _default("EngineArgs", "prefix_caching_hash_algo", "0.10.1.1", 'the default is "sha256", and was "builtin"'),
    _default("LLM", "seed", "0.12.0", "the default is 0, and was None from 0.8.0"),
    _default("LLM.encode", "pooling_task", "0.11.0", 'it is required, and was "encode"'),
    _default("LLM.encode", "prompts", "0.10.1.1", RESPELLED),
    _default("LLM.generate", "prompts", "0.10.1.1", RESPELLED),
    _default("PoolingParams.verify", "model_config", "0.15.1", "it is required"),
    _default("CompilationConfig.set_splitting_ops_for_v1", "all2all_backend", "0.13.0", "it is required"),
    _default("CompilationConfig.set_splitting_ops_for_v1", "data_parallel_size", "0.13.0", RESPELLED),
    *(
        row
        for owner in ("SamplingParams", "SamplingParams.from_optional")
        for row in (
            _default(owner, "top_k", "0.8.5.post1", RESPELLED),
            _default(owner, "watermarking", "0.31.0", "the default is None, and was True"),
        )
    ),
    *_defaults(
        "EngineArgs",
        CHOSEN,
        """all2all_backend@0.34.0 block_size@0.6.4.post1 cp_kv_cache_interleave_size@0.29.0 dcp_comm_backend@0.28.0
        disable_hybrid_kv_cache_manager@0.12.0 disable_nccl_for_dp_synchronization@0.13.0 max_num_seqs@0.6.4.post1
        numa_bind@0.33.0 renderer_num_workers@0.34.0 safetensors_load_strategy@0.18.1 scheduler_cls@0.11.0""",
    ),
    *_defaults(
        "EngineArgs",
        RESPELLED,
        """additional_config@0.9.0.1 compilation_config@0.9.0.1 config_format@0.10.1.1 enforce_eager@0.8.5.post1
        hf_overrides@0.8.5.post1 ignore_patterns@0.11.0 kv_offloading_backend@0.13.0 limit_mm_per_prompt@0.30.0
        load_format@0.10.0 logprobs_mode@0.10.2 mm_hasher_algorithm@0.29.0 model_impl@0.10.2
        model_loader_extra_config@0.8.4 override_generation_config@0.8.5.post1 prefix_cache_retention_interval@0.29.0
        reasoning_parser@0.8.5.post1""",
    ),
    *_defaults(
        "CompilationConfig",
        RESPELLED,
        "debug_dump_path@0.11.0 splitting_ops@0.10.0 use_inductor_graph_partition@0.11.2",
    ),
    _position("LoRARequest", "0.31.0", 3, "the fourth was lora_local_path until 0.13.0, and is base_model_name"),
    _position("LLM.chat", "0.31.0", 4, "the fifth was chat_template, and is priority"),
    _position("LLM.reset_prefix_cache", "0.11.0", 0, "the first was device, and is reset_running_requests"),
    _position("AsyncLLM.reset_prefix_cache", "0.11.0", 0, "the first was device, and is reset_running_requests"),
    _position("SamplingParams", "0.34.0", 1),
    _position("SamplingParams.from_optional", "0.30.0", 1),
    _position("PoolingParams", "0.17.1", 0),
    _position("PoolingParams.verify", "0.15.1", 0),
    _position("EngineArgs", "0.34.0", 1),
    _position("CompilationConfig", "0.33.0", 0),
    _position("CompilationConfig.resolve_cudagraph_mode_and_sizes", "0.33.0", 3),
    _position("AsyncLLM", "0.19.1", 4),
    _position("AsyncLLM.add_request", "0.27.1", 5),
    _position("AsyncLLM.encode", "0.15.1", 6),
    _position("AsyncLLM.from_engine_args", "0.7.3", 1),
    _position("AsyncLLM.from_vllm_config", "0.11.0", 4),
)
