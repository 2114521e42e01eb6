"""``get_rope`` lost ``base`` and ``rope_scaling`` in vLLM 0.12, and ``rotary_dim`` in 0.13.

until 0.11.2   (head_size, rotary_dim, max_position, base, is_neox_style, rope_scaling, dtype, partial_rotary_factor, …)
now            (head_size, max_position, is_neox_style, rope_parameters, dtype, …)
"""

from __future__ import annotations

import math
import sys
from collections.abc import Mapping
from typing import Any

from aliasing import environment
from aliasing.libraries.transformers.parts import rope as rope_config
from aliasing.libraries.vllm.parts import model_files
from aliasing.patching.callees import accepted_keywords
from aliasing.plan.change import Arguments, Derived
from aliasing.runtime import notices

_HOME = "vllm.model_executor.layers.rotary_embedding"
# YaRN has since come to read these. The old function ignored them.
_NEW_TO_YARN = ("attention_factor", "truncate", "mscale", "mscale_all_dim", "apply_yarn_scaling")
_YARNS = {"yarn": "YaRNScalingRotaryEmbedding", "deepseek_yarn": "DeepseekScalingRotaryEmbedding"}


def parameters(value: Any, old: Arguments) -> Arguments:
    """Each of the lost arguments leads here, as none can be translated without the others."""
    head_size, width, factor = old["head_size"], old["rotary_dim"], old.get("partial_rotary_factor", 1.0)
    settings = dict(old.get("rope_scaling") or old.get("rope_parameters") or {})
    if rope_config.is_by_layer(settings):
        raise TypeError("get_rope was given the rotary settings of several kinds of layer as one rope_scaling")
    if factor < 1:
        width = int(width * factor)
    # Unless the config had its old attributes, the caller fell back on defaults, and the truth is in the dict.
    trusted = "base" in old and model_files.is_building() and not environment.excludes("transformers")
    if width == head_size and not trusted:
        width = int(width * settings.get("partial_rotary_factor", 1.0))
    if "base" in old:
        base = old["base"]
        if trusted or settings.get("rope_theta") is None:
            settings["rope_theta"] = base
        if not trusted:
            _check_base(settings["rope_theta"])
        for key in _NEW_TO_YARN if settings.get("rope_type") == "yarn" else ():
            settings.pop(key, None)
        translate_yarn(settings)
    settings.setdefault("rope_type", settings.get("type", "default"))
    settings.pop("partial_rotary_factor", None)
    if "rotary_dim" in accepted_keywords(sys.modules[_HOME].get_rope):
        return {"rope_parameters": Derived(settings), "rotary_dim": Derived(width)}
    if width != head_size:
        ratio = width / head_size
        # vLLM multiplies back and rounds down.
        settings["partial_rotary_factor"] = ratio if int(head_size * ratio) == width else (width + 0.5) / head_size
    return {"rope_parameters": Derived(settings)}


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


def translate_yarn(settings: dict[str, Any]) -> None:
    """Put what YaRN no longer reads into ``attention_factor``, or refuse it."""
    kind = settings.get("rope_type")
    if kind not in _YARNS:
        return
    accepted = accepted_keywords(getattr(sys.modules[_HOME], _YARNS[kind]))
    if kind == "yarn" and "attn_factor" not in accepted:
        extra, is_scaled = settings.pop("attn_factor", 1), settings.pop("apply_yarn_scaling", True)
        if extra != 1 or not is_scaled:
            settings["attention_factor"] = extra * (0.1 * math.log(max(settings["factor"], 1)) * is_scaled + 1)
    for key in ("attn_factor", "extrapolation_factor"):
        if key not in accepted and settings.get(key, 1) != 1:
            raise TypeError(f"{kind} has not taken {key} since vLLM 0.29.0, and it is {settings[key]} here")
