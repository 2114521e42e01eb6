"""``WorkerWrapperBase`` lost ``vllm_config=`` in vLLM 0.14, and ``execute_method`` and ``adjust_rank`` in 0.18."""

from __future__ import annotations

import functools
import logging
from types import ModuleType
from typing import Any

from aliasing.compat import classes
from aliasing.compat.verdicts.engines import ROWS
from aliasing.patching import calls
from aliasing.patching.edits import Edits, NotNeeded
from aliasing.patching.keywords import accepted_keywords, note_use

_BY_HAND = {row.name: row for row in ROWS if row.owner == "WorkerWrapperBase"}


def adapt(module: ModuleType, edits: Edits) -> None:
    cls = vars(module).get("WorkerWrapperBase")
    if cls is None:
        raise NotNeeded(f"this vLLM's WorkerWrapperBase is not yet in {module.__name__}")
    for method in (execute_method, adjust_rank):
        if not hasattr(cls, method.__name__):
            edits.set(cls, method.__name__, method)
    takes_config = "vllm_config" in accepted_keywords(cls)
    classes.adapt_class(cls, ROWS, edits)
    if not takes_config:
        calls.wrap_method(cls, "__init__", edits, _without_config)


def _without_config(init: calls.Function) -> calls.Function:
    @functools.wraps(init)
    def wrapper(self: Any, *args: Any, **kwargs: Any) -> None:
        # It came first, where there is now a rank.
        positional = bool(args) and hasattr(args[0], "model_config")
        if positional or "vllm_config" in kwargs:
            note_use(_BY_HAND["vllm_config"])
            if positional:
                args = args[1:]
            else:
                del kwargs["vllm_config"]
            self.worker = self.vllm_config = None  # As they were until init_worker.
            if not hasattr(type(self), "load_model"):
                self.load_model = functools.partial(_load_model, self)
        init(self, *args, **kwargs)

    return wrapper


def _load_model(wrapper: Any, *args: Any, **kwargs: Any) -> Any:
    """vLLM's own executors now have the block size fitted to the attention backend once the model is there."""
    from vllm.platforms import current_platform

    result = wrapper.worker.load_model(*args, **kwargs)
    if hasattr(type(current_platform), "update_block_size_for_backend"):
        current_platform.update_block_size_for_backend(wrapper.vllm_config)
    return result


def execute_method(self: Any, method: Any, *args: Any, **kwargs: Any) -> Any:
    """On the wrapper, not its worker: the wrapper has steps of its own to add."""
    run_method, pending = _helpers()
    try:
        result = run_method(self, method, args, kwargs)
        # vLLM's own executors take this step. A legacy one would try to pickle CUDA events.
        return result.get_output() if isinstance(result, pending) else result
    except Exception:
        # The caller is often a thread whose death leaves the driver waiting, with nothing to show why.
        logging.getLogger("vllm").exception("The worker failed in %r", method)
        raise


@functools.cache
def _helpers() -> tuple[calls.Function, Any]:
    from vllm.v1.outputs import AsyncModelRunnerOutput
    from vllm.v1.serial_utils import run_method

    note_use(_BY_HAND["execute_method"])
    return run_method, AsyncModelRunnerOutput


def adjust_rank(self: Any, rank_mapping: dict[int, int]) -> None:
    note_use(_BY_HAND["adjust_rank"])
    self.rpc_rank = rank_mapping.get(self.rpc_rank, self.rpc_rank)
