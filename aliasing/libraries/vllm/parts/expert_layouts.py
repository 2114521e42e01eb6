"""Where a kernel's layout puts each element of an expert's weights.

Nothing here knows a kernel. vLLM's own conversion is run on weights that spell out their positions.
"""

from __future__ import annotations

import copy
from typing import Any, NamedTuple

import torch

PARAMETERS = ("w13_weight", "w2_weight")
_DIGITS, _BASE = 4, 256  # bfloat16 holds each whole number up to 256. One expert of the probe holds one digit.


class Unknown(RuntimeError):
    """The layout is more than a rearrangement of rows and columns."""


def stand_in(layer: Any) -> Any:
    """A copy of a layer as it is now, with no weights, that can be converted without harm to the layer."""
    twin = _shallow(layer)
    twin.quant_method = method = _shallow(layer.quant_method)
    twin.moe_config = method.moe = copy.copy(layer.moe_config)
    twin._parameters = {name: each if each is None else _like(each, "meta") for name, each in twin._parameters.items()}
    return twin


def _shallow(value: Any) -> Any:
    twin = object.__new__(type(value))
    vars(twin).update({name: copy.copy(each) if isinstance(each, dict) else each for name, each in vars(value).items()})
    return twin


def _like(parameter: Any, device: Any) -> Any:
    """With a probe's number of experts."""
    shape = (_DIGITS, *parameter.shape[1:]) if parameter.ndim > 1 else parameter.shape
    return torch.nn.Parameter(torch.zeros(shape, dtype=parameter.dtype, device=device), requires_grad=False)


class Shard(NamedTuple):
    """Element (i, j) of one expert's w1, w2 or w3 lies at ``rows[i] + columns[j]`` in that expert's storage."""

    rows: Any
    columns: Any
    #: The same as sizes, strides and an offset, if it can be said so. That takes one copy and no index.
    view: tuple[list[int], list[int], int] | None

    def write(self, parameter: Any, expert: int, weight: Any) -> None:
        if self.view:
            sizes, strides, offset = self.view
            start = parameter.storage_offset() + expert * parameter.stride(0) + offset
            parameter.data.as_strided(sizes, strides, start).copy_(weight.reshape(sizes))
        else:
            parameter.data[expert].view(-1)[self.rows[:, None] + self.columns] = weight.to(parameter)


def learn(twin: Any, live: Any) -> dict[str, Shard]:
    """The place of each shard in ``live``, a layer that was converted from the state that ``twin`` is in."""
    probe, device = stand_in(twin), live.w13_weight.device
    probe._parameters = {name: each if each is None else _like(each, device) for name, each in twin._parameters.items()}
    for name in PARAMETERS:
        weight = getattr(probe, name)
        numbers = torch.arange(1, weight[0].numel() + 1, device=device).view(weight.shape[1:])  # 0 is padding.
        for digit in range(_DIGITS):
            weight.data[digit] = numbers // _BASE**digit % _BASE
    probe.quant_method.process_weights_after_loading(probe)
    w13, w2 = (_places(getattr(probe, name), getattr(live, name), getattr(twin, name)) for name in PARAMETERS)
    w1, w3 = w13.chunk(2) if getattr(twin.moe_config, "is_act_and_mul", True) else (w13, w13)
    return {"w1": _shard(w1), "w2": _shard(w2), "w3": _shard(w3)}


def _places(probe: Any, live: Any, original: Any) -> Any:
    if (probe.shape[1:], probe.dtype) != (live.shape[1:], live.dtype) or not live.is_contiguous():
        raise Unknown("converting them again gives another shape")
    numbers: Any = sum(probe.data[digit].flatten().long() * _BASE**digit for digit in range(_DIGITS))
    count = original[0].numel()
    if int(numbers.count_nonzero()) != count or not 0 <= numbers.min() <= numbers.max() <= count:
        raise Unknown("their conversion changes values")
    places = numbers.new_full((count + 1,), -1)
    places[numbers] = torch.arange(len(numbers), device=numbers.device)
    if places[1:].min() < 0:
        raise Unknown("their conversion changes values")
    return places[1:].view(original.shape[1:])


def _shard(places: Any) -> Shard:
    rows, columns = places[:, 0].clone(), places[0] - places[0, 0]
    if not torch.equal(rows[:, None] + columns, places):
        raise Unknown("their conversion mixes rows with columns")
    axes = [_axes(rows - rows[0]), _axes(columns)]
    if axes[0] is None or axes[1] is None:
        return Shard(rows, columns, None)
    sizes, strides = zip(*axes[0], *axes[1], strict=True)
    return Shard(rows, columns, (list(sizes), list(strides), int(rows[0])))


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
