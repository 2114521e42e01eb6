import os

from vllm.platforms.cpu import CpuPlatform

_START = "VLLM_WORKER_MULTIPROC_METHOD"


class Platform(CpuPlatform):
    ray_device_key = "GPU"  # Ray takes a node's word for how many it has.

    @classmethod
    def check_and_update_config(cls, config):
        """Undoes three choices of the CPU's: no asynchronous scheduling, a worker apart from the core, and spawning."""
        scheduler, parallel = config.scheduler_config, config.parallel_config
        chosen = scheduler.async_scheduling, parallel.distributed_executor_backend, os.environ.get(_START, "fork")
        super().check_and_update_config(config)
        scheduler.async_scheduling, parallel.distributed_executor_backend, os.environ[_START] = chosen

    @classmethod
    def uses_standalone_cpu_model_runner(cls):
        return False
