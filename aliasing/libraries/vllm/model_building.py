"""What vLLM's layers and loader did otherwise while an old model file was built and loaded."""

import inspect
import sys
from typing import Any

from aliasing.libraries import fix
from aliasing.libraries.vllm.parts import model_files, rope
from aliasing.patching.callees import accepted_keywords
from aliasing.patching.edits import Found, UnknownShape
from aliasing.patching.fixes import CALLERS, OLD_PLUGINS, OLD_WORK, PLUGINS, always
from aliasing.patching.wrappers import Function
from aliasing.plan.releases import VLLM
from aliasing.runtime import notices
from aliasing.runtime.packages import OWN, PACKAGES

_LAYERS = "vllm.model_executor.layers"


@fix(
    "unnamed-attention",
    "vllm.attention.layer:Attention.__init__",
    last="0.6.4.post1",
    audience=PLUGINS,
    patch="model_files",
    example="Attention(num_heads, head_dim, scaling)",
)
def name_attention(wrapped: Function, layer: Any, /, *args: Any, **kwargs: Any) -> None:
    """An attention layer needed no name. Its cache is now found by one."""
    if model_files.is_building() and len(args) < 10 and not kwargs.get("prefix"):
        kwargs["prefix"] = model_files.next_layer_name()
    wrapped(layer, *args, **kwargs)


def _has_new_dynamic_rope(found: Found) -> bool:
    if (dynamic := getattr(found.module, "DynamicNTKScalingRotaryEmbedding", None)) is None:
        raise UnknownShape("the class of dynamic rope is not beside get_rope")
    return "max_trained_positions" in accepted_keywords(dynamic)


