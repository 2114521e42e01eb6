"""Who is calling a guard. Only the direct caller counts: what vLLM does for old code, it does in today's way."""

import inspect
import sys
from collections.abc import Mapping
from types import FrameType
from typing import Any

_BETWEEN = ("typing", "aliasing.patching.wrappers")


def caller_of(wrapper: FrameType) -> Mapping[str, Any]:
    """Its globals. ``wrapper`` is the frame of the guard, or of the compiler where that is tracing the guard."""
    if "args" not in wrapper.f_code.co_varnames[:1]:
        translator = sys.modules["torch._dynamo.symbolic_convert"].InstructionTranslator.current_tx()
        return dict(getattr(translator.output.current_tx.parent, "f_globals", {"__name__": "vllm"}))
    frame = wrapper
    while frame.f_back:
        frame = frame.f_back
        name = str(frame.f_globals.get("__name__"))
        is_between = name in _BETWEEN and frame.f_code.co_name != "call"
        if name.startswith("vllm.") or not (is_between or _passes_on(frame, wrapper)):
            return frame.f_globals
    return {"__name__": "threading"}


def _passes_on(frame: FrameType, wrapper: FrameType) -> bool:
    """Whether it hands over ``*args`` that it was given, whose order is its own caller's choice."""
    code = frame.f_code
    if not code.co_flags & inspect.CO_VARARGS:
        return False
    own = frame.f_locals.get(code.co_varnames[code.co_argcount + code.co_kwonlyargcount])
    given = wrapper.f_locals["args"]
    return isinstance(own, tuple) and bool(own) and list(map(id, own)) == list(map(id, given[-len(own) :]))
