"""The layers that model files build: those of vLLM's own models, poolers and latent attention."""

from typing import Any

from aliasing.libraries import ON_DEMAND, declare, fix, since
from aliasing.libraries.vllm.parts import layers
from aliasing.libraries.vllm.stand_ins import poolers
from aliasing.patching import members
from aliasing.patching.callees import accepted_keywords
from aliasing.patching.edits import Edits, Found
from aliasing.patching.fixes import CALLERS, PLUGINS, always
from aliasing.patching.members import Member
from aliasing.patching.wrappers import Function
from aliasing.runtime import notices

_LAYERS, _MODELS = "vllm.model_executor.layers", "vllm.model_executor.models"

layer = declare(f"{_MODELS}.llama:LlamaDecoderLayer", "model_files")
_why = "the engine's own is passed, with the parts that were given"
layer.add("vllm_config", "0.10.2", _why, adapter=layers.whole_config)
_order = "config cache_config quant_config prefix"
_example = "config = mock.Mock(['hidden_size'])\nLlamaDecoderLayer(config, cache_config=None, prefix='a')"
layer.reorder("0.10.2", _order, when=lambda args, kwargs: not hasattr(args[0], "model_config"), example=_example)
for name in ("cache_config", "quant_config"):
    layer.unused(name, "0.10.2", "vllm_config has it")

for path, new, adapter in (
    ("llama:LlamaAttention", "the config's rope_parameters", layers.rope_in_config),
    ("qwen3:Qwen3Attention", "rope_parameters", layers.rope_as_parameters),
):
    attention = declare(f"{_MODELS}.{path}", "model_files")
    for name in ("rope_theta", "rope_scaling"):
        attention.translate(name, "0.11.2", new, adapter=adapter, example="None")

latent = declare(f"{_LAYERS}.mla:MLAModules", "model_files")
for name, value in (("indexer", None), ("is_sparse", False), ("topk_indices_buffer", None)):
    latent.add(name, "0.10.2", "attention is dense", convert=lambda *_, found={name: value}: found)

member = declare(f"{_LAYERS}.pooler:Pooler", "model_files").of("attribute")
for name, last in since("encode@0.11.0 embed@0.13.0 classify@0.13.0 token_embed@0.13.0 token_classify@0.13.0"):
    _new = f"pooler_for_{name.replace('encode', 'token_classify')}(…)"
    member.translate(f"for_{name}", last, _new, by_hook=True, example=f"Pooler.for_{name}")

default = declare(f"{_MODELS}.interfaces_base:default_pooling_type", "model_files")
_new = "seq_pooling_type or tok_pooling_type"
default.translate("pooling_type", "0.13.0", _new, adapter=poolers.default_type, example="'CLS'")
default.reorder("0.13.0", "pooling_type", example="\ndefault_pooling_type('CLS')")

activation = declare(f"{_LAYERS}.activation:get_act_fn", "model_files")
activation.reorder("0.6.3.post1", "act_fn_name quant_config intermediate_size", example="\nget_act_fn('gelu', None, 8)")
for name in ("quant_config", "intermediate_size", "input_is_parallel", "params_dtype"):
    activation.unused(
        name, "0.6.3.post1", "no quantization scales an activation now", example=f"\nget_act_fn('gelu', {name}=None)"
    )

compiled = declare("vllm.compilation.decorators:support_torch_compile", ON_DEMAND)
compiled.unused("shape_invariants", "0.20.2", "they were only hints to the compiler")


@fix(
    "layer-type-from-parts",
    f"{_MODELS}.llama:LlamaModel.__init__",
    last="0.10.2",
    audience=PLUGINS,
    patch="model_files",
    example="LlamaModel(vllm_config=vllm_config, layer_type=MyDecoderLayer)",
)
def take_old_layers(wrapped: Function, /, *args: Any, **kwargs: Any) -> None:
    """A ``layer_type`` was given the parts of the configuration, and not the whole."""
    names = accepted_keywords(cls) if isinstance(cls := kwargs.get("layer_type"), type) else ()
    if "cache_config" in names and "vllm_config" not in names:
        notices.legacy_use("a decoder layer's (config, cache_config, quant_config)", "vllm_config")
        kwargs["layer_type"] = layers.built_from_parts(cls)
    wrapped(*args, **kwargs)


@fix(
    "pooler-builders",
    f"{_LAYERS}.pooler:Pooler",
    last="0.13.0",
    audience=CALLERS,
    patch="model_files",
    example="Pooler.for_embed(pooler_config)",
    needs=lambda found: members.definer(found.value, "for_encode") is None,
    setup=True,
)
def add_builders(found: Found, edits: Edits) -> None:
    """``Pooler`` had a static method that built one for each task."""
    for name in (name for name in vars(poolers.Builders) if name.startswith("for_")):
        members.add(found.value, Member(name, add_builders.change.last, vars(poolers.Builders)[name].__get__), edits)


@fix(
    "old-pooling-tasks",
    f"{_LAYERS}.pooler:DispatchPooler.__init__",
    last="0.19.1",
    audience=CALLERS,
    patch="model_files",
    example='DispatchPooler({"encode": Pooler.for_encode(pooler_config)})',
    needs=always,
)
def take_old_tasks(wrapped: Function, pooler: Any, poolers_by_task: Any) -> None:
    """There were the tasks "encode" and "score"."""
    given = dict(poolers_by_task)
    for old, new in (("encode", "token_classify"), ("score", "classify")):
        if old in given and old not in given[old].get_supported_tasks():
            notices.legacy_use(f"DispatchPooler({{{old!r}: …}})", repr(new))
            given.setdefault(new, given.pop(old))
    wrapped(pooler, given)
