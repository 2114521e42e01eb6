"""After a model's ``load_weights``, the engine holds those weights, or it has raised.

What vLLM does to a layer after loading is found by looking at the layer before and after, not from a list of kernels.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import torch

from aliasing.libraries.vllm.parts import expert_layouts as layouts
from aliasing.libraries.vllm.parts import expert_loading as experts
from aliasing.patching.wrappers import Function, wrapper_of
from aliasing.runtime import callers

_SAMPLES, _STEP = 512, 2_654_435_761  # A prime step does not fall in with any layout's blocks.
#: Trainers of later releases have the weights converted again after they have loaded them.
_LAST_UNAWARE = "0.10.2"


def convert(wrapped: Function, model: Any, model_config: Any, *args: Any, **kwargs: Any) -> Any:
    """Around vLLM's conversion of a model's weights."""
    if isinstance(vars(model).get("load_weights"), _Updates) or not hasattr(model, "load_weights"):
        return wrapped(model, model_config, *args, **kwargs)
    from vllm import config

    # A release without it converts outside any configuration, and would build a default one if asked.
    current = getattr(config, "get_current_vllm_config_or_none", lambda: None)
    layers = {name: each for name, each in model.named_modules() if "quant_method" in {**vars(each), **each._modules}}
    before = {name: _glance(layer) for name, layer in layers.items()}
    twins = {name: layouts.stand_in(layer) for name, layer in layers.items() if _is_plain_experts(layer)}
    result = wrapped(model, model_config, *args, **kwargs)
    updates, learned = _Updates(model, current(), model_config.dtype), dict[Any, Any]()
    for name, layer in layers.items():
        after = _glance(layer)
        changed = {key for key, glance in before[name].items() if after.get(key) != glance}
        if name in twins and (changed or len(set(after["w2_weight"][-1])) <= 2):  # Even weights would hide it.
            updates.loaders[name] = experts.Loader(layer, twins[name], updates.config, learned)
            updates.loaders[name].install()
            changed -= set(layouts.PARAMETERS)
        if changed or getattr(layer.quant_method, "uses_meta_device", False):
            updates.converted[name] = type(layer.quant_method).__name__
    if updates.loaders or updates.converted or updates.deriving:
        model.load_weights = updates
    return result


def _is_plain_experts(layer: Any) -> bool:
    kinds = {base.__name__ for base in type(layer.quant_method).__mro__}
    return "UnquantizedFusedMoEMethod" in kinds and "w2_weight" in layer._parameters and not layer.w2_weight.is_meta


def _glance(layer: Any) -> dict[str, tuple[Any, ...]]:
    """Enough of each weight to tell that it was converted. Attention has only single numbers, and is passed over."""
    own = dict(layer.named_parameters(recurse=False))
    if all(each.numel() == 1 for each in own.values()):
        return {}
    return {name: (each.shape, each.stride(), each.dtype, _sample(each.data)) for name, each in own.items()}


def _sample(weight: Any) -> bytes:
    if weight.is_meta or type(weight) is not torch.Tensor or not weight.is_contiguous() or not weight.numel():
        return b""
    places = torch.arange(_SAMPLES, device=weight.device) * _STEP % weight.numel()
    return bytes(weight.view(-1).view(torch.uint8).view(weight.numel(), -1)[places].flatten().tolist())


class _Updates:
    """Takes the place of one model's ``load_weights``."""

    def __init__(self, model: Any, config: Any, dtype: Any) -> None:
        self.model, self.config, self._dtype, self._own = model, config, dtype, vars(model).get("load_weights")
        self._layers = dict(model.named_modules())
        #: The layers that have been written to since they were last converted, with their names.
        self._unsound: dict[Any, str] = {}
        self._watched: list[Any] = []
        self._is_watching = False
        self.loaders: dict[str, experts.Loader] = {}
        #: The layers whose conversion cannot be repeated, with the name of what converted each.
        self.converted: dict[str, str] = {}
        #: For each layer that keeps something that it computed from weights, the name that those weights lie under.
        self.deriving = [(name.rpartition(".")[0], each) for name, each in model.named_modules() if _derives(each)]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        load = self._own or type(self.model).load_weights.__get__(self.model)
        caller = callers.direct()
        if caller.is_current():
            return load(*args, **kwargs)
        calls = {name: loader.calls for name, loader in self.loaders.items()}
        try:
            loaded = load(*args, **kwargs)
        except (AssertionError, IndexError, RuntimeError) as error:
            if self.converted:
                raise RuntimeError(f"{error!r}. {self._refusal(next(iter(self.converted)))}") from error
            raise
        # Without LoRA's wrappers, which came after the names here were taken.
        names = [name.replace(".base_layer", "") for name in loaded] if isinstance(loaded, Collection) else None
        layers = {name.rpartition(".")[0] for name in names or ()}
        spoiled = list(self.converted if names is None else layers & self.converted.keys())
        for name in names or ():
            layer = name.rpartition(".")[0]
            layer = layer if layer in calls else f"{layer}.routed_experts"
            if name.endswith(layouts.PARAMETERS) and layer in calls and self.loaders[layer].calls == calls[layer]:
                spoiled.append(layer)  # The model wrote to it without its loader.
        if spoiled:
            self._demand_conversion(spoiled)
            if caller.predates(_LAST_UNAWARE):
                raise RuntimeError(self._refusal(spoiled[0]))
        for above, layer in self.deriving if not self._unsound else ():
            scope = above.removesuffix(".mla_attn") + "."
            if names is None or any(name.startswith(scope) for name in names):
                _derive_again(layer, self.config, self._dtype)
        return loaded

    def _demand_conversion(self, names: list[str]) -> None:
        """The model refuses to run until each of these layers has been converted again."""
        if not self._is_watching:
            self._is_watching = True
            self.model.register_forward_pre_hook(lambda *arguments: self._require_sound())
            if hasattr(self.model, "compute_logits"):  # A captured graph runs no hook.
                vars(self.model)["compute_logits"] = wrapper_of(self.model.compute_logits, self._if_sound)
        for name in names:
            layer = self._layers[name]
            self._unsound[layer] = name
            if (method := layer.quant_method) not in self._watched:
                self._watched.append(method)
                method.process_weights_after_loading = wrapper_of(method.process_weights_after_loading, self._convert)

    def _convert(self, wrapped: Function, layer: Any) -> None:
        wrapped(layer)
        self._unsound.pop(layer, None)

    def _if_sound(self, wrapped: Function, /, *args: Any, **kwargs: Any) -> Any:
        self._require_sound()
        return wrapped(*args, **kwargs)

    def _require_sound(self) -> None:
        for name in self._unsound.values():
            raise RuntimeError(self._refusal(name))

    def _refusal(self, layer: str) -> str:
        return (
            f"vLLM converted {layer} for its kernel ({self.converted.get(layer, 'experts')}) after loading it, so "
            "load_weights cannot update it, and this engine's weights are now unsound. Start the engine without "
            "quantization, or update it with the worker's reload_weights(weights_iterator=…)."
        )


def _derives(layer: Any) -> bool:
    is_latent = "kv_b_proj" in layer._modules and hasattr(layer, "process_weights_after_loading")
    return is_latent or bool(vars(layer).get("_fse_fuse_gate"))


def _derive_again(layer: Any, config: Any, dtype: Any) -> None:
    from vllm.config import set_current_vllm_config

    if "kv_b_proj" in layer._modules:
        with set_current_vllm_config(config):
            layer.process_weights_after_loading(dtype)
    elif layer._combined_gate_weight is not None:
        layer._combined_gate_weight.data.copy_(torch.cat([layer.gate.weight, layer.shared_expert_gate.weight]))
