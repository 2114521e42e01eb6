"""What the model files of 0.20 and later call to build their experts, and to load them."""

import sys
from typing import Any

from aliasing.libraries import declare, fix
from aliasing.libraries.vllm import experts
from aliasing.patching.callees import accepted_keywords
from aliasing.patching.fixes import CALLERS, OLD_CALLERS
from aliasing.patching.wrappers import Function
from aliasing.plan.change import Arguments, Derived

_MOE = "vllm.model_executor.layers.fused_moe"


def _scale_mode(is_on: Any, given: Arguments) -> Arguments:
    """The guard was always on, and the files' decoder layers make up for it."""
    modes = sys.modules[f"{_MOE}.layer"].RoutedScaleMode
    return {"routed_scale_mode": modes.OUTPUT_FP16_GUARD if is_on else modes.ROUTER}


def _with_no_gate(is_gated: Any, given: Arguments) -> Arguments:
    name = given.get("activation", "silu").removesuffix("_no_mul")
    return {} if is_gated else {"activation": Derived(f"{name}_no_mul")}


# One target for both names: a function has one set of declarations.
layer = declare(f"{_MOE}.layer:FusedMoE", "model_files")
_CALL = "\nFusedMoE(num_experts=4, top_k=2, hidden_size=64, intermediate_size=32, {}=1)"
_old = "apply_routed_scale_to_output"
layer.translate(_old, "0.34.0", "routed_scale_mode", adapter=_scale_mode, example=_CALL.format(_old))
_example = _CALL.replace("{}=1", "is_act_and_mul=False")
layer.translate("is_act_and_mul", "0.23.0", "activation", True, adapter=_with_no_gate, example=_example)
layer.unused("routing_method_type", "0.14.1", "the router works it out", example=_CALL.format("routing_method_type"))

runner = declare(f"{_MOE}.runner.moe_runner:MoERunner", "model_files").of("attribute")
runner.translate(
    "is_internal_router", "0.27.1", "gate is not None", read=lambda own: getattr(own, "gate", None) is not None
)


def _is_fusing() -> bool:
    from vllm._aiter_ops import rocm_aiter_ops

    return bool(rocm_aiter_ops.is_fusion_moe_shared_experts_enabled())


def _fused_layers(value: Any, given: Arguments) -> Arguments:
    is_on = _is_fusing() if given.get("enabled") is None else given["enabled"]
    return {"fused_shared_expert_layers": Derived(range(sys.maxsize if is_on else 0))}


fuse = declare("vllm.model_executor.models.utils:maybe_fuse_shared_experts", "model_files")
fuse.add("fused_shared_expert_layers", "0.33.0", "they are all the layers, or none", adapter=_fused_layers)
fuse.translate("enabled", "0.33.0", "fused_shared_expert_layers, which lists them", adapter=_fused_layers)

_why = "a stand-in does what it did"
declare(f"{_MOE}.utils:is_model_fused_shared_expert_compatible").stand_in("0.33.0", _why, "models")
declare("vllm.model_executor.models.qwen3_next:_is_shared_expert_fse_compatible").stand_in("0.28.0", _why, "models")
_path = "vllm.model_executor.model_loader.mtp_validation:is_mtp_completeness_check_enabled"
declare(_path).stand_in("0.33.0", "a stand-in says no during an update of the weights", "models")


@fix(
    "expert-mapping-of-one-layer",
    f"{_MOE}.layer:fused_moe_make_expert_params_mapping",
    last="0.23.0",
    audience=CALLERS,
    patch="model_files",
    example='fused_moe_make_expert_params_mapping(self, "w1", "w2", "w3", 8)',
    needs=lambda found: "routed_experts_prefix" in accepted_keywords(found.value),
)
def name_own_weights(wrapped: Function, model: Any, *args: Any, **kwargs: Any) -> Any:
    """The names had no ``routed_experts``. They still have none in a model that is built of the stand-in."""
    ours = sys.modules.get(experts.STAND_IN)
    if ours and len(args) < 6 and any(ours.FusedMoE in type(each).__mro__ for each in model.modules()):
        kwargs.setdefault("routed_experts_prefix", "")
    return wrapped(model, *args, **kwargs)


@fix(
    "fused-shared-experts",
    f"{_MOE}.layer:FusedMoEFactory",
    last="0.28.0",
    audience=OLD_CALLERS,
    patch="model_files",
    example="FusedMoE(…, shared_experts=None, n_shared_experts=1)",
)
def refuse_fusion(wrapped: Function, /, *args: Any, **kwargs: Any) -> Any:
    """On ROCm, a variable made the layer hold the shared experts. That is refused, as they would now be left out."""
    if kwargs.get("n_shared_experts") and "fuse_shared_experts" not in kwargs and _is_fusing():
        raise TypeError(
            "After vLLM 0.28.0, shared experts are fused only with fuse_shared_experts=True. "
            "Pass that, or set VLLM_ROCM_USE_AITER_FUSION_SHARED_EXPERTS=0."
        )
    return wrapped(*args, **kwargs)


@fix(
    "experts-with-no-gate",
    f"{_MOE}.layer:FusedMoEFactory",
    last="0.31.0",
    audience=CALLERS,
    patch="model_files",
    example='FusedMoE(…, activation="relu2_no_mul", ckpt_names=("up_proj", "down_proj", ""))',
)
def name_no_third_weight(wrapped: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Experts with no gate have two weights, and the name of a third was ignored. It must now be None."""
    if str(kwargs.get("activation")).lower().endswith("_no_mul"):
        kwargs["ckpt_names"] = (*kwargs.get("ckpt_names", ("gate_proj", "down_proj"))[:2], None)
    return wrapped(*args, **kwargs)
