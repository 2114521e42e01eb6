"""``SharedFusedMoE``, on top of vLLM's ``FusedMoE`` while that is a class, and of its stand-in after that."""

from __future__ import annotations

from typing import Any

import torch
from vllm import distributed
from vllm.model_executor.layers.fused_moe import layer

from aliasing.libraries.vllm.stand_ins.writes import StandIn

if not isinstance(FusedMoE := vars(layer).get("FusedMoE"), type):
    from aliasing.libraries.vllm.stand_ins.fused_moe import FusedMoE


class SharedFusedMoE(FusedMoE, metaclass=StandIn):  # type: ignore[misc, valid-type]
    """Gives the outputs of the shared experts and of the routed ones apart. They run one after the other."""

    def __init__(
        self, shared_experts: Any = None, gate: Any = None, use_overlapped: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(**{"reduce_results": False, **kwargs})
        self._shared_experts, self._gate = shared_experts, gate

    def forward(self, hidden_states: torch.Tensor, router_logits: torch.Tensor) -> Any:
        if self._gate is not None and router_logits is hidden_states:
            router_logits, _ = self._gate(hidden_states)
        shared = None if self._shared_experts is None else self._shared_experts(hidden_states)
        if shared is not None and self.reduce_results:
            shared = distributed.tensor_model_parallel_all_reduce(shared)
        return shared, super().forward(hidden_states, router_logits)
