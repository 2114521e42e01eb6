"""Tells which fields the values of an old pickle belong to."""

import functools
from typing import Any

from aliasing.catalog.history import History
from aliasing.catalog.periods import Place
from aliasing.libraries import resolvers
from aliasing.runtime import callers, notices


@functools.cache
def _history() -> History | None:
    resolver = resolvers.installed()
    return History(resolver) if resolver else None


def fields_by_name(place: Place, values: tuple[Any, ...]) -> dict[str, Any] | None:
    """None unless there are exactly as many as an earlier release had."""
    history, release = _history(), callers.direct().release()
    earlier = history.signatures(place)[1:] if history else []
    fitting = {each.positional: last for last, each in earlier if len(each.positional) == len(values)}
    if not history or not fitting:
        return None
    own = history.signature(place, release=release) if release else None
    if own and own.positional in fitting:
        fitting = {own.positional: release}
    if len(fitting) > 1:
        raise TypeError(
            f"This {place.name} has the {len(values)} fields of an old pickle, but releases up to "
            f"{' and '.join(fitting.values())} had different ones. Set ALIASING_WRITTEN_FOR to the one that wrote it."
        )
    notices.legacy_use(f"a pickle of an earlier {place.name}", "a new one")
    return dict(zip(next(iter(fitting)), values, strict=True))
