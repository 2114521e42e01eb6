"""Legacy worker wrappers and executors, in the ways that a CPU engine never exercises."""

from types import SimpleNamespace

from . import NEWER, current, legacy, raises
from .examples import _run_imports
from .keywords import NEWEST

CONFIG = SimpleNamespace(model_config=None)


@legacy("mid", "new")
def example_imports():
    _run_imports("verl_server_worker.py")


@legacy("mid", "new")
def guided_example_imports():
    _run_imports("guided_script.py")


@legacy(*NEWER, native=["old"])
def wrapper_takes_its_old_arguments():
    from vllm.worker.worker_base import WorkerWrapperBase

    wrapper = WorkerWrapperBase(CONFIG, 3)
    assert wrapper.worker is None and wrapper.rpc_rank == 3
    wrapper.adjust_rank({3: 1})
    wrapper.worker = SimpleNamespace(double=lambda value: 2 * value)
    assert wrapper.execute_method("double", value=4) == 8
    assert wrapper.execute_method(lambda self: self.rpc_rank) == 1
    with raises(NotImplementedError, "nothing"):
        wrapper.execute_method("nothing")


@legacy(*NEWEST)
def an_adjusted_rank_chooses_the_cache_configuration():
    from vllm.v1.worker.worker_base import WorkerWrapperBase

    wrapper, apart = WorkerWrapperBase(vllm_config=CONFIG), WorkerWrapperBase(rpc_rank=0, global_rank=5)
    for each in (wrapper, apart):
        each.worker = None
        each.adjust_rank({0: 1})
    assert (wrapper.rpc_rank, wrapper.global_rank, apart.rpc_rank, apart.global_rank) == (1, 1, 1, 5)


@legacy(*NEWEST)
def execute_method_finishes_an_asynchronous_result():
    from vllm.v1.outputs import AsyncModelRunnerOutput
    from vllm.v1.worker.worker_base import WorkerWrapperBase

    class Pending(AsyncModelRunnerOutput):
        def get_output(self):
            return "tokens"

        def get_kv_connector_output(self): ...

    wrapper = WorkerWrapperBase(vllm_config=CONFIG)
    wrapper.worker = SimpleNamespace(sample_tokens=lambda grammar: Pending())
    assert wrapper.execute_method("sample_tokens", None) == "tokens"


@legacy(*NEWEST)
def the_block_size_is_fitted_after_a_legacy_load():
    from vllm.platforms import current_platform
    from vllm.v1.worker.worker_base import WorkerWrapperBase

    steps = []
    type(current_platform).update_block_size_for_backend = staticmethod(steps.append)
    wrapper = WorkerWrapperBase(vllm_config=CONFIG)
    wrapper.worker, wrapper.vllm_config = SimpleNamespace(load_model=lambda: steps.append("loaded")), CONFIG
    wrapper.execute_method("load_model")
    assert steps == ["loaded", CONFIG]


def _executor(base, **methods):
    from unittest import mock

    cls = type("Own", (base,), {"_init_executor": lambda self: None, "check_health": lambda self: None, **methods})
    return cls(mock.Mock())


@legacy(*NEWER)
def blocking_executors_return_finished_futures():
    from vllm.v1.executor.abstract import Executor
    from vllm.v1.executor.uniproc_executor import UniProcExecutor

    def blocking(self, method, timeout=None, args=(), kwargs=None):
        return [(method, *args), "second worker"]

    def swallowing(self, method, timeout=None, args=(), kwargs=None, **unused):
        return blocking(self, method, args=args)

    for base, rpc in ((Executor, blocking), (Executor, swallowing), (UniProcExecutor, blocking)):
        executor = _executor(base, collective_rpc=rpc)
        assert executor.execute_model(1, non_block=True).result() == executor.execute_model(1) == ("execute_model", 1)
        assert executor.sample_tokens(2, non_block=True).result() == ("sample_tokens", 2)
    own_step = _executor(Executor, collective_rpc=blocking, execute_model=lambda self, output: output + 1)
    assert own_step.execute_model(1, non_block=True).result() == 2
    assert own_step.collective_rpc("x", non_block=True).result() == [("x",), "second worker"]


@current(*NEWER)
def a_current_executor_is_left_alone():
    from concurrent.futures import Future

    from vllm.v1.executor.abstract import Executor

    future = Future()

    def rpc(self, method, timeout=None, args=(), kwargs=None, non_block=False):
        return [future if non_block else None]

    executor = _executor(Executor, collective_rpc=rpc)
    assert executor.execute_model(1, non_block=True) is future and type(executor).collective_rpc is rpc
