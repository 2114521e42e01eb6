"""Runs in an engine: what the hooks cost a model that is generating."""

import itertools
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
from aliasing.extras import mask as masking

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
    """The least time of each statement, taking turns for five seconds: the machine is slower for seconds on end."""
    timers = [timeit.Timer(statement, globals=names) for statement in statements]
    rounds, end = [], time.perf_counter() + 5
    while time.perf_counter() < end:
        rounds.append([timer.timeit(number) / number for timer in timers])
    return list(map(min, zip(*rounds, strict=True)))


def hook():
    model = SimpleNamespace(lm_head=None, logits_processor=lambda head, hidden: None)
    ours, plain = best(
        "ours(model, 0)", "plain(model, 0)", ours=GPT2LMHeadModel.compute_logits, plain=NATIVE, model=model
    )
    return {"a current model's compute_logits: added, ns": (ours - plain) * 1e9}


def mask():
    """The wrapper's cost is fixed, so it shows most on the smallest slice."""
    results = {}
    for rows, width, limit, dtype in (
        (1, 50304, 50277, torch.float32),
        (8, 50304, 50277, torch.float32),
        (256, 151936, 151665, torch.bfloat16),
        (8, 50304, 300, torch.float32),
    ):

        class Plain:
            logits = torch.zeros(rows, width, dtype=dtype)

            def compute_logits(self, hidden_states):
                return self.logits

        masked = masking._masking(Plain.compute_logits, limit, of_class=True)
        names = {"masked": masked, "model": Plain(), "low": float("-inf")}
        ours, plain = best("masked(model, 0)", f"model.compute_logits(0)[..., {limit}:] = low", number=300, **names)
        results[f"mask / bare slice assignment, {rows} by {width - limit} ids"] = ours / plain
    return results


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
    params = SamplingParams(temperature=0, max_tokens=4, ignore_eos=True)

    def speed(cls):
        model.__class__ = cls
        start = time.perf_counter()
        llm.generate(["The capital of France is"], params, use_tqdm=False)
        return params.max_tokens / (time.perf_counter() - start)

    # The machine's speed drifts by a tenth within seconds, so rounds are short, and each is compared only with itself.
    classes = (Legacy, Ported, Ported)
    rounds = []
    for order in list(itertools.permutations(range(3))) * 40:
        speeds = {index: speed(classes[index]) for index in order}
        rounds.append([speeds[index] for index in range(3)])
    return {
        "tokens a second, legacy": statistics.median(legacy for legacy, _, _ in rounds),
        "tokens a second, legacy / ported": median_with_interval(legacy / ported for legacy, ported, _ in rounds),
        "tokens a second, ported / ported": median_with_interval(again / ported for _, ported, again in rounds),
    }


def median_with_interval(ratios):
    """The 95% confidence interval is from the order statistics."""
    ratios = sorted(ratios)
    low = int(len(ratios) / 2 - 0.98 * len(ratios) ** 0.5)
    return f"{statistics.median(ratios):.3f} ({ratios[low]:.3f} to {ratios[-1 - low]:.3f})"


print("\nRESULT", json.dumps(tokens() | hook() | mask() | variables()))
