"""The methods that ``WorkerWrapperBase`` lost in vLLM 0.18, and a step that legacy executors do not know of."""

from __future__ import annotations

import functools
import logging
from typing import Any

from aliasing import changes
from aliasing.patching.callees import accepted_keywords, note_use
from aliasing.patching.edits import Edits, Found
from aliasing.patching.wrappers import Function


def adapt(found: Found, edits: Edits) -> None:
    cls = found.value
    methods: list[Function] = [execute_method, adjust_rank]
    for method in methods if "vllm_config" in accepted_keywords(cls) else [*methods, load_model]:
        if not hasattr(cls, method.__name__):
            edits.set(cls, method.__name__, method)


def load_model(self: Any, *args: Any, **kwargs: Any) -> Any:
    """vLLM's own executors now have the block size fitted to the attention backend once the model is there."""
    from vllm.platforms import current_platform

    result = self.worker.load_model(*args, **kwargs)
    if "_aliasing_is_legacy" in vars(self) and hasattr(type(current_platform), "update_block_size_for_backend"):
        current_platform.update_block_size_for_backend(self.vllm_config)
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
def _helpers() -> tuple[Function, Any]:
    from vllm.v1.outputs import AsyncModelRunnerOutput
    from vllm.v1.serial_utils import run_method

    note_use(changes.named("WorkerWrapperBase.execute_method"))
    return run_method, AsyncModelRunnerOutput


def adjust_rank(self: Any, rank_mapping: dict[int, int]) -> None:
    note_use(changes.named("WorkerWrapperBase.adjust_rank"))
    rank = rank_mapping.get(self.rpc_rank, self.rpc_rank)
    if self.global_rank == self.rpc_rank:  # There was one rank, which also chose the worker's KV cache configuration.
        self.global_rank = rank
    self.rpc_rank = rank
