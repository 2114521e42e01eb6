"""``WorkerWrapperBase`` and executors."""

from aliasing.changes import declare, since

#: As they were until init_worker. The mark has the block size fitted after load_model.
_BEFORE_INIT = {"self.worker": None, "self.vllm_config": None, "self._aliasing_is_legacy": True}

wrapper = declare("vllm.worker.worker_base:WorkerWrapperBase", "workers", {"": "workers.wrapper:adapt"})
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

executor = declare("vllm.v1.executor.abstract:Executor", "workers", {"": "workers.executor:adapt"})
_WHY = "an override without it is called blocking, and the engine is given a finished Future"
for method, last in since("collective_rpc@0.10.2 execute_model@0.10.2 sample_tokens@0.11.0"):
    executor.method(method).add("non_block", last, _WHY, by_hook=True, example=_EXAMPLE.format("Executor", method))

single = declare("vllm.executor.uniproc_executor:UniProcExecutor", "workers").method("collective_rpc")
single.add("single_value", "0.11.0", _WHY, by_hook=True, example=_EXAMPLE.format("UniProcExecutor", "execute_model"))
