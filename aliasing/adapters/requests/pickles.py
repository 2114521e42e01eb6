"""A Struct is pickled as its class and its fields in order, and that order has changed."""

from __future__ import annotations

import functools
from typing import Any

from aliasing.catalog.history import History
from aliasing.catalog.periods import Place
from aliasing.patching import structs
from aliasing.patching.edits import Edits, Found, NotNeeded
from aliasing.runtime import notices
from aliasing.runtime.written_for import ORIGINS


def adapt(found: Found, edits: Edits) -> None:
    if not structs.is_adaptable(found.value) or ORIGINS.resolver is None:
        raise NotNeeded("this vLLM still takes every old form")
    edits.set(
        type(found.value),
        structs.BY_NAME,
        staticmethod(functools.partial(_by_name, Place(found.module.__name__, found.name))),
    )


@functools.cache
def _orders(place: Place) -> list[tuple[str, tuple[str, ...]]]:
    assert ORIGINS.resolver is not None
    return [(last, each.positional) for last, each in History(ORIGINS.resolver).signatures(place)[1:]]


def _by_name(place: Place, cls: Any, values: tuple[Any, ...]) -> dict[str, Any] | None:
    """The fields, if there are exactly as many as an earlier release had."""
    fitting = {order: last for last, order in _orders(place) if len(order) == len(values)}
    if not fitting or len(values) == len(cls.__struct_fields__):
        return None
    origin = ORIGINS.nearest()
    if (
        origin.is_known
        and ORIGINS.resolver
        and (own := History(ORIGINS.resolver).signature(place, release=origin.release))
    ):
        fitting = {own.positional: origin.release} if own.positional in fitting else fitting
    if len(fitting) > 1:
        raise TypeError(
            f"This {place.name} has the {len(values)} fields of an old pickle, but releases up to "
            f"{' and '.join(fitting.values())} had different ones. Set ALIASING_WRITTEN_FOR to the one that wrote it."
        )
    notices.legacy_use(f"a pickle of an earlier {place.name}", "a new one")
    return dict(zip(next(iter(fitting)), values, strict=True))
