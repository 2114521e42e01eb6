"""Records each legacy use, and tells the user about it as ALIASING_WARN asks."""

import os
import warnings
from typing import NamedTuple

from aliasing import LegacyWarning, environment
from aliasing.runtime import callers
from aliasing.runtime.packages import PACKAGES


class Use(NamedTuple):
    """The first use in this process of a legacy name, argument or variable."""

    name: str
    new: str  # what it became; empty if it was dropped
    path: str
    line: int


_uses: dict[str, Use] = {}
_warned: set[str] = set()


def uses() -> tuple[Use, ...]:
    return tuple(_uses.values())


@callers.untraced
def legacy_use(name: str, new: str = "", *, message: str = "", always_warn: bool = False) -> None:
    """Note that ``name`` was used and became ``new``.

    It warns once: under ALIASING_WARN, or with ``always_warn`` for what was dropped although it had an effect.
    """
    mode = environment.warn_mode()
    warn = (always_warn or mode == "warn") and name not in _warned
    if (name in _uses and not warn and mode != "error") or callers.is_listing():
        return
    frame = callers.users_frame()
    use = Use(name, new, frame.f_code.co_filename, frame.f_lineno)
    _uses.setdefault(name, use)
    message = message or f"{name} is a legacy name; it is now {new}"
    if mode == "error":
        raise LegacyWarning(message)
    if warn:
        _warned.add(name)
        warnings.warn_explicit(message, LegacyWarning, use.path, use.line, frame.f_globals.get("__name__", os.devnull))


@callers.untraced
def shows_age(library: str, last: str, name: str) -> None:
    """The code that the library is working for has used a form that no release after ``last`` has."""
    PACKAGES.note_old_form(callers.behind(library), library, last, name)
