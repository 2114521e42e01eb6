"""Experts that vLLM has laid out for a kernel, seen as they were before. Any loader can write to them that way."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch
import vllm
from torch.utils._pytree import tree_map_only

from aliasing.libraries.vllm.parts import expert_layouts as layouts
from aliasing.patching.wrappers import Function, wrapper_of
from aliasing.runtime import callers

_ADVICE = 'Start the engine with moe_backend="triton", or use the worker\'s reload_weights(weights_iterator=…).'


class Experts:
    """One layer. ``twin`` is the layer before its conversion. The layers of a model share what is ``learned``."""

    def __init__(self, layer: Any, twin: Any, config: Any, learned: dict[Any, Any], is_raw: Callable[[], bool]) -> None:
        self.layer, self._twin, self._config, self._learned, self._is_raw = layer, twin, config, learned, is_raw
        self.live = {name: getattr(layer, name) for name in layouts.PARAMETERS}
        #: Of one expert, before the conversion.
        self.shapes = {name: getattr(twin, name).shape[1:] for name in layouts.PARAMETERS}
        #: Whether what was last written is in the kernel's layout already.
        self.is_written = False
        layer.weight_loader = loader = wrapper_of(layer.weight_loader, self._load)
        vars(loader)["__self__"] = layer
        for parameter in self.live.values():
            parameter.weight_loader = loader
        method = layer.quant_method
        method.process_weights_after_loading = wrapper_of(method.process_weights_after_loading, self._convert)

    @functools.cached_property
    def plain(self) -> dict[str, Any]:
        """What stands for each parameter. The two share their attributes, such as the loader."""
        plain: dict[str, Any] = {}
        for name, live in self.live.items():
            place = torch.empty(len(live), *self.shapes[name], dtype=live.dtype, device="meta")
            plain[name] = _Plain(self, name, place)
            plain[name].__dict__, plain[name]._is_param = vars(live), True
        return plain

    def is_held(self, name: str) -> bool:
        """A client may have put a parameter of its own in the layer."""
        return self.layer._parameters.get(name) is self.live[name]

    def read(self, name: str, expert: int) -> Any:
        return self._layouts[name].read(self.live[name].data[expert])

    def write(self, name: str, expert: int, block: Any, top: int = 0, left: int = 0) -> None:
        self._layouts[name].write(self.live[name].data[expert], block, top, left)
        self.is_written = True

    def _load(self, wrapped: Function, param: Any, *args: Any, **kwargs: Any) -> Any:
        for name, live in self.live.items():
            if param is live and self._is_raw():
                self.is_written = False
            elif param is live:
                param = self.plain[name]
        return wrapped(param, *args, **kwargs)

    def _convert(self, wrapped: Function, layer: Any) -> None:
        """A client that knows of layouts loads weights and then has them converted, which must not happen twice."""
        was_written, self.is_written = self.is_written, False
        if not (was_written and self.is_held("w13_weight")):
            wrapped(layer)

    @functools.cached_property
    def _layouts(self) -> dict[str, layouts.Layout]:
        from vllm.config import set_current_vllm_config

        twin = self._twin
        backend = getattr(twin.quant_method, "unquantized_backend", None)
        unpadded = getattr(twin.moe_config, "intermediate_size_per_partition_unpadded", None)
        kind = (*self.shapes.values(), unpadded, backend, str(getattr(twin, "activation", "")))
        if kind not in self._learned:
            with set_current_vllm_config(self._config):
                try:
                    self._learned[kind] = layouts.learn(twin, self.live)
                except layouts.Unknown as error:
                    raise self.refusal(str(error)) from None
        return dict(self._learned[kind])

    def refusal(self, why: str) -> RuntimeError:
        what = f"vLLM {vllm.__version__} has laid out the weights of {self._twin.layer_name} for its kernel"
        return RuntimeError(f"{what}, and they cannot be updated: {why}. {_ADVICE}")


class _Plain(torch.Tensor):  # type: ignore[misc]
    """A parameter of the experts, or a view of it. It has no storage: ``place`` says which elements it stands for."""

    __slots__ = ("_experts", "_is_param", "_name", "_place")
    __torch_function__ = torch._C._disabled_torch_function_impl
    _experts: Experts
    _name: str
    _place: Any

    def __new__(cls, experts: Experts, name: str, place: Any) -> Any:
        with torch.inference_mode(False):  # A view cannot be an inference tensor unless its base is.
            self = torch.Tensor._make_wrapper_subclass(
                cls,
                place.shape,
                place.stride(),
                place.storage_offset(),
                dtype=place.dtype,
                device=experts.live[name].device,
            )
        self._experts, self._name, self._place = experts, name, place
        return self

    @classmethod
    def __torch_dispatch__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        first, kwargs = args[0], kwargs or {}
        if function is torch.ops.aten.copy_.default and isinstance(first, cls) and first._write_block(args[1]):
            return first
        if (result := function.decompose(*args, **kwargs)) is not NotImplemented:
            return result
        if function.is_view and isinstance(first, cls):
            places = function(first._place, *args[1:], **kwargs)
            view = functools.partial(cls, first._experts, first._name)
            return view(places) if isinstance(places, torch.Tensor) else list(map(view, places))
        return cls._run_on_copies(function, args, kwargs)

    def _write_block(self, block: Any) -> bool:
        """The quick way, for what vLLM's loader writes: some rows and columns of one expert. False for all else."""
        experts, name = self._experts, self._name
        height, width = experts.shapes[name]
        if (self.stride(), self.shape, self.dtype) != ((width, 1), block.shape, experts.live[name].dtype):
            return False
        expert, within = divmod(self.storage_offset(), height * width)
        top, left = divmod(within, width)
        fits = 0 < len(block) <= height - top and 0 < block.shape[1] <= width - left
        if fits:
            experts.write(name, expert, block, top, left)
        return bool(fits)

    @classmethod
    def _run_on_copies(cls, function: Any, args: Any, kwargs: Any) -> Any:
        """Any other operation gets a copy of the experts that it touches, which is written back if it may change."""
        copies = []

        def copy_of(plain: _Plain) -> Any:
            experts, name = plain._experts, plain._name
            if function.namespace != "aten" or torch.Tag.inplace_view in function.tags:
                raise experts.refusal(f"{function} needs their storage")
            if not plain.numel():
                return torch.empty(plain.shape, dtype=plain.dtype, device=plain.device)
            size = experts.shapes[name].numel() * experts.live[name].itemsize // plain.itemsize
            first, offset = divmod(plain.storage_offset(), size)
            touched = range(first, first + (offset + layouts.span(plain) - 1) // size + 1)
            stack = torch.stack([experts.read(name, expert) for expert in touched])
            copies.append((experts, name, zip(touched, stack, strict=True)))
            return stack.view(plain.dtype).as_strided(plain.shape, plain.stride(), offset)

        given, options = tree_map_only(cls, copy_of, (args, kwargs))
        result = function(*given, **options)
        for experts, name, touched in copies if function._schema.is_mutable else ():
            for expert, block in touched:
                experts.write(name, expert, block)
        return args[0] if result is given[0] else result

    @property
    def data(self) -> Any:
        return self

    @data.setter
    def data(self, value: Any) -> None:
        if value is not self:  # As after ``+=``.
            raise self._experts.refusal("their data cannot be replaced, only copied to")

    def data_ptr(self) -> int:
        """A client may note where its weights are. A library, such as NCCL, would write there in the old layout."""
        if not callers.direct().is_client:
            raise self._experts.refusal("their address was asked for")
        return int(self._experts.live[self._name].data_ptr() + self.storage_offset() * self.itemsize)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.clone().__reduce_ex__(protocol)
