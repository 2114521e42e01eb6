"""Where a kernel's layout puts each element of an expert's weights.

Nothing here knows a kernel. vLLM's own conversion is run on weights that spell out their positions.
"""

from __future__ import annotations

import copy
from typing import Any

import torch

PARAMETERS = ("w13_weight", "w2_weight")
_DIGITS, _BASE = 4, 256  # bfloat16 holds each whole number up to 256. One expert of the probe holds one digit.


class Unknown(RuntimeError):
    """The layout is more than a rearrangement of rows and columns."""


def stand_in(layer: Any, device: Any = "meta") -> Any:
    """A copy of a layer as it is now, with a probe's number of experts, that can be converted without harm to it."""
    twin = _shallow(layer)
    twin.quant_method = method = _shallow(layer.quant_method)
    twin.moe_config = method.moe = copy.copy(layer.moe_config)
    twin._parameters = {name: each if each is None else _like(each, device) for name, each in twin._parameters.items()}
    return twin


def _shallow(value: Any) -> Any:
    twin = object.__new__(type(value))
    vars(twin).update({name: copy.copy(each) if isinstance(each, dict) else each for name, each in vars(value).items()})
    return twin


def _like(parameter: Any, device: Any) -> Any:
    shape = (_DIGITS, *parameter.shape[1:]) if parameter.ndim > 1 else parameter.shape
    return torch.nn.Parameter(torch.zeros(shape, dtype=parameter.dtype, device=device), requires_grad=False)


def learn(twin: Any, live: dict[str, Any]) -> dict[str, Layout]:
    """The layout of each ``live`` parameter, of a layer that was converted from the state of ``twin``."""
    probe = stand_in(twin, live["w13_weight"].device)
    for name in PARAMETERS:
        weight = getattr(probe, name)
        numbers = torch.arange(1, weight[0].numel() + 1, device=weight.device).view(weight.shape[1:])  # 0 is padding.
        for digit in range(_DIGITS):
            weight.data[digit] = numbers // _BASE**digit % _BASE
    probe.quant_method.process_weights_after_loading(probe)
    padded = twin.moe_config.intermediate_size_per_partition
    unpadded = getattr(twin.moe_config, "intermediate_size_per_partition_unpadded", None) or padded
    layouts = {}
    for name in PARAMETERS:
        shape = getattr(twin, name).shape[1:]
        layouts[name] = Layout(getattr(probe, name).data, live[name], shape, shape.numel() * unpadded // padded)
    return layouts


class Layout:
    """Element (i, j) of an expert lies at ``rows[i] + columns[j]`` in that expert's storage. The rest holds zeros.

    ``shape`` is the expert's before the conversion, which may wipe its padding, but must keep ``least`` elements.
    """

    def __init__(self, probe: Any, live: Any, shape: Any, least: int) -> None:
        if (probe.shape[1:], probe.dtype) != (live.shape[1:], live.dtype):
            raise Unknown("converting them again gives another shape")
        self._span = span(live[0])
        offsets = torch.arange(self._span, device=live.device).as_strided(live.shape[1:], live.stride()[1:])
        numbers: Any = sum(probe[digit].long() * _BASE**digit for digit in range(_DIGITS))
        if not 0 <= numbers.min() <= numbers.max() <= shape.numel():
            raise Unknown("their conversion changes values")
        places = offsets.new_full((shape.numel() + 1,), -1)
        places[numbers] = offsets
        places = places[1:].view(shape)
        is_kept = places >= 0
        if not least <= int(is_kept.sum()) == int(numbers.count_nonzero()):
            raise Unknown("their conversion changes values")
        self._padding = offsets[numbers == 0]
        self._rows, self._columns = places[:, 0].clone(), places[0] - places[0, 0]
        self._has_row, self._has_column = is_kept[:, 0].clone(), is_kept[0].clone()
        has_element = self._has_row[:, None] & self._has_column
        if not torch.equal(torch.where(has_element, self._rows[:, None] + self._columns, -1), places):
            raise Unknown("their conversion mixes rows with columns")
        self._views: dict[tuple[int, ...], tuple[list[int], list[int], int] | None] = {}

    def read(self, expert: Any) -> Any:
        """A copy of one expert of the live weight, as it was before the conversion."""
        has_element = self._has_row[:, None] & self._has_column
        places = torch.where(has_element, self._rows[:, None] + self._columns, 0)
        return expert.as_strided([self._span], [1]).take(places).masked_fill_(~has_element, 0)

    def write(self, expert: Any, block: Any, top: int, left: int) -> None:
        """Write a block of rows and columns into one expert of the live weight."""
        key, rows, columns = (top, left, *block.shape), slice(top, top + len(block)), slice(left, left + block.shape[1])
        if key not in self._views:
            self._views[key] = self._view(rows, columns)
        if view := self._views[key]:
            sizes, strides, offset = view
            expert.as_strided(sizes, strides, expert.storage_offset() + offset).copy_(block.reshape(sizes))
        else:
            has_row, has_column = self._has_row[rows], self._has_column[columns]
            places = self._rows[rows][has_row, None] + self._columns[columns][has_column]
            block = block.to(expert)
            kept = block if places.shape == block.shape else block[has_row][:, has_column]
            expert.as_strided([self._span], [1]).put_(places, kept)
        if len(self._padding):  # A sleep at level 2 loses it.
            expert.as_strided([self._span], [1]).index_fill_(0, self._padding, 0)

    def _view(self, rows: slice, columns: slice) -> tuple[list[int], list[int], int] | None:
        """A block's places as sizes, strides and an offset, if they can be said so. That takes no index."""
        if not (self._has_row[rows].all() and self._has_column[columns].all()):
            return None
        down, across = self._rows[rows], self._columns[columns]
        outer, inner = _axes(down - down[0]), _axes(across - across[0])
        if outer is None or inner is None:
            return None
        axes = outer + inner
        return [size for size, _ in axes], [stride for _, stride in axes], int(down[0] + across[0])


def span(tensor: Any) -> int:
    """How many elements of its storage lie from its first to its last."""
    return 1 + int(sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True)))


def _axes(offsets: Any) -> list[tuple[int, int]] | None:
    """The sizes and strides of nested loops that count out these offsets, outermost first."""
    if len(offsets) == 1:
        return []
    stride = int(offsets[1])
    even = offsets == torch.arange(len(offsets), device=offsets.device) * stride
    size = int(even.cumprod(0).sum())
    if (
        stride <= 0
        or len(offsets) % size
        or not torch.equal(offsets[::size, None] + offsets[:size], offsets.view(-1, size))
    ):
        return None
    outer = _axes(offsets[::size].contiguous())
    return None if outer is None else [*outer, (size, stride)]
