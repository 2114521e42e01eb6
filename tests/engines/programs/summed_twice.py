"""A mixture of experts on two ranks that relies on FusedMoE's old default, and so sums over the ranks itself."""

import json
import os
import tempfile

import checkpoints
import generations
import legacy_mixtral
from vllm import LLM, ModelRegistry

ModelRegistry.register_model("MixtralForCausalLM", legacy_mixtral.MixtralForCausalLM)


def stop_summing(worker):
    legacy_mixtral.tensor_model_parallel_all_reduce = lambda states: states


if __name__ == "__main__":
    os.environ["VLLM_ENABLE_V1_MULTIPROCESSING"] = "0"  # So that a function can be sent to the workers.
    with tempfile.TemporaryDirectory() as folder:
        options = {"tensor_parallel_size": 2, "distributed_executor_backend": "mp", "skip_tokenizer_init": True}
        llm = LLM(checkpoints.write("mixtral", folder), **options, **generations.SMALL)
    result = {"with its own sum": generations.sample(llm)}
    llm.collective_rpc(stop_summing)
    result["without"] = generations.sample(llm)
    print(f"\nRESULT {json.dumps(result)}", flush=True)
