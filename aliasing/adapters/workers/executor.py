"""Since vLLM 0.11 the engine calls an executor with ``non_block=True``, and expects a Future.

An executor that was written before that is called blocking, as it always was, and its result is handed on as a
finished Future.
"""

from __future__ import annotations

import inspect
from concurrent.futures import Future
from types import FunctionType
from typing import Any

from aliasing.patching.callees import accepted_keywords
from aliasing.patching.edits import Edits, Found, NotNeeded
from aliasing.patching.wrappers import Function, wrap_method, wraps
from aliasing.runtime import notices

_STEPS = ("execute_model", "sample_tokens")
_BLOCKING = "_aliasing_blocking"


def adapt(found: Found, edits: Edits) -> None:
    base = found.value
    if "non_block" not in accepted_keywords(base.execute_model):
        raise NotNeeded("this vLLM's engine still blocks on its executor")

    def adapt_subclass(init: Function) -> Function:
        # Here, and not when the class is defined: it may be pickled by value on its way to the engine's process.
        @wraps(init)
        def wrapper(self: Any, *args: Any, **kwargs: Any) -> None:
            for cls in type(self).__mro__:
                for name in ("collective_rpc", *_STEPS):
                    if _only_blocks(vars(cls).get(name)):
                        _note(cls, name)
                        edits.set(cls, name, _taking_non_block(vars(cls)[name]))
            init(self, *args, **kwargs)

        return wrapper

    wrap_method(base, "__init__", edits, adapt_subclass)
    for step in _STEPS:
        wrap_method(base, step, edits, _returning_future)


def _note(cls: type, name: str) -> None:
    method = f"{cls.__qualname__}.{name}"
    notices.legacy_use(f"{method}(non_block=)", message=f"{method} does not take non_block; it is called blocking")


def _only_blocks(method: Any) -> bool:
    if not isinstance(method, FunctionType) or hasattr(method, _BLOCKING):
        return False
    parameters = inspect.signature(method).parameters
    return "non_block" not in parameters and all(each.kind != each.VAR_KEYWORD for each in parameters.values())


def _taking_non_block(method: Function) -> Function:
    @wraps(method)
    def wrapper(*args: Any, non_block: bool = False, single_value: bool = False, **kwargs: Any) -> Any:
        result = method(*args, **kwargs)
        if single_value:  # UniProcExecutor asks this of a subclass.
            result = result[0]
        return _as_future(result) if non_block else result

    setattr(wrapper, _BLOCKING, True)
    return wrapper


def _returning_future(step: Function) -> Function:
    """The inherited steps take the first worker's reply from a list, which a Future is not."""

    @wraps(step)
    def wrapper(self: Any, *args: Any, **kwargs: Any) -> Any:
        if not kwargs.get("non_block"):
            return step(self, *args, **kwargs)
        if hasattr(self.collective_rpc, _BLOCKING):
            kwargs["non_block"] = False
        return _as_future(step(self, *args, **kwargs))  # Also for an executor whose **kwargs swallow non_block.

    return wrapper


def _as_future(result: Any) -> Any:
    if isinstance(result, Future) or hasattr(result, "result"):
        return result
    future: Future[Any] = Future()
    future.set_result(result)
    return future
