"""Functions for models that transformers 5 has lost."""

from typing import Any

import torch

from aliasing.libraries.transformers.parts.rope import settings_of


def get_parameter_device(parameter: torch.nn.Module) -> torch.device:
    return next(parameter.parameters()).device


def get_parameter_dtype(parameter: torch.nn.Module) -> torch.dtype:
    """That of the first parameter that is a float, or else of the last."""
    dtypes = [each.dtype for each in parameter.parameters()]
    return next((dtype for dtype in dtypes if dtype.is_floating_point), dtypes[-1])


def _compute_default_rope_parameters(config: Any, device: Any = None, seq_len: int | None = None) -> tuple[Any, float]:
    settings = settings_of(config) or vars(config)
    width = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    rotated = int(width * settings.get("partial_rotary_factor", 1.0))
    exponents = torch.arange(0, rotated, 2, device=device).float() / rotated
    return 1.0 / settings["rope_theta"] ** exponents, 1.0
