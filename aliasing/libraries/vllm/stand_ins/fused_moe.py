"""``FusedMoE`` as the one layer that it was, with its weights under their old names.

vLLM now builds a runner that holds a ``RoutedExperts``. This is that turned inside out: experts that hold their runner.
"""

from __future__ import annotations

import weakref
from typing import Any

import torch
from vllm.model_executor.layers.fused_moe import layer

from aliasing.libraries.vllm import experts
from aliasing.libraries.vllm.parts.expert_sums import Sums, sums_to_undo
from aliasing.libraries.vllm.stand_ins.writes import StandIn
from aliasing.patching.callees import accepted_keywords
from aliasing.plan.releases import VLLM
from aliasing.runtime import callers
from aliasing.runtime.dating.ages import VARIABLE

_ORDER = ("num_experts", "top_k", "hidden_size", "intermediate_size", "params_dtype", "reduce_results", "renormalize")
#: They chose a kernel, or repeated what the engine's configuration says.
_UNUSED = ("ep_size", "routing_method_type", "has_shared_experts")
_SIZES = ("tp_size", "tp_rank", "dp_size", "dp_rank", "ep_size", "ep_rank", "use_ep")

_built: weakref.WeakSet[Any] = weakref.WeakSet()


def _factory() -> Any:
    """From 0.24 to 0.26 it had the class's name."""
    return vars(layer).get("FusedMoEFactory") or vars(layer)["FusedMoE"]


def _sums_by_default() -> bool:
    """The class's callers may be of either time."""
    caller = callers.direct()
    if experts.leave_the_sum.is_for(caller):
        return False
    if not caller.ages[VLLM].is_firm and caller.may_use(experts.leave_the_sum.change.last) and experts.has_ranks():
        advice = f"Give reduce_results, or set {VARIABLE}={caller.name}=<the release that it was written for>."
        raise TypeError(f"{experts.SUM_CHANGED}, and nothing in {caller.name} shows which it expects. {advice}")
    return True


class _Kind(StandIn):
    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        is_later = not experts.OF_THE_FACTORY.isdisjoint(kwargs)
        return (_factory() if cls is FusedMoE and is_later else super().__call__)(*args, **kwargs)

    def __instancecheck__(cls, value: Any) -> bool:
        """Of one of vLLM's own pairs, only the outer counts, so that a walk over a model meets each layer once."""
        if cls is FusedMoE and isinstance(value, layer.MoERunner):
            return "routed_experts" in value._modules
        if cls is FusedMoE and isinstance(value, layer.RoutedExperts):
            return value in _built or experts.HELD not in vars(value)
        return type.__instancecheck__(cls, value)


class FusedMoE(Sums, layer.RoutedExperts, metaclass=_Kind):  # type: ignore[misc]
    is_internal_router = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if len(args) > len(_ORDER):
            raise TypeError(f"Give FusedMoE its arguments after {_ORDER[-1]} by keyword.")
        given = {**dict(zip(_ORDER, args, strict=False)), **kwargs}
        given = {name: value for name, value in given.items() if name not in _UNUSED}
        sums = given.pop("reduce_results") if "reduce_results" in given else _sums_by_default()
        switch = {"reduce_results": sums} if "reduce_results" in accepted_keywords(_factory()) else {}
        given["prefix"] = given.get("prefix") or f"model.layers.{len(_built)}.experts"
        if given.pop("zero_expert_num", 0):
            raise TypeError("FusedMoE(zero_expert_num=) was last in release 0.13.0. Port the layer to FusedMoEFactory.")
        if not given.get("use_grouped_topk") and callers.direct().predates("0.10.2"):  # No other routing applied it.
            given.pop("routed_scaling_factor", None)
        mapping = given.pop("expert_mapping", None)

        def become(*args: Any, **kwargs: Any) -> FusedMoE:
            layer.RoutedExperts.__init__(self, *args, **kwargs)
            return self

        runner = _factory()(**given, **switch, routed_experts_cls=become)
        vars(runner)["routed_experts"] = runner._modules.pop("routed_experts")
        self.runner, self.reduce_results, self.expert_mapping = runner, sums, mapping
        self._sums_to_undo = 1 if sums else sums_to_undo(self.moe_config, has_switch=bool(switch))
        self.routing_method_type = self.moe_config.routing_method
        for name in (name for name in _SIZES if not hasattr(self, name)):
            setattr(self, name, getattr(self.moe_config, name))
        _built.add(self)

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if "runner" in self._modules and callers.direct().is_client:
            experts.tell_router(self.runner, name, value)

    def forward(self, hidden_states: torch.Tensor, router_logits: torch.Tensor) -> Any:
        output = self.runner(hidden_states, router_logits)
        return output if self._sums_to_undo == 1 else output / self._sums_to_undo

    def get_expert_mapping(self, *args: Any, **kwargs: Any) -> Any:
        return self.expert_mapping or super().get_expert_mapping(*args, **kwargs)

    @classmethod
    def make_expert_params_mapping(cls, *args: Any, **kwargs: Any) -> Any:
        """With the names of whichever kind of layer this process has built."""
        if "model" not in kwargs and (not args or isinstance(args[0], str)):
            args = (torch.nn.Module(), *args)  # vLLM looks in it only for layers that LoRA has wrapped.
        return layer.RoutedExperts.make_expert_params_mapping(
            *args, **kwargs, **({"routed_experts_prefix": ""} if _built else {})
        )
