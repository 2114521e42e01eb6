"""``FusedMoE`` was one layer. It is now a runner, whose ``routed_experts`` has the weights and most of the members."""

from __future__ import annotations

from typing import Any

from aliasing import eras
from aliasing.patching.callees import accepted_keywords
from aliasing.patching.edits import Edits, Found, NotNeeded
from aliasing.patching.wrappers import Function, wrap_method, wraps
from aliasing.runtime import notices

#: Marks experts that a runner holds.
HELD = "_aliasing_is_held"
#: Code that has one of these names knows the runner.
_OF_THE_RUNNER = {"fused_moe_make_expert_params_mapping", "MoERunner", "RoutedExperts"}


def __getattr__(name: str) -> Any:
    """``FusedMoE`` is a class again, except for code that knows the runner, or that probes which of the two it has."""
    if name != "FusedMoE":
        raise AttributeError(name)
    from vllm.model_executor.layers.fused_moe import layer

    from aliasing.adapters.models import experts

    frame = notices.caller()
    is_probe = name in frame.f_code.co_consts and name not in frame.f_code.co_names
    is_later = not _OF_THE_RUNNER.isdisjoint({*frame.f_globals, *frame.f_code.co_names})
    return layer.FusedMoEFactory if is_probe or is_later else experts.FusedMoE


@notices.untraced
def _is_served(name: str) -> bool:
    """vLLM finds the layers that hold weights by asking each module for such members."""
    if eras.caller() in ("vllm", "torch"):
        return False
    notices.legacy_use(f"FusedMoE.{name}", f"routed_experts.{name}")
    return True


class _Forwarded:
    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, runner: Any, owner: type | None = None) -> Any:
        name = self._name
        if runner is not None and name in runner.__dict__:
            return runner.__dict__[name]
        if runner is None or name in runner._modules or not _is_served(name):
            raise AttributeError(name)
        return getattr(_holder(runner, name), name)

    def __set__(self, runner: Any, value: Any) -> None:
        if "routed_experts" in runner._modules and self._name not in vars(runner) and _is_served(self._name):
            setattr(_holder(runner, self._name), self._name, value)
            tell_router(runner, self._name, value)
        else:
            vars(runner)[self._name] = value


def tell_router(runner: Any, name: str, value: Any) -> None:
    """The router has its own copy of each setting that it uses."""
    if eras.caller() in ("vllm", "torch"):
        return
    if name in vars(runner.router):
        setattr(runner.router, name, value)
    if name == "top_k":
        runner.moe_config.experts_per_token = value


def _holder(runner: Any, name: str) -> Any:
    experts = runner.routed_experts
    return experts if hasattr(experts, name) else runner.moe_config


def forward_members(found: Found, edits: Edits) -> None:
    runner = found.value
    if "routed_experts" not in accepted_keywords(runner):
        raise NotNeeded("this vLLM's FusedMoE is still one layer")

    def wrap(init: Function) -> Function:
        @wraps(init)
        def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
            init(self, *args, **kwargs)
            vars(self.routed_experts)[HELD] = True
            for name in {*dir(self.routed_experts), *dir(self.moe_config)} - set(dir(self)):
                if not name.startswith("__"):
                    edits.set(runner, name, _Forwarded(name))

        return __init__

    wrap_method(runner, "__init__", edits, wrap)
