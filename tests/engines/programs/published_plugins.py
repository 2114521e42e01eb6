"""Usage: published_plugins.py [CASE FOLDERS]...   Published plugins generate, each in a fork, with no network.

Each gives its tokens, and those that transformers computes for the same model with the plugin's effect and without.
"""

from scripts.ecosystem.offline import leave_the_network

if __name__ == "__main__":  # Not again in an engine that it spawns.
    leave_the_network()

import contextlib
import functools
import json
import multiprocessing
import os
import runpy
import signal
import socket
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

import checkpoints
import forks
import generations
import serving
import torch
import transformers
from safetensors.torch import load_file, save_file
from vllm import LLM, SamplingParams
from vllm.model_executor.models import registry

PROMPT, LENGTH = generations.PROMPT, 12


def greedy(model, prompt=PROMPT, **options):
    ids = torch.tensor([prompt])
    lengths = {"max_new_tokens": LENGTH, "eos_token_id": None, "pad_token_id": 0}
    return model.generate(ids, do_sample=False, use_cache=False, **lengths, **options)[0, len(prompt) :].tolist()


def greedy_but_for_rounding(model, tokens):
    """What the model puts in each place, after the tokens before it. In a near tie, the token that is there stays."""
    logits = model(torch.tensor([PROMPT + tokens])).logits[0, len(PROMPT) - 1 : -1]
    pairs = zip(tokens, logits, strict=True)
    return [token if row[token] > row.max() - 0.1 else int(row.argmax()) for token, row in pairs]


def generate(folder, prompt=PROMPT, extra_args=None, **options):
    llm = LLM(str(folder), skip_tokenizer_init=True, **{**generations.SMALL, **options})
    params = SamplingParams(temperature=0, max_tokens=LENGTH, ignore_eos=True, extra_args=extra_args)
    return list(llm.generate([{"prompt_token_ids": prompt}], params)[0].outputs[0].token_ids)


def llama():
    folder = Path(checkpoints.write("llama", tempfile.mkdtemp()))
    return folder, transformers.AutoModelForCausalLM.from_pretrained(folder)


