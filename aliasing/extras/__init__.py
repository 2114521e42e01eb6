"""Features of our own, which restore nothing. They find their targets through the catalog, as declarations do."""

import importlib

from aliasing import environment
from aliasing.patching.edits import Edits, Found

MASK = "mask_vocab"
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
)


def run(code: str, found: Found, edits: Edits) -> None:
    """Its file is read only now, when its target is at hand."""
    module, _, function = code.partition(":")
    getattr(importlib.import_module(f"{__name__}.{module}"), function)(found, edits)


def _npu_off() -> str | None:
    return None if "npu" in environment.patch_sets() else "ALIASING_PATCHES does not name npu"


#: For each optional patch: why it is not wanted at present, if it is not.
SWITCHES = {
    MASK: lambda: None if environment.mask_is_wanted() else "ALIASING_MASK_VOCAB is not set",
    "npu_rotary": _npu_off,
    "npu_moe": _npu_off,
}
