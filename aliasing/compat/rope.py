"""``get_rope`` lost ``base`` and ``rope_scaling`` in vLLM 0.12, and ``rotary_dim`` in 0.13.

until 0.11.2   (head_size, rotary_dim, max_position, base, is_neox_style, rope_scaling, dtype, partial_rotary_factor, …)
now            (head_size, max_position, is_neox_style, rope_parameters, dtype, …)
"""

from __future__ import annotations

import functools
import math
from collections.abc import Collection, Mapping
from types import ModuleType
from typing import Any

from aliasing import notices
from aliasing.compat import rope_config
from aliasing.patching.edits import Edits, NotNeeded, UnknownShape
from aliasing.patching.keywords import accepted_keywords

_TAIL = ("dtype", "partial_rotary_factor", "dual_chunk_attention_config")
_UNTIL_0_11 = ("head_size", "rotary_dim", "max_position", "base", "is_neox_style", "rope_scaling", *_TAIL)
_IN_0_12 = ("head_size", "rotary_dim", "max_position", "is_neox_style", "rope_parameters", *_TAIL)
_LOST = frozenset({"rotary_dim", "base", "rope_scaling", "partial_rotary_factor"})
_UNKNOWN = "get_rope takes neither base nor rope_parameters"

# YaRN has since come to read these. The old function ignored them.
_NEW_TO_YARN = ("attention_factor", "truncate", "mscale", "mscale_all_dim", "apply_yarn_scaling")
_YARNS = {"yarn": "YaRNScalingRotaryEmbedding", "deepseek_yarn": "DeepseekScalingRotaryEmbedding"}


def adapt(module: ModuleType, edits: Edits) -> None:
    get_rope = module.get_rope
    accepted = accepted_keywords(get_rope)
    if "base" in accepted:
        raise NotNeeded("this vLLM's get_rope still takes base")
    lost = _LOST.difference(accepted)

    @functools.wraps(get_rope)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        # A number stands where there is now is_neox_style.
        neox = 3 if "rotary_dim" in accepted else 2
        if lost.isdisjoint(kwargs) and (len(args) <= neox or isinstance(args[neox], bool)):
            return get_rope(*args, **kwargs)
        if "rope_parameters" not in accepted:
            raise TypeError(f"aliasing cannot adapt this call: {_UNKNOWN}")
        notices.legacy_use("get_rope(rotary_dim=, base=, rope_scaling=)", "get_rope(rope_parameters=)")
        has_base = "base" in kwargs or (len(args) > 3 and not isinstance(args[3], bool))
        names = (_UNTIL_0_11 if has_base else _IN_0_12)[: len(args)]
        return get_rope(**_current(module, accepted, dict(**dict(zip(names, args, strict=True)), **kwargs)))

    edits.rebind(module, "get_rope", wrapper)
    if "rope_parameters" not in accepted:
        raise UnknownShape(_UNKNOWN)


def _current(module: ModuleType, accepted: Collection[str], old: dict[str, Any]) -> dict[str, Any]:
    if "rotary_dim" not in old or ("base" in old and "rope_parameters" in old):
        raise TypeError("get_rope takes either rotary_dim and base, or rope_parameters")
    head_size, width, factor = old["head_size"], old.pop("rotary_dim"), old.pop("partial_rotary_factor", 1.0)
    settings = dict(old.pop("rope_scaling", None) or old.pop("rope_parameters", None) or {})
    if rope_config.is_by_layer(settings):
        raise TypeError("get_rope was given the rotary settings of several kinds of layer as one rope_scaling")
    if factor < 1:
        width = int(width * factor)
    # Unless the config had its old attributes, the caller fell back on defaults, and the truth is in the dict.
    trusted = "base" in old and rope_config.is_restored()
    if width == head_size and not trusted:
        width = int(width * settings.get("partial_rotary_factor", 1.0))
    if "base" in old:
        base = old.pop("base")
        if trusted or settings.get("rope_theta") is None:
            settings["rope_theta"] = base
        if not trusted:
            _check_base(settings["rope_theta"])
        _as_old_yarn(module, settings)
    settings.setdefault("rope_type", settings.get("type", "default"))
    settings.pop("partial_rotary_factor", None)
    if "rotary_dim" in accepted:
        old["rotary_dim"] = width
    elif width != head_size:
        ratio = width / head_size
        # vLLM multiplies back and rounds down.
        settings["partial_rotary_factor"] = ratio if int(head_size * ratio) == width else (width + 0.5) / head_size
    if old.get("dual_chunk_attention_config") is None:
        old.pop("dual_chunk_attention_config", None)
    return {**old, "rope_parameters": settings}


def _check_base(base: float) -> None:
    """For a layer that is built outside any registered model, where nothing has made the config readable."""
    import vllm.config

    # It came before vLLM took transformers 5.
    current = getattr(vllm.config, "get_current_vllm_config_or_none", lambda: None)()
    model_config = getattr(current, "model_config", None)
    config = getattr(model_config, "hf_text_config", None)
    parameters: Mapping[str, Any] = getattr(config, "rope_parameters", None) or {}
    if not hasattr(config, "rope_theta") and parameters.get("rope_theta", base) != base:
        message = (
            f"get_rope was given base={base}, but the model's rope_parameters say {parameters['rope_theta']}. "
            "If that is the default of getattr(config, 'rope_theta', …), the output will be wrong. "
            "Register the model with ModelRegistry, and aliasing restores the attribute."
        )
        notices.legacy_use("get_rope(base=)", message=message, always_warn=True)


def _as_old_yarn(module: ModuleType, settings: dict[str, Any]) -> None:
    kind = settings.get("rope_type")
    if kind not in _YARNS:
        return
    if kind == "yarn":
        for key in _NEW_TO_YARN:
            settings.pop(key, None)
    accepted = accepted_keywords(getattr(module, _YARNS[kind]))
    if kind == "yarn" and "attn_factor" not in accepted and (extra := settings.pop("attn_factor", 1)) != 1:
        settings["attention_factor"] = extra * (0.1 * math.log(max(settings["factor"], 1)) + 1)
    for key in ("attn_factor", "extrapolation_factor"):
        if key not in accepted and settings.get(key, 1) != 1:
            raise TypeError(f"this vLLM's {kind} no longer takes {key}, which is {settings[key]} here")
