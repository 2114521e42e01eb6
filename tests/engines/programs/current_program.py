"""A program that uses nothing old: generation, a server and transformers. It also lists what aliasing has edited."""

import dataclasses
import importlib
import inspect
import json
import os
import sys
import tempfile
import types
import urllib.error
import urllib.request

os.environ["VLLM_ENABLE_V1_MULTIPROCESSING"] = "0"  # So that the edits of the engine and its worker are seen too.

import serving
import torch
import transformers
import vllm.entrypoints.cli.serve  # So that the edits of the server are seen too.
import vllm.v1.engine.async_llm  # noqa: F401
from transformers import AutoModelForCausalLM, AutoTokenizer, TrainingArguments
from vllm import LLM, EngineArgs, SamplingParams
from vllm.sampling_params import StructuredOutputsParams

CHAT = [{"role": "user", "content": "Hi"}]


def generate():
    llm = LLM(serving.SMOL, dtype="float32", enforce_eager=True, max_model_len=128, max_num_batched_tokens=128)
    requests = [
        SamplingParams(temperature=0, max_tokens=6, logprobs=1),
        SamplingParams(n=2, seed=1, max_tokens=6),
        SamplingParams(temperature=0, structured_outputs=StructuredOutputsParams(choice=["yes", "no"])),
        SamplingParams(max_tokens=1, allowed_token_ids=[7], stop_token_ids=[7]),
    ]
    outputs = llm.generate(["The capital of France is"] * len(requests), requests) + llm.chat(CHAT, requests[0])
    return [[list(each.token_ids), each.text, each.finish_reason] for output in outputs for each in output.outputs]


def post(address, path, **body):
    request = urllib.request.Request(
        address + path,
        json.dumps({"max_tokens": 4, "temperature": 0} | body).encode(),
        {"Content-Type": "application/json"},
    )
    try:
        with urllib.request.urlopen(request) as reply:
            return [reply.status, json.load(reply)["choices"]]
    except urllib.error.HTTPError as error:
        return [error.code, json.load(error)["error"]["type"]]


def serve():
    completions = [
        {},
        {"n": 2, "temperature": 1, "seed": 1, "vllm_xargs": {"_aliasing_keep": [1], "_aliasing_release": "0.10.2"}},
        {"temperature": 1e300},
        {"stop": [""]},
        {"stop_token_ids": [10**9]},
        {"max_tokens": 10**6},
        {"max_tokens": "many"},
        {"model": "another"},
        {"structured_outputs": {"choice": ["yes", "no"]}},
    ]
    with serving.server(VLLM_ENABLE_V1_MULTIPROCESSING="1") as (address, _):
        replies = [post(address, "/v1/completions", prompt="Hi", **body) for body in completions]
        chats = [{}, {"tool_choice": "required"}, {"messages": [{"role": "developer", "content": "Be brief."}, *CHAT]}]
        return replies + [post(address, "/v1/chat/completions", **{"messages": CHAT} | body) for body in chats]


def use_transformers():
    @dataclasses.dataclass
    class Own(TrainingArguments):
        rank: int = 8

    tokenizer, model = AutoTokenizer.from_pretrained(serving.SMOL), AutoModelForCausalLM.from_pretrained(serving.SMOL)
    encoded = tokenizer.apply_chat_template(CHAT, return_tensors="pt")
    with torch.no_grad(), tempfile.TemporaryDirectory() as folder:
        tokens = model.generate(**encoded, max_new_tokens=3, do_sample=False).tolist()
        arguments = Own(folder, use_cpu=True)
    fields = [each.name for each in dataclasses.fields(arguments)]
    return [str(model.dtype), tokens, model.config.rope_scaling, sorted(model.config.to_dict()), fields]


def can_import(statement):
    try:
        exec(statement, {"__name__": __name__, "__file__": __file__})
    except ImportError:
        return False
    return True


def probe():
    """What current code asks in order to find out which vLLM it runs on. These are strings, and so date nothing."""
    members = [(SamplingParams(), "guided_decoding"), (EngineArgs, "task"), (LLM, "set_tokenizer")]
    members += [(importlib.import_module("vllm.utils"), "get_open_port"), (transformers, "AutoModelForVision2Seq")]
    statements = ["import vllm.worker.worker_base", "from vllm.sampling_params import GuidedDecodingParams"]
    callables = (SamplingParams, EngineArgs, LLM, LLM.generate, TrainingArguments)
    return [
        [hasattr(*each) for each in members],
        [can_import(each) for each in statements],
        [list(inspect.signature(each).parameters) for each in callables],
    ]


def is_ours(value):
    value = (
        getattr(value, "__func__", None) or value.fget
        if type(value) in (classmethod, staticmethod, property)
        else value
    )
    home = value.__globals__["__name__"] if type(value) is types.FunctionType else type(value).__module__
    return str(home).partition(".")[0] == "aliasing"


def edits():
    """The members that hold our code, and the modules whose ``__getattr__`` is ours. This does not ask aliasing."""
    members, modules = set(), set()
    for name, module in sys.modules.copy().items():
        for key, value in (
            getattr(module, "__dict__", {}).copy().items() if name.startswith(("vllm", "transformers")) else ()
        ):
            if is_ours(value):
                (modules if key == "__getattr__" else members).add(name if key == "__getattr__" else key)
            elif isinstance(value, type) and vars(value).get("__module__") == name:
                members |= {f"{value.__name__}.{member}" for member, each in vars(value).items() if is_ours(each)}
    return sorted(members), sorted(modules)


if __name__ == "__main__":
    result = {"generation": generate(), "server": serve(), "transformers": use_transformers()}
    result["edits"], result["modules"] = edits()
    result["probes"] = probe()
    print(f"\nRESULT {json.dumps(result)}", flush=True)
