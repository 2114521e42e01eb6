"""Features of our own, which restore nothing. They find their targets through the catalog, as declarations do."""

import importlib

from aliasing import environment
from aliasing.patching.edits import Edits, Found
from aliasing.runtime.packages import PACKAGES

MASK = "mask_vocab"
SAME_WORKERS = "same_workers"
MODEL_BUILDER = "vllm.model_executor.model_loader.utils:initialize_model"

_LAYERS = "vllm.model_executor.layers"

#: The name of a patch, a target, and the function here that is called with what is found there.
JOBS = (
    (MASK, MODEL_BUILDER, "mask:mask_new_models"),
    (MASK, "vllm.model_executor.model_loader.tensorizer:init_tensorizer_model", "mask:mask_new_models"),
    (MASK, "vllm.v1.worker.gpu.model_states.interface:ModelState", "mask:watch_model_states"),
    ("npu_rotary", f"{_LAYERS}.rotary_embedding.common:ApplyRotaryEmb", "npu:avoid_flash_attn"),
    ("npu_moe", f"{_LAYERS}.fused_moe.layer:FusedMoE", "npu:restore_expert_layout"),
    ("worker_report", "vllm.worker.worker_base:WorkerBase", "worker_report:add_report_method"),
    (SAME_WORKERS, "vllm.worker.worker_base:WorkerWrapperBase", "same_workers:add_method"),
    (SAME_WORKERS, "vllm.v1.engine.llm_engine:LLMEngine", "same_workers:check_at_start"),
    (SAME_WORKERS, "vllm.v1.engine.async_llm:AsyncLLM", "same_workers:check_at_first_call"),
)


def run(code: str, found: Found, edits: Edits) -> None:
    """Its file is read only now, when its target is at hand."""
    module, _, function = code.partition(":")
    getattr(importlib.import_module(f"{__name__}.{module}"), function)(found, edits)


def _npu_off() -> str | None:
    return None if "npu" in environment.patch_sets() else "ALIASING_PATCHES does not name npu"


def workers_need_us() -> bool:
    is_needed = PACKAGES.has_old_code or environment.mask_is_wanted() or bool(environment.patch_sets())
    return is_needed and not environment.excludes(SAME_WORKERS)  # A script may set that after it has imported vLLM.


#: For each optional patch: why it is not wanted at present, if it is not.
SWITCHES = {
    MASK: lambda: None if environment.mask_is_wanted() else "ALIASING_MASK_VOCAB is not set",
    "npu_rotary": _npu_off,
    "npu_moe": _npu_off,
}
#: The same for a patch that comes on by itself. Nobody has asked for it, so its failure stops no import.
CONDITIONS = {SAME_WORKERS: lambda: None if workers_need_us() else "nothing needs it, or ALIASING_EXCLUDE names it"}
