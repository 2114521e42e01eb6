"""Records each legacy use, and tells the user about it as ALIASING_WARN asks."""

import os
import sys
import warnings
from collections.abc import Callable
from types import FrameType
from typing import NamedTuple, TypeVar

from aliasing import LegacyWarning, environment

# Between a user's line and us lie the import system, mock, the compiler, ourselves, and calls that pass arguments on.
_NOT_THE_CALLER = {
    "abc",
    "typing",
    "aliasing",
    "importlib",
    "_frozen_importlib",
    "pkgutil",
    "unittest",
    "vllm",
    "pydantic",
    "torch",
    "transformers",
    "huggingface_hub",
}

_Function = TypeVar("_Function")


class Use(NamedTuple):
    """The first use in this process of a legacy name, argument or variable."""

    name: str
    new: str  # what it became; empty if it was dropped
    path: str
    line: int


_uses: dict[str, Use] = {}
_warned: set[str] = set()

#: Each is told of code that uses a legacy form: its frame, the last release that had the form, and a name that it gets.
WATCHERS: list[Callable[[FrameType, str, str], None]] = []


def uses() -> tuple[Use, ...]:
    return tuple(_uses.values())


def untraced(function: _Function) -> _Function:
    """As ``torch.compiler.assume_constant_result``: the compiler calls it while it traces, and leaves it out."""
    vars(function)["_dynamo_marked_constant"] = True
    return function


@untraced
def legacy_use(
    name: str, new: str = "", *, message: str = "", always_warn: bool = False, line: int = 0, last: str = ""
) -> None:
    """Note that ``name`` was used and became ``new``.

    It warns once: under ALIASING_WARN, or with ``always_warn`` for what was dropped although it had an effect.
    ``line`` is where the use is in the caller's file, if that is not the line that is running.
    ``last`` is the last release that had it.
    """
    mode = environment.warn_mode()
    warn = (always_warn or mode == "warn") and name not in _warned
    if name in _uses and not warn and mode != "error":
        return
    frame = caller()
    use = Use(name, new, frame.f_code.co_filename, line or frame.f_lineno)
    if _uses.setdefault(name, use) is use and last:
        tell_watchers(last)
    message = message or f"{name} is a legacy name; it is now {new}"
    if mode == "error":
        raise LegacyWarning(message)
    if warn:
        _warned.add(name)
        warnings.warn_explicit(message, LegacyWarning, use.path, use.line, frame.f_globals.get("__name__", os.devnull))


def tell_watchers(last: str, new_name: str = "") -> None:
    for watcher in WATCHERS:
        watcher(caller(), last, new_name)


def is_listing(attribute: str, frame: FrameType | None) -> bool:
    """Whether the frame reads the attribute only because ``dir`` listed it, as mocks, debuggers and ``inspect`` do."""
    while frame and str(frame.f_globals.get("__name__")).startswith("aliasing."):
        frame = frame.f_back
    if frame is None or attribute in frame.f_code.co_names or attribute in frame.f_code.co_consts:
        return False
    # It may be a comprehension, or a helper, of the function that lists.
    return any("dir" in each.f_code.co_names for each in (frame, frame.f_back) if each)


def caller() -> FrameType:
    """The frame of the user's line that led here."""
    frame = sys._getframe(1)
    while frame.f_back and str(frame.f_globals.get("__name__")).partition(".")[0] in _NOT_THE_CALLER:
        frame = frame.f_back
    return frame
