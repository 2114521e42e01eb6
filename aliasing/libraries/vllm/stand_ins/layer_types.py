"""``is_interleaved`` left vLLM in 0.27. Model files that were copied from its Qwen2 call it."""

from __future__ import annotations

from typing import Any


def is_interleaved(config: Any) -> bool:
    """Whether a model has both layers of full attention and layers with a sliding window."""
    kinds = getattr(config.get_text_config(), "layer_types", None) or ()
    return "full_attention" in kinds and "sliding_attention" in kinds
