"""What legacy model files and trainers call to load weights."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from aliasing.libraries import declare, fix
from aliasing.patching import members
from aliasing.patching.callees import accepted_keywords
from aliasing.patching.edits import Edits, Found, UnknownShape
from aliasing.patching.fixes import CALLERS, PLUGINS, REQUESTS, always
from aliasing.patching.members import Member
from aliasing.patching.wrappers import Function
from aliasing.runtime import notices
from aliasing.runtime.packages import PACKAGES

_MODELS, _LAYERS = "vllm.model_executor.models", "vllm.model_executor.layers"


def _has_lost_skips(found: Found) -> bool:
    if "mapper" not in accepted_keywords(found.value.load_weights):
        raise UnknownShape("AutoWeightsLoader.load_weights takes no mapper")
    return "skip_prefixes" not in accepted_keywords(found.value)


@fix(
    "weights-skipped",
    f"{_MODELS}.utils:AutoWeightsLoader.load_weights",
    last="0.28.0",
    audience=REQUESTS,
    patch="model_files",
    example='AutoWeightsLoader(self, skip_prefixes=["lm_head."])',
    needs=_has_lost_skips,
)
def skip_weights(wrapped: Function, loader: Any, weights: Any, **kwargs: Any) -> Any:
    """The loader passed over the weights that ``skip_prefixes`` and ``skip_substrs`` named."""
    prefixes, parts = (tuple(vars(loader).get(name) or ()) for name in ("skip_prefixes", "skip_substrs"))
    if prefixes or parts:
        if mapper := kwargs.pop("mapper", None):  # The skips apply to the names that it gives.
            weights = mapper.apply(weights)
        weights = (
            each for each in weights if not each[0].startswith(prefixes) and not any(part in each[0] for part in parts)
        )
    return wrapped(loader, weights, **kwargs)


@fix(
    "cache-scales",
    f"{_LAYERS}.quantization.base_config:QuantizationConfig",
    last="0.22.1",
    audience=CALLERS,
    patch="model_files",
    example="self.quant_config.get_cache_scale(name)",
    setup=True,
)
def serve_cache_scale(found: Found, edits: Edits) -> None:
    """``get_cache_scale`` renamed one scale of the KV cache. It gave way to a mapper for the whole checkpoint."""
    if not hasattr(found.value, "get_cache_scale_mapper"):
        raise UnknownShape("QuantizationConfig has no get_cache_scale_mapper")

    def get_cache_scale(self: Any, name: str) -> str | None:
        notices.legacy_use("QuantizationConfig.get_cache_scale", "get_cache_scale_mapper")
        if not name.endswith("output_scale"):  # The file itself renames the others, with maybe_remap_kv_scale_name.
            return None
        mapper = self.get_cache_scale_mapper()
        return next((new for new in mapper.apply_list([name]) if new != name), None) if mapper else None

    members.add(found.value, Member("get_cache_scale", serve_cache_scale.change.last, get_cache_scale.__get__), edits)


@fix(
    "linear-weights-kept",
    f"{_LAYERS}.linear:UnquantizedLinearMethod.process_weights_after_loading",
    last="0.34.0",
    audience=PLUGINS,
    patch="plugins",
    example="class Own(UnquantizedLinearMethod):\n    def apply(self, layer, x, bias=None): ...",
    needs=always,
)
def keep_linear_weights(wrapped: Function, method: Any, layer: Any) -> None:
    """A subclass's own ``apply`` could read the weight. The CPU builds now pack it, and discard it."""
    if not PACKAGES.of_class(members.definer(type(method), "apply") or object).is_current():
        layer._cpu_skip_gemm_dispatch = True
    wrapped(method, layer)


mapper = declare(f"{_MODELS}.utils:WeightsMapper", "model_files")
mapper.of("attribute").translate("get_unstacked_mapper", "0.28.0", "get_rename_mapper")


def _renames_only(value: Any) -> Any:
    stacked = getattr(value, "orig_to_new_stacked", None)
    if not (isinstance(stacked, Mapping) and stacked):
        return value
    return value.get_rename_mapper() if hasattr(value, "get_rename_mapper") else value.get_unstacked_mapper()


@fix(
    "adapter-with-the-models-mapper",
    "vllm.lora.models:LoRAModel.from_lora_tensors",
    "vllm.lora.models:LoRAModel.from_local_checkpoint",
    "vllm.lora.utils:parse_fine_tuned_lora_name",
    last="0.24.0",
    audience=CALLERS,
    patch="lora",
    example="LoRAModel.from_lora_tensors(1, tensors, helper, weights_mapper=model.hf_to_vllm_mapper)",
)
def only_rename(wrapped: Function, /, *args: Any, **kwargs: Any) -> Any:
    """A model's mapper only renamed. It now stacks q_proj, k_proj and v_proj, whose adapters would become one."""
    return wrapped(*map(_renames_only, args), **{name: _renames_only(each) for name, each in kwargs.items()})
