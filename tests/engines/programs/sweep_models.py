"""Usage: sweep_models.py CHECKPOINTS OPTIONS FOLDER:FAMILY...   Runs the model file in FOLDER as a plugin."""

import functools
import gc
import importlib.metadata
import json
import os
import sys
from pathlib import Path
from unittest import mock

import families
from forks import in_fork
from generations import SMALL

_KEPT = []  # Shutting an engine down takes longer than its work.


def register(folder, name):
    from vllm import ModelRegistry

    family = families.FAMILIES[name]
    sys.path.insert(0, folder)
    if family.model_type == "llava":  # Pixtral needs torchvision, which the CPU engines lack. This model uses neither.
        sys.modules["vllm.model_executor.models.pixtral"] = mock.Mock()
        vars(importlib.import_module("transformers.models.pixtral"))["PixtralProcessor"] = mock.Mock
    cls = getattr(importlib.import_module(f"legacy_{family.file}"), family.cls)
    ModelRegistry.register_model(f"Own{family.cls}", cls)
    return family


def run(checkpoints, options, case):
    from vllm import LLM, SamplingParams

    os.environ["SWEPT"], (folder, name) = case, case.split(":")
    family = register(folder, name)
    overrides = {"architectures": [f"Own{family.cls}"]}
    options = {**SMALL, "kv_cache_memory_bytes": 2**25, "mm_processor_cache_gb": 0, **family.engine, **options}
    _KEPT.append(llm := LLM(str(Path(checkpoints, name)), hf_overrides=overrides, **options))
    prompt = {"prompt_token_ids": families.PROMPT}
    if family.auto == "AutoModel":
        return {"numbers": llm.embed(prompt)[0].outputs.embedding}
    if "Classification" in family.auto:
        return {"numbers": llm.classify(prompt)[0].outputs.probs}
    if family.model_type == "llava":
        prompt = {"prompt": "9 <image> 33", "multi_modal_data": {"image": families.image()}}
    params = SamplingParams(temperature=0, max_tokens=families.STEPS, logprobs=0, ignore_eos=True)
    output = llm.generate(prompt, params)[0].outputs[0]
    numbers = [step[each].logprob for each, step in zip(output.token_ids, output.logprobs, strict=True)]
    if options.get("tensor_parallel_size"):
        llm.llm_engine.engine_core.shutdown()
    return {"ids": list(output.token_ids), "numbers": numbers}


def stay_in_process():
    """The CPU build of 0.22.1 spawns even a single worker, which takes ten times as long as a case."""
    from vllm.platforms.cpu import CpuPlatform

    check = CpuPlatform.check_and_update_config

    def check_but_keep_executor(config):
        chosen = config.parallel_config.distributed_executor_backend
        check(config)
        config.parallel_config.distributed_executor_backend = chosen

    CpuPlatform.check_and_update_config = staticmethod(check_but_keep_executor)


if __name__ == "__main__":
    os.environ.update(VLLM_ENABLE_V1_MULTIPROCESSING="0")
    minor = int(importlib.metadata.version("vllm").split(".")[1])
    if minor != 19:  # Its CPU build has no other limit on the cache.
        del os.environ["VLLM_CPU_KVCACHE_SPACE"]
    if minor <= 26:  # These CPU builds have no kernel for latent attention.
        os.environ["VLLM_MLA_DISABLE"] = "1"
    if minor == 22:
        stay_in_process()
    for module in ("entrypoints.llm", "v1.engine.core", "v1.worker.cpu_worker", "model_executor.models.llama"):
        importlib.import_module(f"vllm.{module}")
    gc.freeze()
    one = functools.partial(run, sys.argv[1], json.loads(sys.argv[2]))
    print("RESULT", json.dumps([in_fork(functools.partial(one, each)) for each in sys.argv[3:]]))
elif "SWEPT" in os.environ:  # A worker has been spawned.
    register(*os.environ["SWEPT"].split(":"))
