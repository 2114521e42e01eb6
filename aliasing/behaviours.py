"""Whether a caller gets an old behaviour that no signature shows. Each is declared, with the form "behaviour"."""

import functools

from aliasing import changes
from aliasing.written_for import ORIGINS, Origin

_named = functools.cache(changes.named)


def restores(label: str, origin: Origin | None = None) -> bool:
    """For ``origin``, or the nearest caller. Where there is none, as in a server, the setting for all code decides."""
    origin = origin or ORIGINS.nearest()
    is_old = origin.is_known and ORIGINS.catalog.rank(origin.release) <= ORIGINS.catalog.rank(_named(label).last)
    if is_old:
        ORIGINS.note_restored(origin, label)
    return is_old
