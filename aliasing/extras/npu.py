"""ALIASING_PATCHES=npu: two fixes for Ascend NPUs.

``torch.npu`` appears when ``torch_npu`` is imported, which can be after these modules. So the wrappers go on at once,
and decide at each call.
"""

from __future__ import annotations

import inspect
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from aliasing import environment
from aliasing.patching.edits import Edits, Found, NotNeeded, UnknownShape
from aliasing.patching.wrappers import Function, wrap


def _idle() -> str | None:
    return None if hasattr(torch, "npu") else "torch has no npu yet; the patch takes effect once it has"


def _wanted() -> bool:
    return hasattr(torch, "npu") and "npu" in environment.patch_sets()


def avoid_flash_attn(found: Found, edits: Edits) -> None:
    """From 0.13, ``ApplyRotaryEmb`` imports flash_attn's CUDA kernel wherever a package of that name is installed."""

    def build(init: Function, self: Any, /, *args: Any, **kwargs: Any) -> None:
        if not _wanted():
            init(self, *args, **kwargs)
            return
        with _hidden("flash_attn"):
            init(self, *args, **kwargs)
        self.apply_rotary_emb_flash_attn = None

    wrap(found.value, "", build, edits)
    edits.idle = _idle


@contextmanager
def _hidden(package: str) -> Iterator[None]:
    """Make ``package`` look absent, both to ``import`` and to ``find_spec``."""
    loaded = {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] == package}
    sys.modules[package] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        sys.modules.pop(package, None)
        sys.modules.update(loaded)


def restore_expert_layout(found: Found, edits: Edits) -> None:
    """The backend swaps the last two axes of expert weights after loading, so loading again needs them swapped back."""
    cls = found.value
    if inspect.isfunction(cls):
        raise NotNeeded("FusedMoE is a factory function here, as from vLLM 0.24: the backend sees to the layout")
    if not isinstance(cls, type) or not hasattr(cls, "weight_loader"):
        raise UnknownShape(
            f"{found.module.__name__} has neither the class FusedMoE with a weight_loader, nor its factory"
        )
    signature = inspect.signature(cls.weight_loader)
    if not {"self", "param", "loaded_weight", "shard_id"} <= signature.parameters.keys():
        raise UnknownShape(f"FusedMoE.weight_loader takes {signature}")

    def weight_loader(load: Function, /, *args: Any, **kwargs: Any) -> Any:
        if _wanted():
            given = signature.bind(*args, **kwargs).arguments
            param = given["param"]
            if _is_swapped(given["self"], param, given["loaded_weight"], is_w2=given["shard_id"] == "w2"):
                param.data = param.data.transpose(1, 2)
        return load(*args, **kwargs)

    wrap(cls, "weight_loader", weight_loader, edits)
    edits.idle = _idle


def _is_swapped(layer: Any, param: Any, loaded: Any, *, is_w2: bool) -> bool:
    """vLLM has w1 and w3 as (experts, intermediate, hidden), and w2 as (experts, hidden, intermediate)."""
    hidden = layer.hidden_size
    right, wrong = (1, 2) if is_w2 else (2, 1)
    is_weight = param.dim() == 3 and loaded.dim() >= 2 and loaded.shape[right - 3] == hidden  # not a scale or a bias
    if not is_weight or param.shape[wrong] != hidden:
        return False
    if param.shape[right] != hidden:
        return True
    # Its shape cannot tell, but the backend treats a layer's two weights alike, and gating makes the other oblong.
    # Put right, both are laid out in memory the same way. This also undoes a client's swap on every call.
    other = getattr(layer, "w13_weight" if is_w2 else "w2_weight", None)
    if other is None or other.shape[1] == other.shape[2]:
        return False  # Loading every shard then leaves the weight in vLLM's layout all the same.
    other_is_swapped = other.shape[right] == hidden
    other_is_row_major = (other.stride(1) > other.stride(2)) != other_is_swapped
    return bool((param.stride(1) > param.stride(2)) != other_is_row_major)
