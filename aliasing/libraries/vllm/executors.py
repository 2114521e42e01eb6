"""Since vLLM 0.11 the engine calls an executor with ``non_block=True``, and expects a Future.

An executor that was written before that is called blocking, as it always was, and its result is handed on as a
finished Future.
"""

from __future__ import annotations

import inspect
from concurrent.futures import Future
from types import FunctionType
from typing import Any

from aliasing.libraries import fix
from aliasing.patching.callees import accepted_keywords
from aliasing.patching.edits import Edits, Found
from aliasing.patching.fixes import PLUGINS
from aliasing.patching.wrappers import Function, wrap, wrapper_of
from aliasing.runtime import notices
from aliasing.runtime.packages import PACKAGES

_STEPS = ("execute_model", "sample_tokens")
_BLOCKING = "_aliasing_blocking"


_EXECUTOR = "vllm.v1.executor.abstract:Executor"


@fix(
    "blocking-executors",
    _EXECUTOR,
    last="0.11.0",
    audience=PLUGINS,
    patch="workers",
    example="class Own(Executor):\n    def collective_rpc(self, method, timeout=None, args=(), kwargs=None): ...",
    needs=lambda found: "non_block" in accepted_keywords(found.value.execute_model),
    setup=True,
)
def call_blocking(found: Found, edits: Edits) -> None:
    """An executor's methods took no ``non_block``, and returned their results."""

    # Here, and not when the class is defined: it may be pickled by value on its way to the engine's process.
    def init(wrapped: Function, executor: Any, /, *args: Any, **kwargs: Any) -> None:
        for cls in (each for each in type(executor).__mro__ if not PACKAGES.of_class(each).is_current()):
            for name in (name for name in ("collective_rpc", *_STEPS) if _only_blocks(vars(cls).get(name))):
                _note(cls, name)
                edits.set(cls, name, wrapper_of(vars(cls)[name], _take_non_block))
                setattr(vars(cls)[name], _BLOCKING, True)
        wrapped(executor, *args, **kwargs)

    wrap(found.value, "", init, edits)
    for step in _STEPS:
        wrap(found.value, step, _return_future, edits)


def _note(cls: type, name: str) -> None:
    method = f"{cls.__qualname__}.{name}"
    notices.legacy_use(f"{method}(non_block=)", message=f"{method} does not take non_block; it is called blocking")


def _only_blocks(method: Any) -> bool:
    if not isinstance(method, FunctionType) or hasattr(method, _BLOCKING):
        return False
    parameters = inspect.signature(method).parameters
    return "non_block" not in parameters and all(each.kind != each.VAR_KEYWORD for each in parameters.values())


def _take_non_block(
    wrapped: Function, /, *args: Any, non_block: bool = False, single_value: bool = False, **kwargs: Any
) -> Any:
    result = wrapped(*args, **kwargs)
    if single_value:  # UniProcExecutor asks this of a subclass.
        result = result[0]
    return _as_future(result) if non_block else result


def _return_future(wrapped: Function, executor: Any, /, *args: Any, **kwargs: Any) -> Any:
    """The inherited steps take the first worker's reply from a list, which a Future is not."""
    if not kwargs.get("non_block"):
        return wrapped(executor, *args, **kwargs)
    if hasattr(executor.collective_rpc, _BLOCKING):
        kwargs["non_block"] = False
    return _as_future(wrapped(executor, *args, **kwargs))  # Also for an executor whose **kwargs swallow non_block.


def _as_future(result: Any) -> Any:
    if isinstance(result, Future) or hasattr(result, "result"):
        return result
    future: Future[Any] = Future()
    future.set_result(result)
    return future
