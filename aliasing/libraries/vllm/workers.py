"""``WorkerWrapperBase`` and executors."""

import functools
import logging
from typing import Any

from aliasing import libraries
from aliasing.libraries import declare, fix, since
from aliasing.patching import members
from aliasing.patching.callees import accepted_keywords, note_use
from aliasing.patching.edits import Edits, Found
from aliasing.patching.fixes import CALLERS, always
from aliasing.patching.members import Member
from aliasing.patching.wrappers import Function

#: As they were until init_worker. The mark has the block size fitted after load_model.
_BEFORE_INIT = {"self.worker": None, "self.vllm_config": None, "self._aliasing_is_legacy": True}

wrapper = declare("vllm.worker.worker_base:WorkerWrapperBase", "workers")
wrapper.reorder(
    "0.13.0",
    "vllm_config rpc_rank global_rank",
    when=lambda args, kwargs: hasattr(args[0], "model_config"),
    example="vllm_config = mock.Mock()\nWorkerWrapperBase(vllm_config, 0)",
)
wrapper.unused("vllm_config", "0.13.0", "init_worker supplies it", convert=lambda value, given: _BEFORE_INIT)
wrapper.of("attribute").translate("execute_method", "0.17.1", "run_method(wrapper, …)", by_hook=True)
wrapper.of("attribute").translate("adjust_rank", "0.17.1", "an assignment to rpc_rank and global_rank", by_hook=True)
for name in ("worker_module_name", "worker_class_name", "worker_class_fn"):
    wrapper.refuse(name, "0.6.4.post1", "the configuration names the worker", None, use="ParallelConfig.worker_cls")
wrapper.drop("trust_remote_code", "0.6.4.post1", "the configuration supplies it", False)
update = wrapper.method("update_environment_variables")
update.refuse("envs", "0.6.6.post1", "it takes one mapping for each rank", use="envs_list")

_EXAMPLE = """class Own({}):
    def _init_executor(self): ...
    def check_health(self): ...
    def collective_rpc(self, method, timeout=None, args=(), kwargs=None): return [None]
    def execute_model(self, scheduler_output): ...
    def sample_tokens(self, grammar_output): ...
Own(mock.Mock()).{}(None, non_block=True).result()"""

executor = declare("vllm.v1.executor.abstract:Executor", "workers")
_WHY = "an override without it is called blocking, and the engine is given a finished Future"
for method, last in since("collective_rpc@0.10.2 execute_model@0.10.2 sample_tokens@0.11.0"):
    executor.method(method).add("non_block", last, _WHY, by_hook=True, example=_EXAMPLE.format("Executor", method))

single = declare("vllm.executor.uniproc_executor:UniProcExecutor", "workers").method("collective_rpc")
single.add("single_value", "0.11.0", _WHY, by_hook=True, example=_EXAMPLE.format("UniProcExecutor", "execute_model"))


@fix(
    "worker-wrapper-methods",
    wrapper.path,
    last="0.17.1",
    audience=CALLERS,
    patch="workers",
    example='wrapper.execute_method("load_model")',
    needs=always,
    setup=True,
)
def restore_methods(found: Found, edits: Edits) -> None:
    """The wrapper had ``execute_method`` and ``adjust_rank``, and an executor did nothing after ``load_model``."""
    cls, last = found.value, restore_methods.change.last
    methods: list[Any] = [execute_method, adjust_rank]
    for method in methods:
        members.add(cls, Member(method.__name__, last, method.__get__), edits)
    if "vllm_config" not in accepted_keywords(cls) and not hasattr(cls, "load_model"):
        edits.set(cls, "load_model", load_model)  # vLLM's own ``run_method`` asks for it.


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

    note_use(libraries.named("WorkerWrapperBase.execute_method"))
    return run_method, AsyncModelRunnerOutput


def adjust_rank(self: Any, rank_mapping: dict[int, int]) -> None:
    note_use(libraries.named("WorkerWrapperBase.adjust_rank"))
    rank = rank_mapping.get(self.rpc_rank, self.rpc_rank)
    if self.global_rank == self.rpc_rank:  # There was one rank, which also chose the worker's KV cache configuration.
        self.global_rank = rank
    self.rpc_rank = rank
