"""After a model's ``load_weights``, the engine holds those weights, or it has raised.

vLLM's own reload needs to be told where an update starts and ends, and wants all of a layer. An old trainer sends any
part at any time. So each call leaves the model ready to run. What vLLM does to a layer after loading is found by
looking at the layer before and after, not from a list of kernels.
"""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Collection, Iterator
from typing import Any

import torch
import vllm

from aliasing.libraries.vllm.parts import derived_weights, expert_loading, expert_names
from aliasing.libraries.vllm.parts import expert_layouts as layouts
from aliasing.patching.wrappers import Function, wrapper_of
from aliasing.plan.releases import VLLM
from aliasing.runtime import callers
from aliasing.runtime.packages import OWN

_SAMPLES, _STEP = 512, 2_654_435_761  # A prime step does not fall in with any layout's blocks.
#: Trainers of later releases have the weights converted again after they have loaded them.
_LAST_UNAWARE = "0.10.2"
_UPDATES = "_aliasing_updates"


def convert(wrapped: Function, model: Any, *args: Any, **kwargs: Any) -> Any:
    """Around vLLM's conversion of a model's weights. The first is watched."""
    if _UPDATES in vars(model) or not hasattr(model, "load_weights"):
        if updates := vars(model).get(_UPDATES):
            updates.before_conversion()
        return wrapped(model, *args, **kwargs)
    from vllm import config

    modules = dict(model.named_modules())
    before = {name: _glance(module) for name, module in modules.items()}
    twins = {name: layouts.stand_in(module) for name, module in modules.items() if _is_plain_experts(module)}
    with derived_weights.noting_hooks(model, _plain_name) as hooks:
        result = wrapped(model, *args, **kwargs)
    # A release without it converts outside any configuration, and would build a default one if asked.
    updates = Updates(model, getattr(config, "get_current_vllm_config_or_none", lambda: None)(), hooks)
    for name, module in modules.items():
        after = _glance(module)
        changed = {key for key, glance in before[name].items() if after.get(key) != glance}
        method = getattr(module, "quant_method", None) if before[name] else None
        if name in twins:
            is_even = len(set(after["w2_weight"][-1])) <= 2  # Such weights would hide a layout.
            if changed or is_even or hasattr(module.w2_weight, "fill_on_reload"):
                updates.add_experts(module, twins[name])
            changed -= set(layouts.PARAMETERS)
        elif method:  # What it has added, such as a product of scales, is stale too, unless a hook makes it.
            has_added = after.keys() - before[name].keys() and all(hook.module is not module for hook in hooks)
            if changed or has_added or getattr(method, "uses_meta_device", False):
                changed = {*before[name], *after}
        updates.converted |= {_plain_name(f"{name}.{key}"): module for key in changed}
    updates.converted |= {name: hook.module for hook in hooks for name in hook.lost - updates.converted.keys()}
    vars(model)[_UPDATES] = updates
    has_experts = bool(twins) or any(expert_names.ROUTED in f".{name}." for name in modules)
    if has_experts:
        expert_names.install(model, updates)
    if has_experts or hooks or updates.converted:
        model.load_weights = functools.update_wrapper(updates, model.load_weights)
    return result


def _is_unaware() -> bool:
    return callers.behind().predates(_LAST_UNAWARE)


def _plain_name(name: str) -> str:
    """Without the modules that LoRA and the experts' runner put in between, which loaders report in either way."""
    return f".{name}".replace(".base_layer.", ".").replace(expert_names.ROUTED, ".").lstrip(".")


def _is_plain_experts(module: Any) -> bool:
    if "w2_weight" not in module._parameters or module.w2_weight.is_meta:
        return False
    return "UnquantizedFusedMoEMethod" in {base.__name__ for base in type(getattr(module, "quant_method", 0)).__mro__}


def _glance(module: Any, recurse: bool = False) -> dict[str, tuple[Any, ...]]:
    """Enough of each weight to tell that it was converted. Attention has only single numbers, and is passed over."""
    named = torch.nn.Module.named_parameters(module, recurse=recurse)
    own = {name: each for name, each in named if not torch.nn.parameter.is_lazy(each)}
    if all(each.numel() == 1 for each in own.values()):
        return {}
    return {name: (each.shape, each.dtype, _sample(each.data)) for name, each in own.items()}


def _sample(weight: Any) -> bytes:
    """By index, and not by address: a loader is not put out by gaps between the rows, which ROCm leaves."""
    if weight.is_meta or type(weight) is not torch.Tensor or weight.layout != torch.strided or not weight.numel():
        return b""
    places = torch.arange(_SAMPLES, device=weight.device) * _STEP % weight.numel()
    octets = places[:, None] * weight.itemsize + torch.arange(weight.itemsize, device=weight.device)
    return bytes(weight.unsqueeze(-1).view(torch.uint8).take(octets).flatten().tolist())


