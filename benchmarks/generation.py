"""Runs in an engine: what the hooks cost a model that is generating."""

import json
import os
import statistics
import time
import timeit
from types import SimpleNamespace

os.environ["VLLM_ENABLE_V1_MULTIPROCESSING"] = "0"

import torch
import vllm.envs
from vllm import LLM, ModelRegistry, SamplingParams
from vllm.model_executor.models.gpt2 import GPT2LMHeadModel

import aliasing
from aliasing.compat import masking

NATIVE = GPT2LMHeadModel.compute_logits.__wrapped__


class Legacy(GPT2LMHeadModel):
    def compute_logits(self, hidden_states, sampling_metadata):
        logits = super().compute_logits(hidden_states, sampling_metadata)
        logits[:, 1::2] = float("-inf")
        return logits


class Ported(GPT2LMHeadModel):
    def compute_logits(self, hidden_states):
        logits = NATIVE(self, hidden_states)
        logits[:, 1::2] = float("-inf")
        return logits


def best(*statements, number=2000, **names):
    """The least time of each statement, taking turns."""
    timers = [timeit.Timer(statement, globals=names) for statement in statements]
    return [
        min(column)
        for column in zip(*([timer.timeit(number) / number for timer in timers] for _ in range(60)), strict=True)
    ]


def hook():
    model = SimpleNamespace(lm_head=None, logits_processor=lambda head, hidden: None)
    ours, plain = best(
        "ours(model, 0)", "plain(model, 0)", ours=GPT2LMHeadModel.compute_logits, plain=NATIVE, model=model
    )
    return {"a current model's compute_logits: added, ns": (ours - plain) * 1e9}


def mask():
    logits = torch.zeros(8, 50304)

    class Plain:
        def compute_logits(self, hidden_states):
            return logits

    masked = masking._masked_method(Plain.compute_logits, 50277)
    bare = "model.compute_logits(0)[..., 50277:] = low"
    ours, plain = best("masked(model, 0)", bare, masked=masked, model=Plain(), low=float("-inf"))
    return {"mask / bare slice assignment": ours / plain}


def variables():
    samples = {True: [], False: []}
    for active in (True, False) * 3:
        (aliasing.install if active else aliasing.uninstall)()
        samples[active] += best("envs.VLLM_LOGGING_LEVEL", envs=vllm.envs)
    aliasing.install()
    return {"an attribute of vllm.envs: with / without": min(samples[True]) / min(samples[False])}


def tokens():
    """One engine, whose model takes turns at being of each class. The ported one also runs beside itself, for noise."""
    ModelRegistry.register_model("GPT2LMHeadModel", Legacy)
    llm = LLM(
        "distilbert/distilgpt2", dtype="float32", enforce_eager=True, max_model_len=64, max_num_batched_tokens=256
    )
    (model,) = llm.apply_model(lambda model: model)

    def speed(cls):
        model.__class__ = cls
        start = time.perf_counter()
        llm.generate(
            ["The capital of France is"], SamplingParams(temperature=0, max_tokens=16, ignore_eos=True), use_tqdm=False
        )
        return 16 / (time.perf_counter() - start)

    classes = (Legacy, Ported, Ported)
    samples = ([], [], [])
    for turn in range(63):
        index = (turn + turn // 3) % 3  # Each takes each place in a round equally often.
        samples[index].append(speed(classes[index]))
    legacy, ported, again = map(statistics.median, samples)
    return {
        "tokens a second, legacy": legacy,
        "tokens a second, legacy / ported": legacy / ported,
        "tokens a second, ported / ported": again / ported,
    }


print("\nRESULT", json.dumps(tokens() | hook() | mask() | variables()))
