"""A mixture of experts on two ranks that relies on FusedMoE's old default, and so sums over the ranks itself."""

import json
import os
import tempfile

import checkpoints
import generations
import legacy_mixtral
from vllm import LLM, ModelRegistry

ModelRegistry.register_model("MixtralForCausalLM", legacy_mixtral.MixtralForCausalLM)


if __name__ == "__main__":
    os.environ["VLLM_ENABLE_V1_MULTIPROCESSING"] = "0"
    with tempfile.TemporaryDirectory() as folder:
        options = {"tensor_parallel_size": 2, "distributed_executor_backend": "mp", "skip_tokenizer_init": True}
        llm = LLM(checkpoints.write("mixtral", folder), **options, **generations.SMALL)
    print(f"\nRESULT {json.dumps(generations.sample(llm))}", flush=True)
