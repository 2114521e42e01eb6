"""A masked engine over two Ray nodes, through vLLM's own executor. Each has one worker, and no aliasing of its own."""

import os

import aliasing  # isort: skip
import ray
from forks import report
from ray_cluster import ADDRESS, cluster
from runners import engine, greedy, tokens

SETTINGS = {"ALIASING_MASK_VOCAB": "100"}
ACTIVATED = {"py_modules": [aliasing], "worker_process_setup_hook": "aliasing.install"}
_KEPT = []  # Ray ends the workers with the fork that started them.


def _generate(runtime_env):
    os.environ.update(SETTINGS, VLLM_ENABLE_V1_MULTIPROCESSING="0")
    ray.init(ADDRESS, runtime_env=runtime_env)
    _KEPT.append(llm := engine(distributed_executor_backend="ray", tensor_parallel_size=2))
    return tokens(llm, greedy(logit_bias={300: 100, 77: 50}))[0]


def as_documented():
    return _generate({**ACTIVATED, "env_vars": SETTINGS})


def without_aliasing():
    return _generate({})


def unchecked():
    os.environ["ALIASING_EXCLUDE"] = "same_workers"
    return _generate({})


def with_another_mask():
    return _generate({**ACTIVATED, "env_vars": {"ALIASING_MASK_VOCAB": "400"}})


if __name__ == "__main__":
    with cluster(2):
        report(as_documented, without_aliasing, unchecked, with_another_mask)
