"""Carries aliasing and its settings to every Ray actor. Usage: ray_job.py ADDRESS"""

import json
import os
import sys

import ray

import aliasing

ray.init(
    sys.argv[1],
    runtime_env={
        "py_modules": [aliasing],  # Not needed where the workers' image has it.
        "worker_process_setup_hook": "aliasing.install",
        "env_vars": {name: value for name, value in os.environ.items() if name.startswith("ALIASING")},
    },
)


@ray.remote(num_cpus=0)
class Rollout:
    """Written for vLLM 0.10.2."""

    def hand_over(self):
        from vllm.lora import models
        from vllm.worker.worker_base import WorkerWrapperBase

        return models, models.LoRAModel(7, rank=8, loras={}), WorkerWrapperBase

    def take(self, parcel):
        import vllm.lora.models
        import vllm.worker.worker_base

        module, adapter, wrapper = parcel
        return {
            "same": module is vllm.lora.models and wrapper is vllm.worker.worker_base.WorkerWrapperBase,
            "adapter": [isinstance(adapter, module.LoRAModel), adapter.id],
        }

    def verify(self, *names):
        import aliasing

        aliasing.verify(*names)
        return os.environ.get("ALIASING_MASK_VOCAB")


if __name__ == "__main__":
    first, second = Rollout.remote(), Rollout.remote()
    parcel = first.hand_over.remote()
    result = ray.get(second.take.remote(parcel))
    if "ALIASING_MASK_VOCAB" in os.environ:
        result["mask"] = ray.get(second.verify.remote("mask_vocab"))
    print("RESULT", json.dumps(result))
