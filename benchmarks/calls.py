"""What the adapters add to current-style calls that vLLM makes for each request or step, in microseconds.

Each call is timed with the adapters in and out, in alternate rounds of one process, and the best of each is kept.
"""

import inspect
import json
import timeit
from types import SimpleNamespace

import vllm.envs
import vllm.sampling_params
from vllm.config import CompilationConfig
from vllm.lora.request import LoRARequest
from vllm.v1.engine.async_llm import AsyncLLM

import aliasing

ROUNDS, NUMBER = 12, 500

ADAPTED = vllm.sampling_params.SamplingParams
# As the OpenAI server passes them.
REQUEST = {
    "n": 1,
    "presence_penalty": 0.0,
    "frequency_penalty": 0.0,
    "repetition_penalty": 1.0,
    "temperature": 1.0,
    "top_p": 1.0,
    "top_k": 0,
    "min_p": 0.0,
    "seed": None,
    "stop": [],
    "stop_token_ids": [],
    "logprobs": None,
    "prompt_logprobs": None,
    "ignore_eos": False,
    "max_tokens": 16,
    "min_tokens": 0,
    "skip_special_tokens": True,
    "spaces_between_special_tokens": True,
    "include_stop_str_in_output": False,
    "structured_outputs": None,
    "logit_bias": None,
    "bad_words": [],
    "allowed_token_ids": None,
    "extra_args": None,
}


class Rejected(BaseException):
    pass


def reject(*args, **kwargs):
    raise Rejected


ENGINE = SimpleNamespace(
    renderer=SimpleNamespace(get_tokenizer=lambda: None),
    add_request=reject,
    _run_output_handler=reject,
    vllm_config=SimpleNamespace(cache_config=SimpleNamespace(kv_sharing_fast_prefill=False)),
)
CONFIG = CompilationConfig()

CALLS = {
    "SamplingParams()": "Params(temperature=0.5, top_p=0.9, max_tokens=16)",
    "SamplingParams.from_optional()": "Params.from_optional(**REQUEST)",
    "SamplingParams.clone()": "params.clone()",
    "LoRARequest()": "Request(lora_name='a', lora_int_id=1, lora_path='/a')",
    "envs read": "vllm.envs.VLLM_LOGGING_LEVEL",
    "CompilationConfig read": "CONFIG.cudagraph_mode",
    # It rejects the request at once, so what is timed is the way in and out.
    "AsyncLLM.generate()": "first_step(AsyncLLM.generate(ENGINE, 'a', params, 'id', priority=0))",
}
#: Each beside its current form.
LEGACY = {
    "SamplingParams(best_of=)": ("Params(n=2, best_of=2, max_tokens=16)", "Params(n=2, max_tokens=16)"),
    "LoRARequest(lora_local_path=)": (
        "LoRARequest('a', 1, lora_local_path='/a')",
        "LoRARequest('a', 1, lora_path='/a')",
    ),
}
if not inspect.iscoroutinefunction(AsyncLLM.get_tokenizer):
    CALLS["AsyncLLM.get_tokenizer()"] = "AsyncLLM.get_tokenizer(ENGINE)"


def first_step(stream):
    try:
        stream.__anext__().send(None)
    except Rejected:
        return
    raise AssertionError("the request was not rejected")


def unadapted(cls):
    """An adapted Struct is a subclass of the same name, which outlasts uninstall()."""
    return cls.__base__ if cls.__base__.__name__ == cls.__name__ else cls


def measure(best, params_class, request_class):
    vllm.sampling_params.SamplingParams = params_class
    names = {**globals(), "Params": params_class, "Request": request_class, "params": params_class()}
    for name, call in CALLS.items():
        seconds = min(timeit.repeat(call, globals=names, number=NUMBER, repeat=5))
        best[name] = min(best.get(name, float("inf")), seconds / NUMBER * 1e6)
    vllm.sampling_params.SamplingParams = ADAPTED


if __name__ == "__main__":
    active, plain = {}, {}
    for _ in range(ROUNDS):
        aliasing.install()
        aliasing.verify("request_params", "variables", "llm", "engine_args")
        measure(active, ADAPTED, LoRARequest)
        aliasing.uninstall()
        measure(plain, unadapted(ADAPTED), unadapted(LoRARequest))
    aliasing.install()
    for name, pair in LEGACY.items():
        timers = [timeit.Timer(call, globals={**globals(), "Params": ADAPTED}) for call in pair]
        rounds = [[timer.timeit(100) / 100 * 1e6 for timer in timers] for _ in range(600)]
        active[name], plain[name] = map(min, zip(*rounds, strict=True))
    results = {f"{name}: added to {plain[name]:.2g}, µs": active[name] - plain[name] for name in active}
    print("RESULT", json.dumps(results))
