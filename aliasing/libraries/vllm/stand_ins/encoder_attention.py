"""The attention of old vision encoders."""

from __future__ import annotations

from typing import Any

import torch
from vllm.model_executor.layers.attention.mm_encoder_attention import MMEncoderAttention

from aliasing.libraries.vllm.stand_ins.writes import StandIn


class MultiHeadAttention(MMEncoderAttention, metaclass=StandIn):  # type: ignore[misc]
    """It always gave the heads side by side, also for an input that had them apart."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        return object.__new__(cls)  # A platform replaces vLLM's operations by the names of their classes.

    def __init__(
        self, num_heads: int, head_size: int, scale: float, num_kv_heads: int | None = None, **more: Any
    ) -> None:
        super().__init__(num_heads, head_size, scale, num_kv_heads, prefix=more.get("prefix", ""))

    def forward(self, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor) -> torch.Tensor:
        return super().forward(query, key, value).reshape(*query.shape[:2], -1)
