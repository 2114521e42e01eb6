"""``FusedMoE``, and what was built on it."""

import functools
import sys
from typing import Any

from aliasing.libraries import declare, fix
from aliasing.libraries.vllm.parts.expert_sums import Sums, sums_to_undo
from aliasing.patching import members
from aliasing.patching.callees import accepted_keywords
from aliasing.patching.edits import Edits, Found, NotNeeded
from aliasing.patching.fixes import CALLERS, OLD_CALLERS, always
from aliasing.patching.members import Field, Member
from aliasing.patching.wrappers import Function, wrap, wrapper_of
from aliasing.runtime import callers, notices

_MOE = "vllm.model_executor.layers.fused_moe"

experts = declare(f"{_MOE}.layer:FusedMoE", "model_files")
_example = "FusedMoE.make_expert_params_mapping('w1', 'w2', 'w3', 2)"
_new = "fused_moe_make_expert_params_mapping(model, …)"
experts.of("attribute").translate("make_expert_params_mapping", "0.23.0", _new, by_hook=True, example=_example)
_why = "an empty one is passed, as vLLM looks in it only for layers that LoRA has wrapped"
mapping = experts.method("make_expert_params_mapping")
mapping.add("model", "0.13.0", _why, by_hook=True, example=_example)
_order = "ckpt_gate_proj_name ckpt_down_proj_name ckpt_up_proj_name num_experts"
mapping.reorder("0.13.0", _order, when=lambda args, kwargs: isinstance(args[0], str), by_hook=True, example=_example)
_example = "FusedMoE(num_experts=4, top_k=2, hidden_size=64, intermediate_size=32, reduce_results=False)"
experts.translate(
    "reduce_results", "0.19.1", "a sum that is undone, until 0.25 takes it again", by_hook=True, example=_example
)
declare(experts.path).stand_in("0.26.0", "a stand-in is one layer again, around vLLM's runner", "experts")
_why = "a stand-in runs the shared experts beside a FusedMoE"
declare(f"{_MOE}.shared_fused_moe:SharedFusedMoE").stand_in("0.19.1", _why, "shared_experts")

#: The last release in which it was one layer, and a class.
LAST_LAYER = "0.23.0"
STAND_IN = "aliasing.libraries.vllm.stand_ins.fused_moe"
#: Marks experts that a runner holds.
HELD = "_aliasing_is_held"
#: A call with one of these is not for the one layer.
OF_THE_FACTORY = frozenset({"ckpt_names", "runner_cls", "routed_experts_cls", "shared_experts"})
SUM_CHANGED = (
    "FusedMoE sums over the ranks by default since vLLM 0.20, so a model that also does so computes something else"
)


@fix(
    "expert-mapping-with-no-model",
    experts.path,
    last=LAST_LAYER,
    audience=CALLERS,
    patch="model_files",
    example='FusedMoE.make_expert_params_mapping("w1", "w2", "w3", 8)',
    needs=always,
    setup=True,
)
def map_experts(found: Found, edits: Edits) -> None:
    """``make_expert_params_mapping`` was a method of the class, and until 0.13.0 took no model."""
    name, owner = "make_expert_params_mapping", found.value
    current = getattr(owner, name, None) or found.module.fused_moe_make_expert_params_mapping
    if "model" not in accepted_keywords(getattr(current, "__func__", current)):
        raise NotNeeded(f"this vLLM's {name} takes no model")

    def around(wrapped: Function, /, *args: Any, **kwargs: Any) -> Any:
        if (ours := sys.modules.get(STAND_IN)) and build_one_layer.is_asked_for():
            return ours.FusedMoE.make_expert_params_mapping(*args, **kwargs)
        if "model" in kwargs or (args and not isinstance(args[0], str)) or not map_experts.is_asked_for():
            return wrapped(*args, **kwargs)
        notices.legacy_use(f"FusedMoE.{name}", f"fused_moe_{name}(model, …)")
        return wrapped(sys.modules["torch"].nn.Module(), *args, **kwargs)

    wrapper = wrapper_of(current, around)
    edits.set(owner, name, staticmethod(wrapper) if isinstance(owner, type) else wrapper)


