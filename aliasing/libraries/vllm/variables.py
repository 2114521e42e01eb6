"""The ``VLLM_*`` variables that are gone.

Set in the environment, a translated one becomes the engine argument in ``new``, and any other warns.
Read from ``vllm.envs``, one with a default here gives its value, and any other raises AttributeError with the reason.
"""

import functools
import os
import sys
from collections.abc import Callable
from typing import Any, get_args

from aliasing.libraries import declare, fix, since
from aliasing.libraries.vllm import engine_args
from aliasing.patching.edits import Edits, Found, UnknownShape
from aliasing.patching.fixes import CALLERS, WORK, always
from aliasing.patching.wrappers import Function
from aliasing.plan.change import Arguments
from aliasing.runtime import callers

envs = declare("vllm.envs", "variables")
variable = envs.of("variable")


def _number(name: str, last: str, new: str, kind: type = int) -> None:
    variable.translate(name, last, new, None, convert=lambda text, given: {new: kind(int(text))})


def _torch_profiler(folder: str, given: Arguments) -> Arguments:
    return {"profiler_config.profiler": "torch", "profiler_config.torch_profiler_dir": folder}


def _attention_backend(name: str, given: Arguments) -> Arguments:
    from vllm.config import AttentionConfig

    backend = AttentionConfig(backend=name.removesuffix("_VLLM_V1")).backend
    return {"attention_backend" if given.get("attention_backend") else "attention_config.backend": backend}


def _all2all(name: str, given: Arguments) -> Arguments:
    from vllm.config.parallel import All2AllBackend

    if name not in get_args(All2AllBackend):
        raise ValueError("there is no such backend")
    return {"all2all_backend": name}


_TIMEOUT = "the engine no longer has that timeout"
_CHUNKS = "experts no longer run in chunks"
_RAY = "vLLM no longer drives Ray that way"

variable.refuse("VLLM_USE_V1", "0.11.0", "the V0 engine is gone, so V1 runs", True, read=lambda envs: True)
variable.refuse("VLLM_USE_V2_MODEL_RUNNER", "0.33.0", "only the V2 model runner is left")

variable.translate("VLLM_ATTENTION_BACKEND", "0.14.1", "attention_config.backend", None, adapter=_attention_backend)
_number("VLLM_FLASH_ATTN_VERSION", "0.14.1", "attention_config.flash_attn_version")
_number("VLLM_USE_TRTLLM_ATTENTION", "0.14.1", "attention_config.use_trtllm_attention", bool)
for name, field, default in (
    ("FLASH_ATTN_MAX_NUM_SPLITS_FOR_CUDA_GRAPH", "flash_attn_max_num_splits_for_cuda_graph", 32),
    ("FLASHINFER_DISABLE_Q_QUANTIZATION", "disable_flashinfer_q_quantization", False),
):
    variable.translate(f"VLLM_{name}", "0.14.1", f"attention_config.{field}", default)

_new = "profiler_config.torch_profiler_dir"
variable.translate("VLLM_TORCH_PROFILER_DIR", "0.15.1", _new, None, convert=_torch_profiler)
_new, _cuda = 'profiler_config.profiler="cuda"', {"profiler_config.profiler": "cuda"}
variable.translate("VLLM_TORCH_CUDA_PROFILE", "0.15.1", _new, False, convert=lambda value, given: _cuda)
for name, field, default in (
    ("TORCH_PROFILER_RECORD_SHAPES", "torch_profiler_record_shapes", False),
    ("TORCH_PROFILER_WITH_PROFILE_MEMORY", "torch_profiler_with_memory", False),
    ("TORCH_PROFILER_WITH_STACK", "torch_profiler_with_stack", True),
    ("TORCH_PROFILER_WITH_FLOPS", "torch_profiler_with_flops", False),
    ("TORCH_PROFILER_USE_GZIP", "torch_profiler_use_gzip", True),
    ("TORCH_PROFILER_DUMP_CUDA_TIME_TOTAL", "torch_profiler_dump_cuda_time_total", True),
    ("TORCH_PROFILER_DISABLE_ASYNC_LLM", "ignore_frontend", False),
    ("PROFILER_DELAY_ITERS", "delay_iterations", 0),
    ("PROFILER_MAX_ITERS", "max_iterations", 0),
):
    variable.translate(f"VLLM_{name}", "0.15.1", f"profiler_config.{field}", default)

