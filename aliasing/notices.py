"""Records each legacy use, and tells the user about it as ALIASING_WARN asks."""

import os
import sys
import warnings
from types import FrameType
from typing import NamedTuple

from aliasing import LegacyWarning, environment

# Between a user's line and us lie the import system, mock, ourselves, and the vLLM calls that pass arguments on.
_NOT_THE_CALLER = frozenset({"aliasing", "importlib", "_frozen_importlib", "pkgutil", "unittest", "vllm", "pydantic"})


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


def legacy_use(name: str, new: str = "", *, message: str = "", always_warn: bool = False, line: int = 0) -> None:
    """Note that ``name`` was used and became ``new``.

    It warns once: under ALIASING_WARN, or with ``always_warn`` for what was dropped although it had an effect.
    ``line`` is where the use is in the caller's file, if that is not the line that is running.
    """
    mode = environment.warn_mode()
    warn = (always_warn or mode == "warn") and name not in _warned
    if name in _uses and not warn and mode != "error":
        return
    frame = caller()
    use = Use(name, new, frame.f_code.co_filename, line or frame.f_lineno)
    _uses.setdefault(name, use)
    message = message or f"{name} is a legacy name; it is now {new}"
    if mode == "error":
        raise LegacyWarning(message)
    if warn:
        _warned.add(name)
        warnings.warn_explicit(message, LegacyWarning, use.path, use.line, frame.f_globals.get("__name__", os.devnull))


def caller() -> FrameType:
    """The frame of the user's line that led here."""
    frame = sys._getframe(1)
    while frame.f_back and str(frame.f_globals.get("__name__")).partition(".")[0] in _NOT_THE_CALLER:
        frame = frame.f_back
    return frame
