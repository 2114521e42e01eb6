"""Features of our own, which restore nothing. They find their targets through the catalog, as declarations do."""

from aliasing import environment
from aliasing.plan.change import Target

MASK = "mask_vocab"
MODEL_BUILDER = "vllm.model_executor.model_loader.utils:initialize_model"

_MASK_HOOKS = {
    "": ".extras.mask:mask_new_models",
    "vllm.model_executor.model_loader.tensorizer:init_tensorizer_model": ".extras.mask:mask_new_models",
    "vllm.v1.worker.gpu.model_states.interface:ModelState": "logits.bypass:watch_model_states",
}
_LAYERS = "vllm.model_executor.layers"

TARGETS = (
    Target(MODEL_BUILDER, MASK, _MASK_HOOKS),
    Target(f"{_LAYERS}.rotary_embedding.common:ApplyRotaryEmb", "npu_rotary", {"": ".extras.npu:avoid_flash_attn"}),
    Target(f"{_LAYERS}.fused_moe.layer:FusedMoE", "npu_moe", {"": ".extras.npu:restore_expert_layout"}),
    Target("vllm.worker.worker_base:WorkerBase", "worker_report", {"": ".extras.worker_report:add_report_method"}),
)


def _npu_off() -> str | None:
    return None if "npu" in environment.patch_sets() else "ALIASING_PATCHES does not name npu"


#: For each optional patch: why it is not wanted at present, if it is not.
SWITCHES = {
    MASK: lambda: None if environment.mask_is_wanted() else "ALIASING_MASK_VOCAB is not set",
    "npu_rotary": _npu_off,
    "npu_moe": _npu_off,
}