variable.translate("VLLM_ALL2ALL_BACKEND", "0.15.1", "all2all_backend", None, adapter=_all2all)
variable.translate("VLLM_MM_INPUT_CACHE_GIB", "0.12.0", "mm_processor_cache_gb", 4)
variable.translate("VLLM_MM_HASHER_ALGORITHM", "0.29.0", "mm_hasher_algorithm", "blake3")
_number("VLLM_PREFIX_CACHE_RETENTION_INTERVAL", "0.29.0", "prefix_cache_retention_interval")
variable.translate("VLLM_DISABLE_NCCL_FOR_DP_SYNCHRONIZATION", "0.11.0", "disable_nccl_for_dp_synchronization", False)

variable.drop("VLLM_RPC_TIMEOUT", "0.22.1", _TIMEOUT, 10000)
variable.drop("VLLM_ENGINE_ITERATION_TIMEOUT_S", "0.31.0", _TIMEOUT, 60)
variable.drop("VLLM_FUSED_MOE_CHUNK_SIZE", "0.17.1", _CHUNKS, 32768)
variable.drop("VLLM_MOE_DP_CHUNK_SIZE", "0.19.1", _CHUNKS, 256)
variable.drop("VLLM_USE_RAY_SPMD_WORKER", "0.11.0", _RAY, False)
variable.drop("VLLM_USE_RAY_COMPILED_DAG", "0.11.0", _RAY, False)
variable.drop("VLLM_TEST_DYNAMO_FULLGRAPH_CAPTURE", "0.10.2", "vLLM always captures the full graph", True)
variable.drop("VLLM_NO_DEPRECATION_WARNING", "0.10.0", "its warnings are gone", False)
variable.drop("VLLM_LOOPBACK_IP", "0.35.0", "the workers of one machine no longer meet at an address", "")
variable.drop("VLLM_CI_USE_S3", "0.25.1", "it served vLLM's own tests", False)

