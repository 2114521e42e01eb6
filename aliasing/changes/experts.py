"""``FusedMoE``, and what was built on it."""

from aliasing.changes import declare

_MOE = "vllm.model_executor.layers.fused_moe"

_HOOKS = {
    "": "models.weights:adapt_experts",
    f"{_MOE}.runner.moe_runner:MoERunner": "models.expert_members:forward_members",
}
experts = declare(f"{_MOE}.layer:FusedMoE", "model_files", _HOOKS)
_example = "FusedMoE.make_expert_params_mapping('w1', 'w2', 'w3', 2)"
_new = "fused_moe_make_expert_params_mapping(model, …)"
experts.of("attribute").translate("make_expert_params_mapping", "0.23.0", _new, by_hook=True, example=_example)
_why = "an empty one is passed, as vLLM looks in it only for layers that LoRA has wrapped"
mapping = experts.method("make_expert_params_mapping")
mapping.add("model", "0.13.0", _why, by_hook=True, example=_example)
_order = "ckpt_gate_proj_name ckpt_down_proj_name ckpt_up_proj_name num_experts"
mapping.reorder("0.13.0", _order, when=lambda args, kwargs: isinstance(args[0], str), by_hook=True, example=_example)
UNREDUCED = experts.behaviour(
    "the sum over ranks in FusedMoE", "0.19.1", "it is left to the model, unless it is asked for"
)
declare(experts.path, "model_files", {"": "models.expert_sums:keep_default"})

declare(experts.path).stand_in(
    "0.26.0", "a stand-in is one layer again, around vLLM's runner", "models.expert_members:FusedMoE"
)
_why = "a stand-in runs the shared experts beside a FusedMoE"
declare(f"{_MOE}.shared_fused_moe:SharedFusedMoE").stand_in("0.19.1", _why, "models.experts:SharedFusedMoE")
