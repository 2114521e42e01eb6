"""What layers compute from weights once these are loaded, such as a copy of the attention sinks in another dtype.

Nothing here knows a layer. The hooks that vLLM's own finishing step calls are noted, and called again.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch

from aliasing.patching.wrappers import Function, wrapper_of

_HOOK = "process_weights_after_loading"


class Hook(NamedTuple):
    module: Any
    call: Callable[[], object]
    #: The names of the parameters that it can read.
    sources: frozenset[str]
    #: Those that it has let go of, having put what it derived in their place.
    lost: frozenset[str] = frozenset()

    def run(self) -> None:
        """A tensor that it makes anew is copied into the one that it replaces, whose address a captured graph reads."""
        members = vars(self.module)
        backends = [vars(each) for each in members.values() if hasattr(type(each), _HOOK)]
        held = [
            (holder, name, each, each.data)
            for holder in (members, self.module._parameters, self.module._buffers, *backends)
            for name, each in holder.items()
            if isinstance(each, torch.Tensor)
        ]
        self.call()
        for holder, name, old, data in held:
            new = holder.get(name)
            has_moved = isinstance(new, torch.Tensor) and new.data_ptr() != data.data_ptr()
            if has_moved and (new.shape, new.dtype, new.device) == (data.shape, data.dtype, data.device):
                old.data, holder[name] = data.copy_(new), old


@contextlib.contextmanager
def noting_hooks(model: Any, rename: Callable[[str], str]) -> Iterator[list[Hook]]:
    """The hooks that are called meanwhile, in their order. ``rename`` is applied to parameters' names."""
    from vllm.model_executor.layers.quantization.base_config import QuantizeMethodBase

    hooks, running = list[Hook](), list[Any]()

    @functools.cache  # At the first hook, by when the layers' conversions have replaced the parameters that they will.
    def parameters() -> list[tuple[str, Any]]:
        return [(rename(name), each) for name, each in model.named_parameters(remove_duplicate=False)]

    def sources_of(*roots: Any) -> frozenset[str]:
        reached = _reach(*roots)
        return frozenset(name for name, each in parameters() if id(each) in reached)

    def note(module: Any, wrapped: Function, /, *args: Any, **kwargs: Any) -> Any:
        sources = frozenset() if running else sources_of(module, args)  # One that another calls is part of that.
        running.append(module)
        result = wrapped(*args, **kwargs)
        running.pop()
        if sources:
            call = functools.partial(wrapped, *args, **kwargs)
            hooks.append(Hook(module, call, sources, sources - sources_of(module, args)))
        return result

    with contextlib.ExitStack() as undo:
        for module in model.modules():
            if _HOOK in vars(module):
                undo.callback(vars(module).__setitem__, _HOOK, vars(module)[_HOOK])
            elif hasattr(type(module), _HOOK) and not isinstance(module, QuantizeMethodBase):
                undo.callback(vars(module).pop, _HOOK)
            else:
                continue
            vars(module)[_HOOK] = wrapper_of(getattr(module, _HOOK), functools.partial(note, module))
        yield hooks
    for module in model.modules():
        if vars(module).get("_fse_fuse_gate") and not hasattr(module, _HOOK):
            gates = sources_of(module.gate, module.shared_expert_gate)
            hooks.append(Hook(module, functools.partial(_fuse_gates_again, module), gates))


def _reach(*roots: Any) -> dict[int, Any]:
    """By id, what they hold: through modules, collections, and helpers with a hook of their own, such as a backend."""
    seen, waiting = dict[int, Any](), list(roots)
    while waiting:
        if id(value := waiting.pop()) in seen:
            continue
        seen[id(value)] = value
        if isinstance(value, torch.nn.Module) or hasattr(type(value), _HOOK):
            value = getattr(value, "__dict__", None)
        if isinstance(value, dict | list | tuple):
            waiting += value.values() if isinstance(value, dict) else value
    return seen


def _fuse_gates_again(runner: Any) -> None:
    """Until it got a hook, the experts' runner joined two gates as it first ran, and no reload reached the result."""
    if runner._combined_gate_weight is not None:
        runner._combined_gate_weight.data.copy_(torch.cat([runner.gate.weight, runner.shared_expert_gate.weight]))
