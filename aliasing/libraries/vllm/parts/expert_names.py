"""For a trainer that writes to a model's parameters itself: the experts with their old names and layout."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch

from aliasing.libraries.vllm import trainers
from aliasing.patching.fixes import is_restored
from aliasing.patching.wrappers import Function, wrapper_of
from aliasing.runtime import callers

if TYPE_CHECKING:
    from aliasing.libraries.vllm.parts.weight_updates import Updates

ROUTED = ".routed_experts."


def install(model: Any, updates: Updates) -> None:
    def named_parameters(wrapped: Function, /, *args: Any, **kwargs: Any) -> Any:
        return iter([(name.replace(ROUTED, "."), each) for name, each in wrapped(*args, **kwargs)])

    def state_dict(wrapped: Function, /, *args: Any, **kwargs: Any) -> Any:
        state = wrapped(*args, **kwargs)
        for name in list(state):
            state[name.replace(ROUTED, ".")] = state.pop(name)
        return state

    def load_state_dict(wrapped: Function, /, state_dict: Any, *args: Any, **kwargs: Any) -> Any:
        new = {name.replace(ROUTED, "."): name for name in type(model).state_dict(model)}
        result = wrapped({new.get(name, name): each for name, each in state_dict.items()}, *args, **kwargs)
        updates.finish(state_dict)
        return result

    def serve(old: Function) -> None:
        def around(wrapped: Function, /, *args: Any, **kwargs: Any) -> Any:
            # An old model's own ``load_weights`` goes by the names that vLLM's mapping gives it.
            is_inside = torch.compiler.is_compiling() or updates.is_loading()
            if is_inside or not is_restored(trainers.EXPERT_NAMES, callers.direct()):
                return wrapped(*args, **kwargs)
            with updates.plain_experts():
                return old(wrapped, *args, **kwargs)

        vars(model)[old.__name__] = wrapper_of(getattr(model, old.__name__), around)

    for each in (named_parameters, state_dict, load_state_dict):
        serve(each)
