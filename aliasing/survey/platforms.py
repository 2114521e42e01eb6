"""vLLM keeps a copy of some models for each kind of hardware. No copy may stand in for another, or for all."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import takewhile

from aliasing.catalog.periods import Place

_PLATFORMS = frozenset({"amd", "cpu", "cuda", "nvidia", "rocm", "tpu", "xpu"})


def _platforms(place: Place) -> frozenset[str]:
    return _PLATFORMS.intersection(place.module.split(".")[:-1])


def is_for_one_platform(place: Place) -> bool:
    return bool(_platforms(place))


def platform_variants(place: Place) -> list[Place]:
    """Where the copies of ``place`` for other hardware would be."""
    return [
        Place(place.module.replace(f".{own}.", f".{other}."), place.name)
        for own in sorted(_platforms(place))
        for other in sorted(_PLATFORMS - {own})
    ]


def narrows_platform(place: Place, candidate: Place, namesakes: Iterable[Place]) -> bool:
    """Whether ``candidate`` is for other hardware than ``place``, or is one of several that share out its work."""
    before, after = _platforms(place), _platforms(candidate)
    if after <= before:
        return False
    model = list(takewhile(lambda part: part not in _PLATFORMS, candidate.module.split(".")))
    siblings = (other for other in namesakes if other.module.split(".")[: len(model)] == model)
    return bool(before) or any(_platforms(other) - after for other in siblings)
