"""What legacy model files call to load their weights."""

from __future__ import annotations

from typing import Any

from aliasing.patching.callees import accepted_keywords
from aliasing.patching.edits import Edits, Found, NotNeeded, UnknownShape
from aliasing.patching.wrappers import Function, wrap_method, wraps
from aliasing.runtime import notices

_SKIPS = ("skip_prefixes", "skip_substrs")


def adapt_loader(found: Found, edits: Edits) -> None:
    """``AutoWeightsLoader`` is given ``skip_prefixes`` and ``skip_substrs`` as attributes, which this applies."""
    loader = found.value
    if "skip_prefixes" in accepted_keywords(loader):
        raise NotNeeded("this vLLM's AutoWeightsLoader still takes skip_prefixes")
    if "mapper" not in accepted_keywords(loader.load_weights):
        raise UnknownShape("AutoWeightsLoader.load_weights takes no mapper")
    wrap_method(loader, "load_weights", edits, _skipping)


def _skipping(load_weights: Function) -> Function:
    @wraps(load_weights)
    def wrapper(self: Any, weights: Any, **kwargs: Any) -> Any:
        prefixes, parts = (tuple(getattr(self, name, None) or ()) for name in _SKIPS)
        if prefixes or parts:
            if mapper := kwargs.pop("mapper", None):  # The skips apply to the names that it gives.
                weights = mapper.apply(weights)
            weights = (
                (name, weight)
                for name, weight in weights
                if not name.startswith(prefixes) and not any(part in name for part in parts)
            )
        return load_weights(self, weights, **kwargs)

    return wrapper


def adapt_quantization(found: Found, edits: Edits) -> None:
    """``QuantizationConfig.get_cache_scale`` gave way to a mapper for the whole checkpoint."""
    config = found.value
    if hasattr(config, "get_cache_scale") or not hasattr(config, "apply_vllm_mapper"):
        raise NotNeeded("this vLLM has not lost get_cache_scale")
    if not hasattr(config, "get_cache_scale_mapper"):
        raise UnknownShape("QuantizationConfig has no get_cache_scale_mapper")

    def get_cache_scale(self: Any, name: str) -> str | None:
        notices.legacy_use("QuantizationConfig.get_cache_scale", "get_cache_scale_mapper")
        if not name.endswith("output_scale"):  # The file itself renames the others, with maybe_remap_kv_scale_name.
            return None
        mapper = self.get_cache_scale_mapper()
        return next((new for new in mapper.apply_list([name]) if new != name), None) if mapper else None

    edits.set(config, "get_cache_scale", get_cache_scale)


def adapt_experts(found: Found, edits: Edits) -> None:
    """``FusedMoE.make_expert_params_mapping`` gained ``model`` in vLLM 0.14, and became a function in 0.24."""
    name = "make_expert_params_mapping"
    owner = found.value
    current = getattr(owner, name, None) or found.module.fused_moe_make_expert_params_mapping
    if "model" not in accepted_keywords(getattr(current, "__func__", current)):
        raise NotNeeded(f"this vLLM's {name} takes no model")

    @wraps(current)
    def mapping(*args: Any, **kwargs: Any) -> Any:
        if "model" in kwargs or (args and not isinstance(args[0], str)):
            return current(*args, **kwargs)
        import torch

        notices.legacy_use(f"FusedMoE.{name}", f"fused_moe_{name}(model, …)")
        return current(torch.nn.Module(), *args, **kwargs)  # vLLM looks in it only for layers that LoRA has wrapped.

    edits.set(owner, name, staticmethod(mapping) if isinstance(owner, type) else mapping)


def keep_linear_weights(found: Found, edits: Edits) -> None:
    """The CPU builds pack a linear weight and discard it. A subclass with an ``apply`` of its own still reads it."""

    def wrap(convert: Function) -> Function:
        @wraps(convert)
        def process_weights_after_loading(self: Any, layer: Any) -> None:
            if not type(self).apply.__module__.startswith("vllm."):
                layer._cpu_skip_gemm_dispatch = True
            convert(self, layer)

        return process_weights_after_loading

    wrap_method(found.value, "process_weights_after_loading", edits, wrap)
