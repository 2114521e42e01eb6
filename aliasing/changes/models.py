"""What out-of-tree model files define and call."""

from typing import Any

from aliasing.changes import declare
from aliasing.plan.change import Arguments, Convert, Refused

_LAYERS, _MODELS = "vllm.model_executor.layers", "vllm.model_executor.models"


def _is_old_rope_call(value: Any, given: Arguments) -> Arguments:
    if "rotary_dim" not in given or ("base" in given and "rope_parameters" in given):
        raise Refused("get_rope takes either rotary_dim and base, or rope_parameters")
    return {}


def _has_number_at(index: int, args: tuple[Any, ...]) -> bool:
    """Where there is now ``is_neox_style``."""
    return len(args) > index and not isinstance(args[index], bool)


def _kept_as(name: str) -> Convert:
    return lambda value, given: {f"self.{name}": value}


_HOOKS = {
    f"{_MODELS}.registry:_ModelInfo": "models.classes:adapt_inspection",
    f"{_MODELS}.registry:_LazyRegisteredModel": "models.classes:adapt_loading",
}
model = declare(f"{_MODELS}.interfaces_base:VllmModel", "model_files", _HOOKS)
model.of("override").translate(
    "get_input_embeddings",
    "0.11.0",
    "embed_input_ids",
    by_hook=True,
    example="""class Model:
    def __init__(self, vllm_config, prefix=""): ...
    def get_input_embeddings(self, input_ids): ...
    def forward(self, input_ids, positions): ...
    def compute_logits(self, hidden_states): ...
vllm.model_executor.models.registry._ModelInfo.from_model_cls(Model)
Model.embed_input_ids""",
)

rope = declare(f"{_LAYERS}.rotary_embedding:get_rope", "model_files")
_TAIL = "dtype partial_rotary_factor dual_chunk_attention_config"
rope.reorder(
    "0.11.2",
    f"head_size rotary_dim max_position base is_neox_style rope_scaling {_TAIL}",
    when=lambda args, kwargs: _has_number_at(2, args) and _has_number_at(3, args),
    example="get_rope(64, 64, 16, 500, False)",
)
rope.reorder(
    "0.12.0",
    f"head_size rotary_dim max_position is_neox_style rope_parameters {_TAIL}",
    when=lambda args, kwargs: _has_number_at(2, args) or "max_position" in kwargs,
    example="get_rope(64, 64, 16, True, {'rope_theta': 500})",
)
_ROPE = {"base": "0.11.2", "rope_scaling": "0.11.2", "rotary_dim": "0.12.0", "partial_rotary_factor": "0.12.0"}
for name, last in _ROPE.items():
    rope.translate(
        name,
        last,
        "rope_parameters",
        convert=_is_old_rope_call,
        adapter="models.rope:parameters",
        example="get_rope(64, max_position=16, rotary_dim=64, base=500, rope_scaling=None, partial_rotary_factor=0.5)",
    )
rope.refuse("dual_chunk_attention_config", "0.34.0", "dual chunk attention is gone", None)
rope.reorder(
    "0.34.0",
    "head_size max_position is_neox_style rope_parameters dtype dual_chunk_attention_config",
    when=lambda args, kwargs: isinstance(args[5], dict),
    example="get_rope(64, 16, True, None, None, {'chunk_size': 8})",
)

loader = declare(f"{_MODELS}.utils:AutoWeightsLoader", "model_files", {"": "models.weights:adapt_loader"})
for name in ("skip_prefixes", "skip_substrs"):
    loader.translate(name, "0.28.0", "a WeightsMapper that maps them to None", convert=_kept_as(name))

_HOOKS = {"": "models.weights:adapt_quantization"}
quantization = declare(f"{_LAYERS}.quantization.base_config:QuantizationConfig", "model_files", _HOOKS)
quantization.of("attribute").translate("get_cache_scale", "0.22.1", "get_cache_scale_mapper", by_hook=True)

experts = declare(f"{_LAYERS}.fused_moe.layer:FusedMoE", "model_files", {"": "models.weights:adapt_experts"})
declare(experts.path, "model_files", {"": "models.expert_members:forward_members"})
_example = "FusedMoE.make_expert_params_mapping('w1', 'w2', 'w3', 2)"
_new = "fused_moe_make_expert_params_mapping(model, …)"
experts.of("attribute").translate("make_expert_params_mapping", "0.23.0", _new, by_hook=True, example=_example)
_why = "an empty one is passed, as vLLM looks in it only for layers that LoRA has wrapped"
mapping = experts.method("make_expert_params_mapping")
mapping.add("model", "0.13.0", _why, by_hook=True, example=_example)
_order = "ckpt_gate_proj_name ckpt_down_proj_name ckpt_up_proj_name num_experts"
mapping.reorder("0.13.0", _order, when=lambda args, kwargs: isinstance(args[0], str), by_hook=True, example=_example)

interleaved = declare("vllm.transformers_utils.config:is_interleaved")
interleaved.stand_in("0.26.0", "a stand-in reads the config's layer_types", "models.layer_types:is_interleaved")
