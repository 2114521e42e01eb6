"""``get_tokenizer`` of ``LLM`` and ``AsyncLLM``."""

from __future__ import annotations

import dis
import inspect
import os
import sys
from types import FrameType
from typing import Any

from aliasing import changes
from aliasing.patching.callees import note_use
from aliasing.patching.edits import Edits, Found
from aliasing.patching.wrappers import Function, wrap_method, wraps
from aliasing.plan.change import Arguments, Refused


def same_tokenizer(request: Any, given: Arguments) -> Arguments:
    path = request.lora_path
    if not os.path.isdir(path) or any(name.startswith("tokenizer") for name in os.listdir(path)):
        raise Refused(f"{path} may hold a tokenizer of its own")
    return {}


def adapt_get_tokenizer(found: Found, edits: Edits) -> None:
    wrap_method(found.value, "get_tokenizer", edits, _awaitable_on_demand)


def _awaitable_on_demand(get_tokenizer: Function) -> Function | None:
    """It was a coroutine until 0.14.1. Only the caller's next instruction tells which of the two it expects."""
    if inspect.iscoroutinefunction(get_tokenizer):
        return None
    awaited = changes.named("await AsyncLLM.get_tokenizer()")

    async def later(*args: Any, **kwargs: Any) -> Any:
        return get_tokenizer(*args, **kwargs)

    @wraps(get_tokenizer)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if _awaits_result(sys._getframe(1)):
            note_use(awaited)
            return later(*args, **kwargs)
        return get_tokenizer(*args, **kwargs)

    return wrapper


_AWAIT = dis.opmap["GET_AWAITABLE"]


def _awaits_result(frame: FrameType) -> bool:
    code, index = frame.f_code.co_code, frame.f_lasti + 2
    while index < len(code) and code[index] == 0:  # inline caches
        index += 2
    return index < len(code) and code[index] == _AWAIT
