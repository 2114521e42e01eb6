"""Names that model files import, which are now another name for something, or which only the V0 engine used."""

from __future__ import annotations

import enum
import functools
import pkgutil
from collections.abc import Iterable
from typing import Any, NoReturn

from aliasing.libraries.vllm.model_names import OF_INDEXERS, OF_V0, SUCCESSORS
from aliasing.libraries.vllm.stand_ins.writes import StandIn


def __getattr__(name: str) -> Any:
    if name in SUCCESSORS:
        return globals().setdefault(name, pkgutil.resolve_name(SUCCESSORS[name]))
    if name in OF_V0:
        return globals().setdefault(name, StandIn(name, (_Unusable,), {"__module__": __name__}))
    if name in OF_INDEXERS:
        members = {"__module__": __name__, "why": "is a kernel that vLLM 0.20 removed"}
        return globals().setdefault(name, StandIn(name, (_Unusable,), members))
    raise AttributeError(name)


class _Unusable:
    """Files name it in annotations, and in branches that the V1 engine does not take."""

    why = "was part of the V0 engine, which vLLM 0.11 removed"

    def __new__(cls, *args: Any, **kwargs: Any) -> NoReturn:
        raise RuntimeError(f"{cls.__name__} {cls.why}")


class Sampler(metaclass=StandIn):
    """Models built one, for the V0 engine to call through their ``sample``."""

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise RuntimeError("A model's own Sampler was part of the V0 engine, which vLLM 0.11 removed")


def get_sampler() -> Sampler:
    return Sampler()


class LayerBlockType(enum.Enum):
    attention = "attention"
    mamba = "mamba"


def is_hip() -> bool:
    from vllm.platforms import current_platform

    return bool(current_platform.is_rocm())


def get_compressed_tensors_cache_scale(name: str) -> str | None:
    for part in ("k", "v"):
        if name.endswith(old := f".{part}_proj.output_scale"):
            return f"{name.removesuffix(old)}.attn.{part}_scale"
    return None


def is_model_fused_shared_expert_compatible(layers: Iterable[Any], moe_cls: type, moe_name: str) -> bool:
    blocks = (
        functools.reduce(lambda own, name: getattr(own, name, None), moe_name.split("."), each) for each in layers
    )
    fused = {getattr(each, "is_fused_shared_expert_enabled", False) for each in blocks if isinstance(each, moe_cls)}
    if len(fused) > 1:
        raise NotImplementedError(
            "A model file of vLLM 0.33 or earlier fuses the shared experts of all layers or none."
        )
    return any(fused)


def _is_shared_expert_fse_compatible(quant_config: Any) -> bool:
    """Whether the shared expert is quantized as the others are. Only Quark's settings can say that it is not."""
    settings = getattr(quant_config, "quant_config", None)
    excluded = settings.get("exclude") if isinstance(settings, dict) else None
    return all("shared_expert." not in str(name) for name in excluded or ())


def is_mtp_completeness_check_enabled() -> bool:
    from vllm.model_executor.model_loader.reload import weight_update_active

    return not weight_update_active()
