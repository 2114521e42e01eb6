"""What the caller is doing, read from its frame.

No exception is both an ImportError and an AttributeError, and ``find_spec`` must not raise where ``import`` does. So
which exception can carry an explanation depends on the caller. The outcome never does: only the message.
"""

from __future__ import annotations

import sys
from types import FrameType


def is_from_import(frame: FrameType, ahead: int = 0) -> bool:
    """Whether the frame is fetching a name for ``from module import name``, now or so many instructions ahead."""
    from opcode import opmap

    at = frame.f_lasti + 2 * ahead
    return frame.f_code.co_code[at : at + 1] == bytes([opmap["IMPORT_FROM"]])


def module_being_imported(name: str) -> str | None:
    """The module whose import asks the finders for ``name``: itself or a descendant. None for a mere ``find_spec``."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_code.co_name != "_find_spec":
        frame = frame.f_back
    frame = frame and frame.f_back
    if frame is None or frame.f_code.co_name != "_find_and_load_unlocked" or frame.f_locals.get("name") != name:
        return None
    wanted = name
    while frame is not None and frame.f_code.co_filename == "<frozen importlib._bootstrap>":
        if frame.f_code.co_name == "_find_and_load_unlocked":
            wanted = frame.f_locals["name"]
        frame = frame.f_back
    return wanted
