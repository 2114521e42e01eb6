"""Whether a caller gets an old behaviour that no signature shows. Each is declared, with the form "behaviour"."""

import functools
import sys

from aliasing import changes
from aliasing.runtime.written_for import ORIGINS, Origin

_named = functools.cache(changes.named)


def restores(label: str, origin: Origin | None = None) -> bool:
    """For ``origin``, or the nearest caller. Where there is none, as in a server, the setting for all code decides."""
    origin = origin or ORIGINS.nearest()
    is_old = origin.is_known and ORIGINS.catalog.rank(origin.release) <= ORIGINS.catalog.rank(_named(label).last)
    if is_old:
        ORIGINS.note_restored(origin, label)
    return is_old


def origin_of(cls: type) -> Origin:
    """Of a plugin's class. If its release is not known, it is the latest that its use of old names allows."""
    for base in cls.__mro__:
        origin = ORIGINS.of(getattr(sys.modules.get(base.__module__), "__dict__", {"__name__": base.__module__}))
        if not origin.is_vllms:
            return origin._replace(release=origin.release or ORIGINS.doubt(origin))
    return origin