# By their reason, and without the leading VLLM_.
_DROPPED = {
    _CHUNKS: "ENABLE_FUSED_MOE_ACTIVATION_CHUNKING@0.17.1 ENABLE_MOE_DP_CHUNK@0.19.1",
    _RAY: """
        USE_RAY_COMPILED_DAG_NCCL_CHANNEL@0.8.2 USE_RAY_COMPILED_DAG_CHANNEL_TYPE@0.32.0
        USE_RAY_COMPILED_DAG_OVERLAP_COMM@0.32.0 USE_RAY_V2_EXECUTOR_BACKEND@0.32.0 USE_RAY_WRAPPED_PP_COMM@0.32.0""",
    "it tuned only the V0 engine": """
        ALLOW_DEPRECATED_BLOCK_MANAGER_V1@0.6.3 CUDA_MEM_ALIGN_KV_CACHE@0.7.3 LOGITS_PROCESSOR_THREADS@0.11.0
        V0_USE_OUTLINES_CACHE@0.11.0 INSTANCE_ID@0.6.4.post1""",
    "it served vLLM's own tests": "TEST_STANDALONE_COMPILE@0.9.0.1 TEST_USE_PRECOMPILED_NIGHTLY_WHEEL@0.12.0",
    "it affected only speed or memory": """
        SLEEP_WHEN_IDLE@0.17.1 SKIP_DEEP_GEMM_WARMUP@0.11.0 DISABLE_PAD_FOR_CUDAGRAPH@0.11.0
        MM_INPUT_CACHE_SIZE@0.7.3 QUARK_EMU_MEM_OPT@0.9.2 CPU_MOE_PREPACK@0.11.2""",
}
# By their reason, and what to use.
_REFUSED = {
    ("the platform has left vLLM", "the platform's plugin"): """
        OPENVINO_DEVICE@0.8.1 OPENVINO_KVCACHE_SPACE@0.8.1 OPENVINO_CPU_KV_CACHE_PRECISION@0.8.1
        OPENVINO_ENABLE_QUANTIZED_WEIGHTS@0.8.1 HPU_USE_DELAYED_SAMPLING@0.9.2 USE_HPU_CONTIGUOUS_CACHE_FETCH@0.9.2
        TPU_BUCKET_PADDING_GAP@0.25.1 TPU_MOST_MODEL_LEN@0.25.1 TPU_DISABLE_TOPK_TOPP_OPTIMIZATION@0.8.4""",
    ("attention kernels are no longer chosen this way", "attention_config"): """
        DISABLE_FLASHINFER_PREFILL@0.14.1 USE_CUDNN_PREFILL@0.14.1 USE_TRTLLM_RAGGED_DEEPSEEK_PREFILL@0.14.1
        V1_USE_PREFILL_DECODE_ATTENTION@0.14.1 USE_TRTLLM_DECODE_ATTENTION@0.10.0 USE_TRITON_FLASH_ATTN@0.11.0
        USE_AITER_UNIFIED_ATTENTION@0.11.0 FLASHINFER_FORCE_TENSOR_CORES@0.10.1.1 ROCM_CUSTOM_PAGED_ATTN@0.18.1
        ROCM_USE_AITER_PAGED_ATTN@0.25.1 TRITON_ATTN_USE_TD@0.28.0 MLA_DISABLE_REQUANTIZATION@0.7.3
        MLA_PERFORM_MATRIX_ABSORPTION@0.7.3 ROCM_AITER_MLA_DCP_VERIFY@0.32.0""",
    ("expert kernels are no longer chosen this way", "moe_backend"): """
        FLASHINFER_MOE_BACKEND@0.23.0 USE_FLASHINFER_MOE_FP16@0.23.0 USE_FLASHINFER_MOE_FP8@0.23.0
        USE_FLASHINFER_MOE_FP4@0.23.0 USE_FLASHINFER_MOE_MXFP4_BF16@0.23.0 USE_FLASHINFER_MOE_MXFP4_MXFP8@0.23.0
        USE_FLASHINFER_MOE_MXFP4_MXFP8_CUTLASS@0.23.0 MXFP4_USE_MARLIN@0.23.0
        ENABLE_MOE_ALIGN_BLOCK_SIZE_TRITON@0.9.1 ROCM_USE_AITER_FP8_BLOCK_SCALED_MOE@0.8.4
        ROCM_USE_AITER_MOE_SITUV2_A8W4@0.30.0 ROCM_AITER_MEGA_MOE_FUSE_SHARED_EXPERTS@0.32.0""",
    ("linear kernels are no longer chosen this way", "linear_backend"): """
        NVFP4_GEMM_BACKEND@0.23.0 USE_FBGEMM@0.23.0 USE_NVFP4_CT_EMULATIONS@0.23.0 USE_TRTLLM_FP4_GEMM@0.11.0
        TEST_FORCE_FP8_MARLIN@0.28.0 ROCM_USE_AITER_FP4_ASM_GEMM@0.32.0""",
    ("compilation is no longer configured this way", "compilation_config"): """
        CUSTOM_OPS@0.6.4.post1 TORCH_COMPILE_CONFIG@0.6.4.post1 TORCH_COMPILE_LEVEL@0.6.4.post1
        ENABLE_PREGRAD_PASSES@0.34.0 FLASHINFER_ALLREDUCE_FUSION_THRESHOLDS_MB@0.25.1 XPU_ENABLE_XPU_GRAPH@0.30.0""",
    ("connectors are no longer configured this way", "kv_transfer_config"): """
        MORIIO_CONNECTOR_READ_MODE@0.22.1 MORIIO_NUM_WORKERS@0.22.1 MORIIO_POST_BATCH_SIZE@0.22.1
        MORIIO_QP_PER_TRANSFER@0.22.1 NIXL_ABORT_REQUEST_TIMEOUT@0.21.0""",
    ("each request chooses", "SamplingParams(flat_logprobs=True)"): "FLAT_LOGPROBS@0.11.2",
    ("vLLM no longer reads it, and aliasing knows no equivalent", ""): """
        CPU_SGL_KERNEL@0.27.1 GPT_OSS_USE_CONTAINER_TOOL@0.10.2 KIMI_K3_GEMM_RS@0.30.0 MARLIN_INPUT_DTYPE@0.33.0
        NIXL_EP_MAX_NUM_RANKS@0.29.0 PLE_CPU_OFFLOAD@0.30.0 ROCM_MONO_DECODE@0.32.0 ROCM_USE_TRITON_ROPE@0.11.0
        USE_DEEP_GEMM_E8M0_HOPPER@0.11.0 XPU_FORCE_N_CONTIG_WEIGHT@0.34.0""",
}
for why, names in _DROPPED.items():
    for name, last in since(names):
        variable.drop(f"VLLM_{name}", last, why)