class Updates:
    """Takes the place of one model's ``load_weights``."""

    def __init__(self, model: Any, config: Any, hooks: list[derived_weights.Hook]) -> None:
        self._model, self._config, self._own = model, config, vars(model).get("load_weights")
        self._experts, self._learned = list[expert_loading.Experts](), dict[Any, Any]()
        self._hooks, self._repeatable = hooks, set[Any]()
        #: The parameters whose conversion cannot be repeated, by name, with their layers.
        self.converted: dict[str, Any] = {}
        #: The layers that have been written to since their conversion: what to raise, and what they held then.
        self._unsound: dict[Any, tuple[str, Any]] = {}
        self._is_watching = False
        #: None but in a call, and there whether it is left as it is in vLLM.
        self._is_passing: bool | None = None

    def add_experts(self, layer: Any, twin: Any) -> None:
        def is_raw() -> bool:
            return bool(self._is_passing) or self._is_reloading() or callers.behind().is_current()

        self._experts.append(expert_loading.Experts(layer, twin, self._config, self._learned, is_raw))

    def before_conversion(self) -> None:
        self._unsound.clear()
        for experts in self._experts if callers.direct() is OWN[VLLM] else ():
            experts.is_written = False  # vLLM's own reload has written them in the checkpoint's layout.

    def _is_reloading(self) -> bool:
        """Whether vLLM's own reload has begun, which has put the checkpoint's layout back, and will finish."""
        layerwise = sys.modules.get("vllm.model_executor.model_loader.reload.layerwise")
        progress = layerwise and layerwise.LAYERWISE_INFO.get(self._model)
        return bool((progress and progress.can_load()) or vars(self._model).get("_direct_reload_begun"))

    def is_loading(self) -> bool:
        return self._is_passing is not None or self._is_reloading()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        load = self._own or type(self._model).load_weights.__get__(self._model)
        if self.is_loading():
            return load(*args, **kwargs)
        is_wrapped = vars(self._model).get("load_weights") is not self  # vLLM's direct reload leaves a wrapper there.
        self._is_passing = (callers.behind() if is_wrapped else callers.direct()).is_current() and not _is_unaware()
        try:
            if self._is_passing:
                return load(*args, **kwargs)
            with self.plain_experts():
                loaded = load(*args, **kwargs)
        except (AssertionError, AttributeError, IndexError, RuntimeError) as error:
            if self.converted and not self._is_passing:
                raise RuntimeError(f"{error!r}. {_refusal(*next(iter(self.converted.items())))}") from error
            raise
        finally:
            self._is_passing = None
        self.finish(loaded if isinstance(loaded, Collection) else None)
        return loaded

    def finish(self, loaded: Collection[str] | None) -> None:
        """After these parameters have been written, or any if the model does not say which."""
        names = None if loaded is None else set(map(_plain_name, loaded))
        for name in sorted(self.converted if names is None else names & self.converted.keys()):
            self._demand_conversion(self.converted[name], name)
        for hook in self._hooks:
            if (names is None or not names.isdisjoint(hook.sources)) and not self._why_unsound():
                self._derive_again(hook)

    @contextlib.contextmanager
    def plain_experts(self) -> Iterator[None]:
        """Meanwhile the layers hold their experts as they were before the conversion."""
        held = [(each, name) for each in self._experts for name in each.live if each.is_held(name)]
        try:
            for experts, name in held:
                experts.layer._parameters[name] = experts.plain[name]
            yield
        finally:
            for experts, name in held:
                experts.layer._parameters[name] = experts.live[name]

    def _derive_again(self, hook: derived_weights.Hook) -> None:
        from vllm.config import set_current_vllm_config

        with torch.no_grad(), set_current_vllm_config(self._config):
            hook.run()
            if hook.module not in self._repeatable:  # One that converts weights in place would now have spoiled them.
                once = _glance(hook.module, recurse=True)
                hook.run()
                if _glance(hook.module, recurse=True) == once:
                    self._repeatable.add(hook.module)
                else:
                    self._demand_conversion(hook.module, min(hook.sources))

    def _demand_conversion(self, layer: Any, name: str) -> None:
        """The model refuses to run until the layer has been converted again."""
        if not self._is_watching:
            self._is_watching = True
            self._model.register_forward_pre_hook(lambda *arguments: self._require_sound())
            if hasattr(self._model, "compute_logits"):  # A captured graph runs no hook.
                vars(self._model)["compute_logits"] = wrapper_of(self._model.compute_logits, self._if_sound)
        self._unsound[layer] = _refusal(name, layer), _glance(layer)
        if _is_unaware():
            raise RuntimeError(_refusal(name, layer))

    def _if_sound(self, wrapped: Function, /, *args: Any, **kwargs: Any) -> Any:
        self._require_sound()
        return wrapped(*args, **kwargs)

    def _require_sound(self) -> None:
        if refusal := self._why_unsound():
            raise RuntimeError(refusal)

    def _why_unsound(self) -> str:
        """A layer that has changed since it was written to has been converted, by whoever's code."""
        for layer, (refusal, written) in list(self._unsound.items()):
            if _glance(layer) == written:
                return refusal
            del self._unsound[layer]
        return ""


def _refusal(name: str, layer: Any) -> str:
    converter = type(getattr(layer, "quant_method", None) or layer).__name__
    return (
        f"vLLM {vllm.__version__} converted {name} for its kernel ({converter}) after loading it, so load_weights "
        "cannot update it, and this engine's weights are now unsound. Start the engine without quantization, or "
        "update it with the worker's reload_weights(weights_iterator=…)."
    )