@fix(
    "members-of-one-layer",
    f"{_MOE}.runner.moe_runner:MoERunner",
    last=LAST_LAYER,
    audience=CALLERS,
    patch="model_files",
    example="layer.mlp.experts.w13_weight",
    needs=lambda found: "routed_experts" in accepted_keywords(found.value),
    setup=True,
)
def forward_members(found: Found, edits: Edits) -> None:
    """It was one layer. It is now a runner, whose ``routed_experts`` has the weights and most of the members."""

    def init(wrapped: Function, runner: Any, /, *args: Any, **kwargs: Any) -> None:
        wrapped(runner, *args, **kwargs)
        vars(runner.routed_experts)[HELD] = True
        for name in {*dir(runner.routed_experts), *dir(runner.moe_config)} - set(dir(runner)):
            if not name.startswith("__") and name not in vars(found.value):
                read, write = functools.partial(_read, name), functools.partial(_write, name)
                members.add(found.value, Field(name, LAST_LAYER, read, write), edits)

    wrap(found.value, "", init, edits)


def _read(name: str, runner: Any, owner: type) -> Any:
    if runner is None or name in runner._modules:
        raise AttributeError(name)
    notices.legacy_use(f"FusedMoE.{name}", f"routed_experts.{name}")
    return getattr(_holder(runner, name), name)


def _write(name: str, runner: Any, value: Any) -> None:
    if "routed_experts" not in runner._modules:
        members.store(runner, name, value)
        return
    notices.legacy_use(f"FusedMoE.{name}", f"routed_experts.{name}")
    setattr(_holder(runner, name), name, value)
    tell_router(runner, name, value)


def tell_router(runner: Any, name: str, value: Any) -> None:
    """The router has its own copy of each setting that it uses."""
    if name in vars(runner.router):
        setattr(runner.router, name, value)
    if name == "top_k":
        runner.moe_config.experts_per_token = value


def _holder(runner: Any, name: str) -> Any:
    experts = runner.routed_experts
    return experts if hasattr(experts, name) else runner.moe_config


def has_ranks() -> bool:
    from vllm import distributed

    return bool(distributed.get_tensor_model_parallel_world_size() > 1)


@fix(
    "sum-over-the-ranks",
    experts.path,
    last="0.19.1",
    audience=OLD_CALLERS,
    patch="model_files",
    example="FusedMoE(num_experts, top_k, hidden_size, intermediate_size)",
    needs=lambda found: isinstance(found.value, type) and "reduce_results" not in accepted_keywords(found.value),
    setup=True,
)
def leave_the_sum(found: Found, edits: Edits) -> None:
    """By default the model summed the experts' outputs over the ranks, and ``reduce_results`` had the layer do so."""
    last = leave_the_sum.change.last

    def init(wrapped: Function, layer: Any, /, *args: Any, **kwargs: Any) -> None:
        is_told = "reduce_results" in kwargs and callers.direct().may_use(last)
        if not is_told and not leave_the_sum.is_asked_for():
            wrapped(layer, *args, **kwargs)
            return
        sums = kwargs.pop("reduce_results", False)
        wrapped(layer, *args, **kwargs)
        parts = 1 if sums else sums_to_undo(layer.moe_config, has_switch=False)
        vars(layer).update(reduce_results=sums, _sums_to_undo=parts)
        if parts > 1:
            layer.runner.forward = wrapper_of(layer.runner.forward, lambda run, *given: run(*given) / parts)

    wrap(found.value, "", init, edits)
    for name in ("must_reduce_shared_expert_outputs", "maybe_all_reduce_tensor_model_parallel"):
        members.add(found.value, Member(name, last, vars(Sums)[name].__get__), edits)


@fix(
    "one-layer-from-the-factory",
    experts.path,
    last=LAST_LAYER,
    audience=OLD_CALLERS,
    patch="model_files",
    example="FusedMoE(num_experts, top_k, hidden_size, intermediate_size).w13_weight",
    needs=lambda found: found.name == "FusedMoE" and not isinstance(found.value, type),
)
def build_one_layer(wrapped: Function, /, *args: Any, **kwargs: Any) -> Any:
    """``FusedMoE`` built one layer. While the factory has that name, it builds the stand-in for such code."""
    from aliasing.libraries.vllm.stand_ins.fused_moe import FusedMoE

    return (FusedMoE if OF_THE_FACTORY.isdisjoint(kwargs) else wrapped)(*args, **kwargs)
