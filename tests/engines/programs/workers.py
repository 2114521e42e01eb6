"""Usage: workers.py fork|spawn|torchrun SIZE   A script whose only activation is its own first line."""

import aliasing  # noqa: F401, I001

import json
import multiprocessing
import os
import sys

from vllm import LLM, ModelRegistry, SamplingParams

# Given as text, the class is inspected in a process that does not run this script.
ModelRegistry.register_model("GPT2LMHeadModel", "legacy_plugin:EvenTokensOnly")

if __name__ == "__main__":
    how, size = sys.argv[1], int(sys.argv[2])
    if how == "fork":  # The CPU platform always asks for spawn, where a GPU would fork.
        fork = multiprocessing.get_context("fork")
        multiprocessing.get_context = lambda method=None: fork
    llm = LLM(
        "distilbert/distilgpt2",
        dtype="float32",
        enforce_eager=True,
        max_model_len=64,
        max_num_batched_tokens=256,
        tensor_parallel_size=size,
        distributed_executor_backend="external_launcher" if how == "torchrun" else "mp",
        worker_extension_cls="legacy_plugin.Extension",
        seed=0,
    )

    def generate():
        (output,) = llm.generate(["The capital of France is"], SamplingParams(temperature=0, max_tokens=8))
        return list(output.outputs[0].token_ids)

    result = {"tokens": generate()}
    llm.collective_rpc("favour", args=(4001, 77))
    result |= {"favoured": generate(), "reports": llm.collective_rpc("aliasing_report")}
    if os.environ.get("RANK", "0") == "0":
        print(f"\nRESULT {json.dumps(result)}", flush=True)