def configure(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def meralion():
    """Its logits processor, which vLLM finds by its entry point, bans a token that has come before."""
    os.environ.update(MERALION_NGRAM_SIZE="1", VLLM_PLUGINS="")  # Its model refuses vLLM 0.17 and later.
    folder, model = llama()
    prompt = PROMPT + greedy(model)[:1]
    prompt = greedy(model, prompt)[:6] + prompt
    return generate(folder, prompt), greedy(model, prompt, no_repeat_ngram_size=1), greedy(model, prompt)


def qwen3_5():
    layers = {"num_hidden_layers": 2, "layer_types": ["linear_attention", "full_attention"]}
    sizes = {"vocab_size": 512, "hidden_size": 128, "intermediate_size": 256, "head_dim": 64}
    heads = dict.fromkeys(("num_attention_heads", "num_key_value_heads", "linear_num_key_heads"), 2)
    rope = {"rope_type": "default", "rope_theta": 500.0, "mrope_section": [4, 2, 2], "mrope_interleaved": True}
    text = {**layers, **sizes, **heads, "linear_num_value_heads": 2, "rope_parameters": rope, "initializer_range": 0.2}
    vision = {"depth": 1, "hidden_size": 64, "intermediate_size": 64, "num_heads": 2, "out_hidden_size": 128}
    torch.manual_seed(0)
    config = transformers.Qwen3_5Config(text_config=text, vision_config=vision)
    model, folder = transformers.Qwen3_5ForConditionalGeneration(config).eval(), Path(tempfile.mkdtemp())
    model.save_pretrained(folder)
    # vLLM's file imports torchvision, whose kernels do not load beside the CPU builds. Text needs none of them.
    for name in ("nms", "qnms"):
        torch.library.define(f"torchvision::{name}", "(Tensor boxes, Tensor scores, float threshold) -> Tensor")
    return (
        folder,
        model,
        {"dtype": "bfloat16", "language_model_only": True, "max_model_len": 128, "max_num_batched_tokens": 128},
    )


def exionos():
    """Its config extends one that has gone from vLLM to transformers."""
    folder, model, options = qwen3_5()
    configure(folder, model_type="exionos_x1", architectures=["ExionosX1ForConditionalGeneration"])
    tokens = generate(folder, **options)
    return tokens, greedy_but_for_rounding(model, tokens), None


def canon():
    """Its model has short convolutions, whose state is in the cache."""
    folder, model = llama()
    plain, weights = greedy(model), load_file(folder / "model.safetensors")
    for number, layer in enumerate(model.model.layers):
        name = f"model.layers.{number}.canonA.weight"
        weights[name] = checkpoints.noise(name, (checkpoints.HIDDEN, 1, 4), 0.5)

        def convolve(module, arguments, hidden, kernel=weights[name]):
            padded = torch.nn.functional.pad(hidden.mT, (3, 0))
            return hidden + torch.nn.functional.conv1d(padded, kernel, groups=len(kernel)).mT

        layer.input_layernorm.register_forward_hook(convolve)
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    own = {"canon_kernel": 4, "canon_bias": False, "canon_activation": False, "canon_residual": True}
    configure(folder, architectures=["LlamaCanonForCausalLM"], canon_set="A", **own)
    return generate(folder), greedy(model), plain


def ablated():
    """It puts subclasses in place of the layers that one of vLLM's model files imports."""
    folder, model, options = qwen3_5()
    plain, layers = greedy(model), model.model.language_model.layers
    layers[0].linear_attn.register_forward_hook(lambda module, arguments, hidden: 0 * hidden)
    layers[1].mlp.register_forward_hook(lambda module, arguments, hidden: arguments[0])
    own = {"ablated_attention_layers": {"0": "zero"}, "ablated_mlp_layers": {"1": "identity"}}
    configure(folder, architectures=["AblatedQwen3_5ForConditionalGeneration"], **own)
    tokens = generate(folder, **options)
    return tokens, greedy_but_for_rounding(model, tokens), plain


def with_words():
    tokenizer = transformers.AutoTokenizer.from_pretrained(generations.SMOL)
    checkpoints.COMMON.update(vocab_size=len(tokenizer), max_position_embeddings=512, tie_word_embeddings=False)
    folder, model = llama()
    tokenizer.save_pretrained(folder)
    return folder, model, tokenizer


@contextlib.contextmanager
def server(*arguments):
    """``vllm serve``, in a fork that has vLLM already. This network has no other user."""

    def serve():
        os.setpgid(0, 0)
        sys.argv[1:] = ["serve", *map(str, arguments), *serving.SMALL.split(), "--host", "127.0.0.1", "--port", "8000"]
        runpy.run_module("vllm.entrypoints.cli.main", run_name="__main__", alter_sys=True)

    process = multiprocessing.get_context("fork").Process(target=serve)
    process.start()
    try:
        while socket.socket().connect_ex(("127.0.0.1", 8000)):
            assert process.is_alive(), "the server has stopped"
            time.sleep(0.3)
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def raif():
    """It patches the server's renderer, to put a schema into the prompt in place of constrained decoding."""
    folder, model, tokenizer = with_words()
    schema = {"name": "city", "schema": {"type": "object", "properties": {"name": {"type": "string"}}}}
    request = {"model": "m", "messages": [{"role": "user", "content": "A city?"}], "temperature": 0}
    request |= {"response_format": {"type": "json_schema", "json_schema": schema}, "return_token_ids": True}
    body = json.dumps(request | {"max_tokens": LENGTH, "ignore_eos": True}).encode()
    flags = "--served-model-name", "m", "--reasoning-parser", "raif"
    with server(folder, *flags):
        url, headers = "http://127.0.0.1:8000/v1/chat/completions", {"Content-Type": "application/json"}
        asked = urllib.request.Request(url, body, headers)
        (choice,) = json.load(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(asked))["choices"]

    def continuation(messages):
        text = tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
        return greedy(model, tokenizer.encode(text))

    from raif_vllm.inject import prepare_chat_request

    plain = continuation(request["messages"])
    return choice["token_ids"], continuation(prepare_chat_request(request)["messages"]), plain


def hotwire():
    """It patches the model runner and each layer, to add a vector to one layer's output. Its kernel needs Triton."""
    folder, model = llama()
    plain, vector = greedy(model), checkpoints.noise("vector", (checkpoints.HIDDEN,), 4)
    torch.save(vector, folder / "push.pt")
    os.environ["HOTWIRE_VECTORS"] = str(folder / "push.pt")
    model.model.layers[0].register_forward_hook(lambda module, arguments, hidden: hidden + 2 * vector)
    request = {"hotwire": json.dumps({"id": "push", "layer": 0, "scale": 2})}
    return generate(folder, extra_args=request, load_format="safetensors"), greedy(model), plain


def run(name, folders):
    sys.path += folders.split(os.pathsep)
    registry._run_in_subprocess = lambda inspect: inspect()  # Another interpreter would take as long again to start.
    os.environ["PYTHONPATH"] += os.pathsep + folders
    result = dict(zip(("tokens", "expected", "without the plugin"), globals()[name](), strict=True))
    print(name, result, flush=True)
    return result


if __name__ == "__main__":
    os.environ.update(VLLM_ENABLE_V1_MULTIPROCESSING="0", OMP_NUM_THREADS="1")
    torch.set_num_threads(1)  # OpenMP's threads do not survive a fork.
    cases = zip(sys.argv[1::2], sys.argv[2::2], strict=True)
    results = {name: forks.in_fork(functools.partial(run, name, folders), 150) for name, folders in cases}
    print("\nRESULT", json.dumps(results))
