"""Usage: two_packages.py   An old package and a current one share an engine: in this process, forked, and spawned.

Until 0.10.2, a stop token that was also the last allowed token ended a request with "length".
"""

import importlib
import multiprocessing
import os
import sys
import tempfile
from pathlib import Path

import forks

PACKAGE = """
from vllm import LLM, SamplingParams

def start():
    return LLM("distilbert/distilgpt2", enforce_eager=True, max_model_len=64, max_num_batched_tokens=64)

def finish(llm):
    params = SamplingParams(max_tokens=1, allowed_token_ids=[7], stop_token_ids=[7], detokenize=False)
    return llm.generate({"prompt_token_ids": [5, 6]}, params, use_tqdm=False)[0].outputs[0].finish_reason
"""


def share():
    """The old one comes only once the engine is running."""
    with tempfile.TemporaryDirectory() as folder:
        for name in ("earlier", "later"):
            Path(folder, f"{name}.py").write_text(PACKAGE)
        sys.path.append(folder)
        later = importlib.import_module("later")
        llm = later.start()
        return [importlib.import_module("earlier").finish(llm), later.finish(llm)]


def in_process():
    os.environ["VLLM_ENABLE_V1_MULTIPROCESSING"] = "0"
    return share()


def forked():
    fork = multiprocessing.get_context("fork")  # The CPU platform always asks for spawn, where a GPU would fork.
    multiprocessing.get_context = lambda method=None: fork
    return share()


def spawned():
    return share()


if __name__ == "__main__":
    from vllm import LLM  # noqa: F401

    forks.report(in_process, forked, spawned)
