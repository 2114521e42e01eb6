"""The layers that model files build: those of vLLM's own models, poolers and latent attention."""

from aliasing.changes import ON_DEMAND, declare, since

_LAYERS, _MODELS = "vllm.model_executor.layers", "vllm.model_executor.models"

layer = declare(f"{_MODELS}.llama:LlamaDecoderLayer", "model_files")
_why = "the engine's own is passed, with the parts that were given"
layer.add("vllm_config", "0.10.2", _why, adapter="models.layers:whole_config")
_order = "config cache_config quant_config prefix"
_example = "config = mock.Mock(['hidden_size'])\nLlamaDecoderLayer(config, cache_config=None, prefix='a')"
layer.reorder("0.10.2", _order, when=lambda args, kwargs: not hasattr(args[0], "model_config"), example=_example)
for name in ("cache_config", "quant_config"):
    layer.unused(name, "0.10.2", "vllm_config has it")

_HOOKS = {"": "models.layers:take_old_layers"}
_why = "one that takes the parts of the configuration is given them"
declare(f"{_MODELS}.llama:LlamaModel", "model_files", _HOOKS).behaviour(
    "the layer_type of LlamaModel", "0.10.2", _why, for_all=True
)

for path, new, adapter in (
    ("llama:LlamaAttention", "the config's rope_parameters", "rope_in_config"),
    ("qwen3:Qwen3Attention", "rope_parameters", "rope_as_parameters"),
):
    attention = declare(f"{_MODELS}.{path}", "model_files")
    for name in ("rope_theta", "rope_scaling"):
        attention.translate(name, "0.11.2", new, adapter=f"models.layers:{adapter}", example="None")

latent = declare(f"{_LAYERS}.mla:MLAModules", "model_files")
for name, value in (("indexer", None), ("is_sparse", False), ("topk_indices_buffer", None)):
    latent.add(name, "0.10.2", "attention is dense", convert=lambda *_, found={name: value}: found)

_HOOKS = {"": "models.poolers:add_builders", f"{_LAYERS}.pooler:DispatchPooler": "models.poolers:take_old_tasks"}
member = declare(f"{_LAYERS}.pooler:Pooler", "model_files", _HOOKS).of("attribute")
for name, last in since("encode@0.11.0 embed@0.13.0 classify@0.13.0 token_embed@0.13.0 token_classify@0.13.0"):
    _new = f"pooler_for_{name.replace('encode', 'token_classify')}(…)"
    member.translate(f"for_{name}", last, _new, by_hook=True, example=f"Pooler.for_{name}")

default = declare(f"{_MODELS}.interfaces_base:default_pooling_type", "model_files")
_new = "seq_pooling_type or tok_pooling_type"
default.translate("pooling_type", "0.13.0", _new, adapter="models.poolers:default_type", example="'CLS'")
default.reorder("0.13.0", "pooling_type", example="\ndefault_pooling_type('CLS')")

activation = declare(f"{_LAYERS}.activation:get_act_fn", "model_files")
activation.reorder("0.6.3.post1", "act_fn_name quant_config intermediate_size", example="\nget_act_fn('gelu', None, 8)")
for name in ("quant_config", "intermediate_size", "input_is_parallel", "params_dtype"):
    activation.unused(
        name, "0.6.3.post1", "no quantization scales an activation now", example=f"\nget_act_fn('gelu', {name}=None)"
    )

compiled = declare("vllm.compilation.decorators:support_torch_compile", ON_DEMAND)
declare("vllm.compilation.decorators:_support_torch_compile", "model_files", {"": "models.building:name_positions"})
compiled.unused("shape_invariants", "0.20.2", "they were only hints to the compiler")

declare("vllm.utils:direct_register_custom_op", "model_files", {"": "models.building:keep_first_operator"})
