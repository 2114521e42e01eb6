"""``hf_overrides={"rope_scaling": …, "rope_theta": …}``, which is also where those two keywords are sent.

Since 0.12 vLLM's models read ``rope_parameters``. Unadapted, these overrides are ignored, or, under transformers 5,
``rope_scaling`` replaces the whole of that dict and the model's rotary base with it.
The length that YaRN gives a model has changed too.
"""

from __future__ import annotations

import copy
import inspect
import sys
from collections.abc import Mapping
from typing import Any

from aliasing.libraries import fix
from aliasing.libraries.transformers.parts import rope
from aliasing.patching.callees import accepted_keywords
from aliasing.patching.edits import Edits, Found, UnknownShape
from aliasing.patching.fixes import OLD_WORK, WORK
from aliasing.patching.wrappers import Function, wrap
from aliasing.runtime import notices

_CONFIGS = "vllm.transformers_utils.config"
_OLD = ("rope_scaling", "rope_theta")
_UNKNOWN = "ModelConfig applies hf_overrides in an unknown way"


def _reads_parameters(found: Found) -> bool:
    return hasattr(sys.modules.get(_CONFIGS), "patch_rope_parameters")


@fix(
    "rotary-values",
    f"{_CONFIGS}:get_config",
    last="0.11.2",
    audience=WORK,
    patch="engine_args",
    example='LLM(model, hf_overrides={"rope_theta": 5e5})',
    needs=_reads_parameters,
)
def override_values(wrapped: Function, /, *args: Any, **kwargs: Any) -> Any:
    """An override of ``rope_theta``, or of ``rope_scaling`` by None, took effect."""
    old, rest = _split(kwargs.get("hf_overrides_kw") or {})
    if not old:
        return wrapped(*args, **kwargs)
    config = wrapped(*args, **{**kwargs, "hf_overrides_kw": rest})
    _override(config, old)
    return config


@fix(
    "rotary-dicts",
    "vllm.config:ModelConfig",
    last="0.11.2",
    audience=WORK,
    patch="engine_args",
    example='LLM(model, hf_overrides={"rope_scaling": {"rope_type": "linear", "factor": 2}})',
    needs=_reads_parameters,
    setup=True,
)
def override_dicts(found: Found, edits: Edits) -> None:
    """An override of ``rope_scaling`` took effect, and kept the model's rotary base."""

    def apply(wrapped: Function, own: Any, config: Any, overrides: Mapping[str, Any]) -> Any:
        return wrapped(own, config, _take_old(config, overrides) if override_dicts.is_asked_for() else overrides)

    def refuse(wrapped: Function, own: Any, /, *args: Any, **kwargs: Any) -> Any:
        if isinstance(own.hf_overrides, Mapping) and _split(own.hf_overrides)[0] and override_dicts.is_asked_for():
            raise TypeError(f"aliasing cannot adapt rope_scaling or rope_theta: {_UNKNOWN}. Use rope_parameters.")
        return wrapped(own, *args, **kwargs)

    passes_values = "hf_overrides_kw" in accepted_keywords(sys.modules[_CONFIGS].get_config)
    if not passes_values or not hasattr(found.value, "_apply_dict_overrides"):
        wrap(found.value, "__post_init__", refuse, edits)
        raise UnknownShape(_UNKNOWN)
    wrap(found.value, "_apply_dict_overrides", apply, edits)


def _split(overrides: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    old = {} if "rope_parameters" in overrides else {key: overrides[key] for key in _OLD if key in overrides}
    return old, {key: value for key, value in overrides.items() if key not in old}


def _take_old(config: Any, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Apply the old keys, also those meant for a part such as ``text_config``, and return the others."""
    old, rest = _split(overrides)
    if old:
        _override(config, old)
    for key, value in rest.items():
        if isinstance(value, Mapping) and hasattr(part := getattr(config, key, None), "get_text_config"):
            rest[key] = _take_old(part, value)
    return rest


def _override(config: Any, old: Mapping[str, Any]) -> None:
    notices.legacy_use(f"hf_overrides[{min(old)!r}]", "hf_overrides['rope_parameters']")
    if not getattr(config, "rope_parameters", None):
        config = config.get_text_config()
    parameters = copy.deepcopy(getattr(config, "rope_parameters", None)) or {}
    settings = parameters[rope.GLOBAL_LAYERS] if rope.is_by_layer(parameters) else parameters
    if "rope_scaling" in old:
        kept = {key: settings[key] for key in rope.OWN_ATTRIBUTES if key in settings}
        settings.clear()
        settings.update({**kept, **(old["rope_scaling"] or {"rope_type": "default"})})
        config.rope_scaling = copy.deepcopy(old["rope_scaling"])
        if settings.get("rope_type", settings.get("type")) == "yarn":  # vLLM no longer works out the length from it.
            trained = settings.get("original_max_position_embeddings", config.max_position_embeddings)
            config.max_position_embeddings = int(trained * settings.get("factor", 1))
            settings["original_max_position_embeddings"] = trained
    if "rope_theta" in old:
        settings["rope_theta"] = config.rope_theta = old["rope_theta"]
    config.rope_parameters = parameters
    sys.modules[_CONFIGS].patch_rope_parameters(config)


@fix(
    "length-under-yarn",
    "vllm.config:_get_and_verify_max_len",
    last="0.29.0",
    audience=OLD_WORK,
    patch="engine_args",
    example='"rope_scaling": {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 32768}',
)
def stretch_the_length(wrapped: Function, /, *args: Any, **kwargs: Any) -> Any:
    """A model with YaRN was ``factor`` times its original length, whatever ``max_position_embeddings`` said.

    That is the size of its rotary table. vLLM scaled the variants of YaRN twice, past theirs, which is not restored.
    """
    given = inspect.signature(wrapped).bind(*args, **kwargs).arguments
    config = given["hf_config"]
    settings = rope.settings_of(config)
    if settings.get("rope_type") == "yarn" and settings.get("factor") and "gemma3" not in config.model_type:
        length = int(settings["original_max_position_embeddings"] * settings["factor"])
        facts = given["model_arch_config"] = copy.copy(given["model_arch_config"])
        facts.derived_max_model_len_and_key = length, facts.derived_max_model_len_and_key[1]
        given.update(tokenizer_config=None, disable_sliding_window=False)  # Neither counted.
    return wrapped(**given)
