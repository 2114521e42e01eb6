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


def find_pruneable_heads_and_indices(
    heads: list[int], n_heads: int, head_size: int, already_pruned_heads: set[int]
) -> tuple[set[int], Any]:
    """The heads to prune, and the indices of the weights that stay."""
    pruned = set(heads) - already_pruned_heads
    rows = {head - sum(each < head for each in already_pruned_heads) for head in pruned}
    kept = [index for index in range(n_heads * head_size) if index // head_size not in rows]
    return pruned, torch.tensor(kept, dtype=torch.long)


def prune_conv1d_layer(layer: Any, index: Any, dim: int = 1) -> Any:
    index = index.to(layer.weight.device)
    weight, bias = layer.weight.index_select(dim, index), layer.bias[index] if dim else layer.bias
    pruned = type(layer)(weight.shape[1], weight.shape[0])
    pruned.weight, pruned.bias = (torch.nn.Parameter(each.detach().clone()) for each in (weight, bias))
    return pruned


def get_device_map(n_layers: int, devices: Any) -> dict[Any, list[int]]:
    size = -(-n_layers // len(devices))
    shares = (list(range(n_layers))[start : start + size] for start in range(0, n_layers, size))
    return dict(zip(devices, shares, strict=False))


def assert_device_map(device_map: dict[Any, list[int]], num_blocks: int) -> None:
    if sorted(block for blocks in device_map.values() for block in blocks) != list(range(num_blocks)):
        raise ValueError(f"The device map must name each of the {num_blocks} blocks once.")
