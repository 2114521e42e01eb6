"""What holds while the model of an out-of-tree file is being built."""

import contextlib
import itertools
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

from aliasing import libraries
from aliasing.libraries import resolvers
from aliasing.patching.edits import Edits
from aliasing.patching.fixes import is_restored
from aliasing.patching.wrappers import Function, intercept
from aliasing.runtime import callers
from aliasing.runtime.packages import Package

#: It counts the file's unnamed attention layers.
_LAYERS: ContextVar[Iterator[int] | None] = ContextVar("aliasing_model_file", default=None)
#: Each with the kind of layer that it was for, and its name there.
_OF_GEMMA_4 = {
    "head_dim": ("sliding_attention", "head_dim"),
    "num_key_value_heads": ("sliding_attention", "num_key_value_heads"),
    "global_head_dim": ("full_attention", "head_dim"),
    "num_global_key_value_heads": ("full_attention", "num_key_value_heads"),
}
_BLOCKS = {"linear_attention": "mamba", "full_attention": "attention"}


def is_building() -> bool:
    return _LAYERS.get() is not None


def next_layer_name() -> str:
    return f"unnamed.{next(_LAYERS.get() or itertools.count())}.attn"


@contextlib.contextmanager
def building(author: Package) -> Iterator[None]:
    from vllm import config

    whole = getattr(config, "get_current_vllm_config_or_none", config.get_current_vllm_config)()
    text, edits = getattr(getattr(whole, "model_config", None), "hf_text_config", None), Edits()
    token = _LAYERS.set(_LAYERS.get() or itertools.count())
    try:
        if text and (lent := _windows(text)) and is_restored(libraries.named("interleaved_sliding_window"), author):
            for name, value in lent.items():
                edits.put(vars(text), name, value)
        if hasattr(text, "layers_block_type") and is_restored(libraries.named("the layers of a Mamba hybrid"), author):
            intercept(type(text), "__getattribute__", _read_old_blocks, edits)
        behaviour, read = _BY_LAYER.get(getattr(text, "model_type", ""), ("", None))
        if read and is_restored(libraries.named(behaviour), author):
            intercept(type(text), "__getattribute__", read, edits)
        with callers.working_for(author):
            yield
    except AttributeError as error:
        if last := _last_with_own_config(type(error.obj)):
            error.args = (f"{error}. vLLM had a class of that name until release {last}; this one is transformers'.",)
        raise
    finally:
        _LAYERS.reset(token)
        edits.undo()


def _last_with_own_config(cls: type) -> str:
    """The last release that read such a checkpoint with a config class of its own, which had other fields."""
    resolver = resolvers.installed()
    if resolver is None or not cls.__module__.startswith("transformers.models."):
        return ""
    own = (each for each in resolver.catalog.named([cls.__name__]) if ".configs." in each.place.module)
    return next(
        (each.last or "" for each in own if resolver.has_ended(each) and not resolver.definition(each.place)), ""
    )


def _read_old_blocks(wrapped: Function, config: Any, name: str) -> Any:
    """transformers 5 has renamed the kinds of layer of a Mamba hybrid. vLLM's own layers read the new names."""
    value = wrapped(config, name)
    is_old = name in ("layers_block_type", "layer_types") and callers.direct().is_client
    return [_BLOCKS.get(each, each) for each in value] if is_old and value else value


def _read_sizes_of_heads(wrapped: Function, config: Any, name: str) -> Any:
    if name not in _OF_GEMMA_4 or not vars(config).get("_heterogeneity_spec") or not callers.direct().is_client:
        return wrapped(config, name)
    kind, field = _OF_GEMMA_4[name]
    return getattr(config.per_layer_config[config.layer_types.index(kind)], field)


def _read_one_rope(wrapped: Function, config: Any, name: str) -> Any:
    """The file takes only the base from it for the sliding layers."""
    value = wrapped(config, name)
    return value.get("full_attention", value) if name == "rope_parameters" and callers.direct().is_client else value


#: By model_type: settings that later releases of transformers 5 keep for each layer, or for each kind of layer.
_BY_LAYER = {
    "gemma4_text": ("the sizes of Gemma 4's heads", _read_sizes_of_heads),
    "olmo3": ("OLMo 3's one rope", _read_one_rope),
}


def _windows(config: Any) -> dict[str, Any]:
    """vLLM put these on the config of a model that has a sliding window in only some of its layers."""
    kinds = list(getattr(config, "layer_types", None) or ())
    if not {"sliding_attention", "full_attention"} <= set(kinds):
        return {}
    old = {
        "interleaved_sliding_window": config.sliding_window,
        "sliding_window_pattern": kinds.index("full_attention") + 1,
    }
    return {name: value for name, value in old.items() if name not in vars(config)}
