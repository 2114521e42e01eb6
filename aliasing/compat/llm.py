"""``LLM`` and ``AsyncLLM``: their verdicts, and the two changes that need code of their own."""

from __future__ import annotations

import dis
import functools
import inspect
import sys
from types import FrameType, ModuleType
from typing import Any

from aliasing.compat import classes
from aliasing.compat.verdicts.engines import ROWS
from aliasing.patching import calls
from aliasing.patching.edits import Edits
from aliasing.patching.keywords import note_use


def adapt_llm(module: ModuleType, edits: Edits) -> None:
    classes.adapt_class(module.LLM, ROWS, edits)
    calls.wrap_method(
        module.LLM, "__init__", edits, lambda init: calls.rewriting(init, ["compilation_config"], _compilation_keys)
    )


def adapt_async_llm(module: ModuleType, edits: Edits) -> None:
    classes.adapt_class(module.AsyncLLM, ROWS, edits)
    calls.wrap_method(module.AsyncLLM, "get_tokenizer", edits, _awaitable_on_demand)


def _compilation_keys(args: tuple[Any, ...], kwargs: dict[str, Any]) -> calls.Arguments:
    """``LLM`` sifts a dict by the current fields before ``CompilationConfig`` sees it."""
    return args, {**kwargs, "compilation_config": classes.translate_compilation(kwargs["compilation_config"])}


def _awaitable_on_demand(get_tokenizer: calls.Function) -> calls.Function | None:
    """It was a coroutine until 0.14.1. Only the caller's next instruction tells which of the two it expects."""
    if inspect.iscoroutinefunction(get_tokenizer):
        return None

    async def later(*args: Any, **kwargs: Any) -> Any:
        return get_tokenizer(*args, **kwargs)

    @functools.wraps(get_tokenizer)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if _awaits_result(sys._getframe(1)):
            note_use(next(row for row in ROWS if row.kind == "awaited"))
            return later(*args, **kwargs)
        return get_tokenizer(*args, **kwargs)

    return wrapper


_AWAIT = dis.opmap["GET_AWAITABLE"]


def _awaits_result(frame: FrameType) -> bool:
    code, index = frame.f_code.co_code, frame.f_lasti + 2
    while index < len(code) and code[index] == 0:  # inline caches
        index += 2
    return index < len(code) and code[index] == _AWAIT
