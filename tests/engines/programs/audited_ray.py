"""Usage: audited_ray.py ADDRESS   An actor patches vLLM, and uses a subclass that reaches it by value."""

import os
import sys

import ray
from vllm.utils import counter

import aliasing


class Mine(counter.Counter):
    def reset(self):
        self.counter = 7


@ray.remote
class Actor:
    def work(self, mine):
        from vllm.utils import counter

        counter.Counter.__next__ = lambda self: self.counter * 2
        counter.AtomicCounter.inc = lambda self: None
        mine.reset()
        return next(mine)


settings = {name: value for name, value in os.environ.items() if name.startswith("ALIASING")}
environment = {"py_modules": [aliasing], "worker_process_setup_hook": "aliasing.install", "env_vars": settings}
ray.init(sys.argv[1], runtime_env=environment)
actor = Actor.remote()
assert ray.get(actor.work.remote(Mine())) == 14
ray.kill(actor)
