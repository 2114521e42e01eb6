"""Loads weights into experts that vLLM has laid out for a kernel. vLLM's loader would write them as they come."""

from __future__ import annotations

import sys
from typing import Any

import torch

from aliasing.libraries.vllm.parts import expert_layouts as layouts
from aliasing.patching.wrappers import Function, wrapper_of
from aliasing.runtime import callers


class Loader:
    """Takes the place of a layer's ``weight_loader``. Layers of one model that are alike share what is ``learned``."""

    def __init__(self, layer: Any, twin: Any, config: Any, learned: dict[Any, dict[str, layouts.Shard]]) -> None:
        self._layer, self._twin, self._config, self._learned = layer, twin, config, learned
        self._own, self._shards = layer.weight_loader, dict[str, layouts.Shard]()
        self._laid_out = [getattr(layer, name) for name in layouts.PARAMETERS]
        self._is_written = False
        self.calls = 0

    def install(self) -> None:
        self._layer.weight_loader = self
        for parameter in self._laid_out:
            parameter.weight_loader = self
        method = self._layer.quant_method

        def unless_done(convert: Function, layer: Any) -> None:
            """A client that knows of layouts loads weights and then has them converted."""
            was_written, self._is_written = self._is_written, False
            if not (was_written and self._is_live(layer.w13_weight)):
                convert(layer)

        method.process_weights_after_loading = wrapper_of(method.process_weights_after_loading, unless_done)

    def __getattr__(self, name: str) -> Any:
        """vLLM reads ``__name__``, ``__self__`` and marks of its own on a loader."""
        return getattr(object.__getattribute__(self, "_own"), name)

    def __call__(
        self,
        param: Any,
        loaded_weight: Any,
        weight_name: str,
        shard_id: str,
        expert_id: int,
        return_success: bool = False,
    ) -> Any:
        self.calls += 1
        if not self._is_live(param) or callers.behind().is_current():
            return self._own(param, loaded_weight, weight_name, shard_id, expert_id, return_success=return_success)
        local = self._layer._map_global_expert_id_to_local_expert_id(expert_id)
        if local != -1:
            self._shards = self._shards or self._learn()
            for expert, weight in enumerate(loaded_weight) if loaded_weight.ndim == 3 else [(local, loaded_weight)]:
                shard = self._shards[shard_id]
                if weight.shape != (len(shard.rows), len(shard.columns)) or self._layer.moe_config.tp_size > 1:
                    weight = self._cut(param, weight, weight_name, shard_id, expert_id)
                shard.write(param, expert, weight)
            self._is_written = True
        return local != -1 if return_success else None

    def _is_live(self, parameter: Any) -> bool:
        """vLLM's own reload puts the checkpoint's layout back first: in other parameters, or since 0.35 in these."""
        return (parameter is self._laid_out[0] or parameter is self._laid_out[1]) and not is_reloading()

    def _learn(self) -> dict[str, layouts.Shard]:
        from vllm.config import set_current_vllm_config

        twin = self._twin
        backend = getattr(twin.quant_method, "unquantized_backend", None)
        kind = (*twin.w13_weight.shape, *twin.w2_weight.shape, backend, str(getattr(twin, "activation", "")))
        if kind not in self._learned:
            with set_current_vllm_config(self._config):
                try:
                    self._learned[kind] = layouts.learn(twin, self._layer)
                except layouts.Unknown as error:
                    advice = 'Start the engine with moe_backend="triton", or use the worker\'s reload_weights.'
                    raise RuntimeError(
                        f"The weights of {twin.layer_name} cannot be updated: {error}. {advice}"
                    ) from None
        return self._learned[kind]

    def _cut(self, param: Any, weight: Any, name: str, shard_id: str, expert_id: int) -> Any:
        """This rank's part, padded, as vLLM's loader makes it."""
        original = self._twin.w2_weight if shard_id == "w2" else self._twin.w13_weight
        one = torch.zeros(original.shape[1:], dtype=param.dtype, device=param.device)
        type(self._twin).weight_loader(self._twin, one.expand(len(param), -1, -1), weight, name, shard_id, expert_id)
        rows = len(self._shards[shard_id].rows)
        return one[-rows:] if shard_id == "w3" else one[:rows]


def is_reloading() -> bool:
    lifecycle = sys.modules.get("vllm.model_executor.model_loader.reload.lifecycle")
    return bool(getattr(lifecycle, "weight_update_active", bool)())
