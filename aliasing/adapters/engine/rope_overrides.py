"""``hf_overrides={"rope_scaling": …, "rope_theta": …}``, which is also where those two keywords are sent.

Since 0.12 vLLM's models read ``rope_parameters``. Unadapted, these overrides are ignored, or, under transformers 5,
``rope_scaling`` replaces the whole of that dict and the model's rotary base with it.
"""

from __future__ import annotations

import copy
import sys
from collections.abc import Mapping
from typing import Any

from aliasing.patching.callees import accepted_keywords
from aliasing.patching.edits import Edits, Found, NotNeeded, UnknownShape
from aliasing.patching.wrappers import Function, wrap_method, wraps
from aliasing.runtime import notices

_CONFIGS = "vllm.transformers_utils.config"
_OLD = ("rope_scaling", "rope_theta")
_UNKNOWN = "ModelConfig applies hf_overrides in an unknown way"


def adapt_values(found: Found, edits: Edits) -> None:
    """ModelConfig hands ``get_config`` the overrides that are not dicts."""
    _require_change()
    get_config = found.value
    if "hf_overrides_kw" not in accepted_keywords(get_config):
        raise UnknownShape("get_config takes no hf_overrides_kw")

    @wraps(get_config)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        old, rest = _split(kwargs.get("hf_overrides_kw") or {})
        if not old:
            return get_config(*args, **kwargs)
        config = get_config(*args, **{**kwargs, "hf_overrides_kw": rest})
        _override(config, old)
        return config

    edits.rebind(*found, wrapper)


def adapt_dicts(found: Found, edits: Edits) -> None:
    _require_change()
    passes_values = "hf_overrides_kw" in accepted_keywords(sys.modules[_CONFIGS].get_config)
    if not passes_values or not hasattr(found.value, "_apply_dict_overrides"):
        wrap_method(found.value, "__post_init__", edits, _refusing)
        raise UnknownShape(_UNKNOWN)

    def wrap(apply: Function) -> Function:
        @wraps(apply)
        def wrapper(self: Any, config: Any, overrides: Mapping[str, Any]) -> Any:
            return apply(self, config, _take_old(config, overrides))

        return wrapper

    wrap_method(found.value, "_apply_dict_overrides", edits, wrap)


def _refusing(post_init: Function) -> Function:
    @wraps(post_init)
    def wrapper(self: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(self.hf_overrides, Mapping) and _split(self.hf_overrides)[0]:
            raise TypeError(f"aliasing cannot adapt rope_scaling or rope_theta: {_UNKNOWN}. Use rope_parameters.")
        return post_init(self, *args, **kwargs)

    return wrapper


def _require_change() -> None:
    if not hasattr(sys.modules.get(_CONFIGS), "patch_rope_parameters"):
        raise NotNeeded("this vLLM's models still read rope_scaling")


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
    from aliasing.adapters.transformers import rope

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
