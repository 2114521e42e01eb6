"""What out-of-tree model files define and call."""

from typing import Any

from aliasing.libraries import declare
from aliasing.libraries.vllm.parts import rope as rope_calls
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


model = declare(f"{_MODELS}.interfaces_base:VllmModel", "model_files")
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

_GET_ROPE = f"{_LAYERS}.rotary_embedding:get_rope"
rope = declare(_GET_ROPE, "model_files")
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
        adapter=rope_calls.parameters,
        example="get_rope(64, max_position=16, rotary_dim=64, base=500, rope_scaling=None, partial_rotary_factor=0.5)",
    )
rope.refuse("dual_chunk_attention_config", "0.34.0", "dual chunk attention is gone", None)
rope.reorder(
    "0.34.0",
    "head_size max_position is_neox_style rope_parameters dtype dual_chunk_attention_config",
    when=lambda args, kwargs: isinstance(args[5], dict),
    example="get_rope(64, 16, True, None, None, {'chunk_size': 8})",
)

loader = declare(f"{_MODELS}.utils:AutoWeightsLoader", "model_files")
for name in ("skip_prefixes", "skip_substrs"):
    loader.translate(name, "0.28.0", "a WeightsMapper that maps them to None", convert=_kept_as(name))

quantization = declare(f"{_LAYERS}.quantization.base_config:QuantizationConfig", "model_files")
quantization.of("attribute").translate("get_cache_scale", "0.22.1", "get_cache_scale_mapper", by_hook=True)

_example = "def forward(self, input_ids, positions, kv_caches, attn_metadata): ..."
CACHES = model.behaviour(
    "forward(kv_caches, attn_metadata)", "0.7.3", "it is given None for each", _example, for_all=True
)
_why, _example = (
    "it is called for embed_multimodal, with its media by request",
    "def get_multimodal_embeddings(self, **kwargs): ...",
)
MEDIA = model.behaviour("get_multimodal_embeddings", "0.11.0", _why, _example, for_all=True)
_why = "a model file finds it on its config"
model.behaviour("interleaved_sliding_window", "0.10.0", _why, "config.interleaved_sliding_window")
_why = 'its config names them "mamba" and "attention"'
model.behaviour("the layers of a Mamba hybrid", "0.25.1", _why, "config.layers_block_type[index]")
_why = "a model file finds it on its config, and not by layer"
model.behaviour("the sizes of Gemma 4's heads", "0.27.1", _why, "config.global_head_dim")
model.behaviour("OLMo 3's one rope", "0.25.1", _why, 'config.rope_parameters["rope_theta"]')

interleaved = declare("vllm.transformers_utils.config:is_interleaved")
interleaved.stand_in("0.26.0", "a stand-in reads the config's layer_types", "layer_types")
