"""Methods that returned nothing, and whose result vLLM now reads. An old override calls ``super()`` and drops it."""

import functools
import sys
from typing import Any

from aliasing.libraries import fix
from aliasing.patching.edits import Edits, Found
from aliasing.patching.fixes import PLUGINS, always
from aliasing.patching.wrappers import Function, on_subclass, wrap
from aliasing.runtime.packages import PACKAGES

_WARM_UP = "compile_or_warm_up_model"
_METHODS = {
    "vllm.worker.worker_base:WorkerBase": _WARM_UP,
    "vllm.v1.executor.abstract:Executor": _WARM_UP,
    "vllm.v1.core.sched.interface:SchedulerInterface": "finish_requests",
    "vllm.v1.engine.llm_engine:LLMEngine": "add_request",
}


@fix(
    "results-that-were-none",
    *_METHODS,
    last="0.33.0",
    audience=PLUGINS,
    patch="workers",
    example="def compile_or_warm_up_model(self) -> None: super().compile_or_warm_up_model()",
    needs=always,
    setup=True,
)
def pass_results_on(found: Found, edits: Edits) -> None:
    """``compile_or_warm_up_model``, ``finish_requests`` and ``add_request`` returned nothing. An override may."""
    name = next(method for path, method in _METHODS.items() if path.endswith(f":{found.name}"))
    key, done = f"_aliasing_result_of_{name}", set[type]()

    def keep(wrapped: Function, own: Any, /, *args: Any, **kwargs: Any) -> Any:
        vars(own)[key] = result = wrapped(own, *args, **kwargs)
        return result

    def visit(cls: type) -> None:
        homes = [each for each in cls.__mro__ if name in vars(each)]
        if not homes or PACKAGES.of_class(homes[0]).is_current():
            return
        for home in (each for each in homes if each not in done):
            done.add(home)
            is_vllms = home.__module__.startswith("vllm.")
            wrap(home, name, keep if is_vllms else functools.partial(_restore, name, key), edits)

    on_subclass(found.value, visit, edits)


def _restore(name: str, key: str, wrapped: Function, own: Any, /, *args: Any, **kwargs: Any) -> Any:
    vars(own).pop(key, None)
    result = wrapped(own, *args, **kwargs)
    kept = vars(own).pop(key, None)
    if name == _WARM_UP and (result is None or isinstance(result, float)):  # It was a float from 0.17 to 0.19.
        return _no_times(own) if kept is None else kept
    return kept if result is None else result


def _no_times(own: Any) -> Any:
    """For a worker or an executor that warms up by itself."""
    if hasattr(own, "collective_rpc"):
        return []
    times = getattr(sys.modules["vllm.v1.worker.worker_base"], "CompilationTimes", None)
    return times(0.0, 0.0) if times else 0.0