@fix(
    "dynamic-rope",
    f"{_LAYERS}.rotary_embedding:get_rope",
    last="0.21.0",
    audience=OLD_WORK,
    patch="model_files",
    example='"rope_scaling": {"rope_type": "dynamic", "factor": 2.0}',
    needs=_has_new_dynamic_rope,
)
def keep_dynamic_rope(wrapped: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Its base was that for ``factor`` times the trained length. vLLM now takes that for the trained length itself."""
    given = {
        **dict(zip(("head_size", "max_position", "is_neox_style", "rope_parameters"), args, strict=False)),
        **kwargs,
    }
    settings = given.get("rope_parameters") or {}
    if settings.get("rope_type") != "dynamic" or settings.keys() & {"alpha", "max_trained_positions"} or len(args) > 4:
        return wrapped(*args, **kwargs)
    trained = given["max_position"]
    settings = {**settings, "max_trained_positions": trained}
    return wrapped(**{**given, "max_position": trained * settings["factor"], "rope_parameters": settings})


@fix(
    "scale-of-yarn",
    f"{_LAYERS}.rotary_embedding:get_rope",
    last="0.29.0",
    audience=OLD_WORK,
    patch="model_files",
    example='"rope_scaling": {"rope_type": "yarn", "factor": 4.0, "attn_factor": 0.88}',
)
def keep_yarn_scale(wrapped: Function, /, *args: Any, **kwargs: Any) -> Any:
    """YaRN read ``attn_factor`` and ``apply_yarn_scaling``, which vLLM now ignores."""
    given = inspect.signature(wrapped).bind(*args, **kwargs).arguments
    settings = dict(given.get("rope_parameters") or {})
    rope.translate_yarn(settings)
    return wrapped(**{**given, "rope_parameters": settings or None})


@fix(
    "weights-never-loaded",
    "vllm.model_executor.model_loader.default_loader:DefaultModelLoader.track_weights_loading",
    last="0.20.2",
    audience=OLD_PLUGINS,
    patch="model_files",
    example="def load_weights(self, weights): ...",
)
def demand_all_weights(
    wrapped: Function, loader: Any, model: Any, loaded: set[str] | None, *args: Any, **kwargs: Any
) -> None:
    """A weight that was never loaded was an error.

    vLLM now excuses every layer that has a quantization method, and each linear layer has one.
    """
    if loaded is not None and not kwargs.get("quantized") and demand_all_weights.is_for(PACKAGES.of_class(type(model))):
        names = {name for name, each in model.named_parameters() if each.numel() > 1}
        if missing := sorted(names - loaded):
            raise ValueError(f"These weights were not in the checkpoint, or were not loaded from it: {missing}")
    wrapped(loader, model, loaded, *args, **kwargs)


@fix(
    "models-with-no-attention",
    "vllm.config:VllmConfig.try_verify_and_update_config",
    last="0.10.2",
    audience=PLUGINS,
    patch="model_files",
    example='ModelRegistry.register_model("MyMambaForCausalLM", MyMambaForCausalLM)',
)
def configure_states(wrapped: Function, config: Any) -> None:
    """The cache of a model without attention was sized, though vLLM did not know its architecture by name."""
    wrapped(config)
    model = config.model_config
    is_unsized = getattr(config.cache_config, "mamba_block_size", 0) is None
    if is_unsized and model is not None and model.is_attention_free and model.has_inner_state:
        from vllm.model_executor.models.config import MambaModelConfig

        MambaModelConfig.verify_and_update_config(config)


@fix(
    "compiled-model-from-parts",
    "vllm.compilation.decorators:_support_torch_compile",
    last="0.6.3.post1",
    audience=PLUGINS,
    patch="model_files",
    example="@support_torch_compile\nclass Model:\n    def __init__(self, config, cache_config=None): ...",
)
def name_positions(wrapped: Function, cls: Any, *args: Any, **kwargs: Any) -> Any:
    """A compiled model took the parts of the configuration, also by position.

    The decorator now checks positional arguments against annotations that are one place off.
    """
    names = [] if PACKAGES.of_class(cls).is_current() else list(inspect.signature(cls.__init__).parameters)[1:]
    cls = wrapped(cls, *args, **kwargs)
    if names[:1] == ["config"] and "vllm_config" not in names:
        init = cls.__init__
        cls.__init__ = lambda self, *args, **kwargs: init(self, **dict(zip(names, args, strict=False)), **kwargs)
    return cls


@fix(
    "operators-of-a-copied-file",
    "vllm.utils:direct_register_custom_op",
    last="0.34.0",
    audience=CALLERS,
    patch="model_files",
    example='direct_register_custom_op("sequence_parallel_chunk", chunk, [])',
    needs=always,
)
def keep_first_operator(wrapped: Function, op_name: str, *args: Any, **kwargs: Any) -> Any:
    """A copy of a model file registered its operators. vLLM may have moved those to where it always loads them."""
    if kwargs.get("target_lib") or len(args) >= 4 or not hasattr(sys.modules["torch"].ops.vllm, op_name):
        return wrapped(op_name, *args, **kwargs)
    message = f"vLLM has its own operator vllm::{op_name}. Calls reach that, and not this one; rename it to keep it."
    return notices.legacy_use(f"vllm::{op_name}", message=message, always_warn=True)


@fix(
    "names-of-copied-layers",
    "vllm.model_executor.custom_op:CustomOp.register",
    "vllm.model_executor.custom_op:PluggableLayer.register",
    last="0.34.0",
    audience=PLUGINS,
    patch="model_files",
    example='@PluggableLayer.register("bailing_moe_linear_attention")\nclass Own(PluggableLayer): ...',
    needs=lambda found: hasattr(found.module, "op_registry"),
)
def share_name(wrapped: Function, /, *args: Any, **kwargs: Any) -> Function:
    """A model file named its layers. vLLM may now load one of the same name, and the two then share its switch."""
    register, name = wrapped(*args, **kwargs), kwargs.get("name") or args[1]
    registry = sys.modules["vllm.model_executor.custom_op"].op_registry

    def decorate(layer: type) -> Any:
        authors = [PACKAGES.of_class(each) for each in (layer, registry.get(name, layer))]
        if OWN[VLLM] in authors and not all(each.is_current() for each in authors):
            del registry[name]
        return register(layer)

    return decorate