for (why, use), names in _REFUSED.items():
    for name, last in since(names):
        variable.refuse(f"VLLM_{name}", last, why, use=use)

# All that vLLM's own __getattr__ refers to. One that does more is called, and not copied.
_PLAIN_LOOKUP = {"environment_variables", "AttributeError", "__name__"}
_CHANGES = {change.name: change for change in envs.changes}


@callers.untraced
def _is_served(name: str) -> bool:
    return name in _CHANGES and callers.direct().may_use(_CHANGES[name].last)


@fix(
    "lost-variables-read",
    "vllm.envs",
    last="0.34.0",
    audience=CALLERS,
    patch="variables",
    example="vllm.envs.VLLM_USE_V1",
    early=True,
    needs=always,
    setup=True,
)
def serve_reads(found: Found, edits: Edits) -> None:
    """Each lost variable could be read from ``vllm.envs``.

    They stay out of vLLM's table, which it lists, hashes for its compile cache and copies to workers.
    """
    envs = found.module
    table, own = envs.environment_variables, vars(envs).get("__getattr__")
    if own is None:
        raise UnknownShape("vllm.envs has no __getattr__")
    undone: list[bool] = []  # vLLM may by then have put its cache around our function, where it cannot be taken out.

    def lost(name: str) -> Any:
        if undone or not _is_served(name):
            return own(name)
        from aliasing.libraries.vllm.parts.variables import read

        return read(_CHANGES[name], envs)

    def direct(name: str) -> Any:
        if name in table:
            return table[name]()
        return lost(name)

    def chained(name: str) -> Any:
        return own(name) if name in table else lost(name)

    lookup: Callable[[str], Any]
    if hasattr(own, "cache_clear"):  # An engine has started, and the values are frozen.
        lookup = functools.cache(chained)
        lookup.__wrapped__ = direct  # What vLLM puts back when it thaws them.
    else:
        lookup = direct if set(getattr(getattr(own, "__code__", None), "co_names", "?")) <= _PLAIN_LOOKUP else chained
    edits.set(envs, "__getattr__", lookup)
    edits.on_undo(lambda: undone.append(True))


@fix(
    "lost-variables-set",
    f"{engine_args.PATH}.create_engine_config",
    last="0.34.0",
    audience=WORK,
    patch="variables",
    example="VLLM_ATTENTION_BACKEND=FLASHINFER",
    early=True,
    needs=always,
)
def apply_leftovers(wrapped: Function, arguments: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A variable that is set took effect as the configuration was built, once, in the driver."""
    module = sys.modules["vllm.envs"]
    if any(name in os.environ or name in vars(module) for name in _CHANGES):
        from aliasing.libraries.vllm.parts import variables

        variables.apply_leftovers(arguments, module)
    return wrapped(arguments, *args, **kwargs)
