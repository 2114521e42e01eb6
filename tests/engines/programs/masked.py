"""Generates with pythia-70m under each mask setting, each in a fork of one import of vLLM."""

import json
import multiprocessing
import os

os.environ["VLLM_ENABLE_V1_MULTIPROCESSING"] = "0"

import torch
from vllm import LLM, SamplingParams

PADDING = range(50277, 50304)


def generate(setting):
    os.environ["ALIASING_MASK_VOCAB"] = setting
    llm = LLM(
        "EleutherAI/pythia-70m", dtype="float32", enforce_eager=True, max_model_len=64, max_num_batched_tokens=256
    )

    def ids(**options):
        (output,) = llm.generate(["The capital of France is"], SamplingParams(max_tokens=8, ignore_eos=True, **options))
        return [token for each in output.outputs for token in each.token_ids]

    def compare(worker):
        model = worker.model_runner.model
        arguments = [torch.randn(4, 512), None]
        masked, plain = model.compute_logits(*arguments), type(model).compute_logits(model, *arguments)
        return (masked == plain).all(0).sum().item(), masked.isneginf().all(0).sum().item()

    with torch.inference_mode():
        (counts,) = llm.collective_rpc(compare)
    return {
        "greedy": ids(temperature=0),
        "biased": ids(temperature=0, logit_bias={50300: 10_000}),
        "hot": ids(temperature=2, n=8, seed=0, logit_bias=dict.fromkeys(PADDING, 10_000)),
        "identical and masked": counts,
    }


if __name__ == "__main__":
    settings = ["", "auto", "300"]
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        print(f"\nRESULT {json.dumps(dict(zip(settings, pool.map(generate, settings, chunksize=1), strict=True)))}")
