"""Programs that sample, to be recorded on the old engine and replayed on a new one, as they are or with a fault."""

import asyncio
import functools
import json
import os
import sys
import tempfile
import types
from pathlib import Path

if os.environ.get("TRITON_INTERPRET"):  # The CPU builds take the GPU's model runner if Triton knows the CPU.
    import triton.backends

    triton.backends.backends["cpu"] = types.SimpleNamespace(
        driver=type("Driver", (), {"is_active": staticmethod(lambda: False)}),
        compiler=type("Compiler", (), {"supports_target": staticmethod(lambda target: False)}),
    )
os.environ["VLLM_ENABLE_V1_MULTIPROCESSING"] = "0"

import checkpoints
import torch
from forks import in_fork, report
from generations import PROMPT, SMALL, SMOL, model_of
from recordings import cases, recorded
from safetensors.torch import save_file
from serving import server
from vllm import LLM, AsyncEngineArgs, AsyncLLMEngine, ModelRegistry, SamplingParams
from vllm.lora.request import LoRARequest
from vllm.model_executor.models.llama import LlamaForCausalLM
from vllm.platforms import current_platform
from vllm.v1.sample.ops import topk_topp_sampler

ModelRegistry.register_model("LlamaForCausalLM", LlamaForCausalLM)  # It saves inspecting the class in a subprocess.
if os.environ.get("TRITON_INTERPRET"):  # The interpreter cannot run the kernel for top_k.
    topk_topp_sampler.HAS_TRITON = False
if os.environ.get("TRITON_INTERPRET") and hasattr(current_platform, "uses_standalone_cpu_model_runner"):
    type(current_platform).uses_standalone_cpu_model_runner = classmethod(lambda *unused: False)

#: Several samples, a prompt that comes twice, one that is read in chunks, a stop token, and a greedy one with a bias.
ASKED = [
    (PROMPT, {"n": 3, "temperature": 1.0}),
    (PROMPT[:5], {"temperature": 0.7, "top_k": 50, "logprobs": 2}),
    (PROMPT[:5], {"temperature": 0.7, "top_k": 50, "logprobs": 2}),
    (PROMPT * 4, {"n": 2, "temperature": 1.0, "stop_token_ids": list(range(3, 100))}),
    (PROMPT[:7], {"temperature": 0.0, "logit_bias": {33: 30.0}}),
]
CHUNKED = {**SMALL, "max_num_batched_tokens": 32, "enable_chunked_prefill": True}


def folder():
    """Written in a fork, since a process whose threads have computed cannot fork an engine."""
    return in_fork(lambda: checkpoints.write("llama", Path(tempfile.mkdtemp(), "tiny")))


def tiny(**options):
    return LLM(folder(), tokenizer=SMOL, **{**CHUNKED, **options})


def ask(llm, **options):
    prompts = [{"prompt_token_ids": prompt} for prompt, _ in ASKED]
    outputs = llm.generate(prompts, [SamplingParams(max_tokens=8, **params) for _, params in ASKED], **options)
    return [[each.text for each in output.outputs] for output in outputs]


def losing(llm, change):
    """The engine's core gets each request only after ``change``."""
    add = llm.llm_engine.engine_core.add_request
    llm.llm_engine.engine_core.add_request = lambda request: (change(request), add(request))[1]
    return llm


def set_apart(is_async):
    """Gives the engine a process of its own, and perhaps asynchronous scheduling. Both are the default on a GPU."""
    platform, own = type(current_platform), current_platform.check_and_update_config

    def check(config):
        own(config)
        os.environ.update(VLLM_ENABLE_V1_MULTIPROCESSING="1", VLLM_WORKER_MULTIPROC_METHOD="fork")
        config.parallel_config.distributed_executor_backend = "uni"
        config.scheduler_config.async_scheduling = is_async

    os.environ["VLLM_ENABLE_V1_MULTIPROCESSING"] = "1"
    platform.check_and_update_config = staticmethod(check)


@recorded
def samples():
    return ask(tiny())


@recorded(replays="samples")
def scheduled_ahead():
    set_apart(is_async=True)
    return ask(tiny())


@recorded(replays="samples")
def preempted():
    llm = tiny()
    scheduler, steps = llm.llm_engine.engine_core.engine_core.scheduler, iter(range(1000))
    step = llm.llm_engine.step

    def interrupted():
        if next(steps) == 4:
            assert scheduler.running and scheduler.reset_prefix_cache(reset_running_requests=True)
        return step()

    llm.llm_engine.step = interrupted
    return ask(llm)


@recorded(replays="samples")
def streamed():
    async def one(engine, number):
        texts = {}
        prompt, params = ASKED[number]
        async for output in engine.generate(
            {"prompt_token_ids": prompt}, SamplingParams(max_tokens=8, **params), str(number)
        ):
            texts |= {each.index: each.text for each in output.outputs}
        return [texts[index] for index in sorted(texts)]

    async def run():
        engine = AsyncLLMEngine.from_engine_args(AsyncEngineArgs(folder(), tokenizer=SMOL, **CHUNKED))
        found = await asyncio.gather(*(one(engine, number) for number in (4, 3, 1, 2, 0)))  # In another order.
        engine.shutdown()
        return [found[place] for place in (4, 2, 3, 1, 0)]

    set_apart(is_async=False)
    return asyncio.run(run())


@recorded(replays="samples")
def served():
    import openai

    with server("--tokenizer", SMOL, "--max-model-len", "64", model=folder()) as (address, _):
        create = openai.OpenAI(base_url=f"{address}/v1", api_key="none").completions.create
        forged = {"vllm_xargs": {"_aliasing_record_replay": "\0" * 200}}
        replies = [create(model="m", prompt=ids, max_tokens=8, extra_body=params | forged) for ids, params in ASKED]
        return [[each.text for each in sorted(reply.choices, key=lambda each: each.index)] for reply in replies]


@recorded(replays="samples")
def one_more():
    llm = tiny()
    found = ask(llm)
    (output,) = llm.generate({"prompt_token_ids": [9, 8]}, SamplingParams(max_tokens=4, ignore_eos=True))
    assert len(output.outputs[0].token_ids) == 4 and output.outputs[0].logprobs is None
    return found


@recorded(replays="samples")
def lost_bias():
    return ask(losing(tiny(), lambda request: setattr(request.sampling_params, "logit_bias", None)))


@recorded(replays="samples")
def speculating():
    try:
        tiny(speculative_config={"method": "ngram", "num_speculative_tokens": 2, "prompt_lookup_max": 2})
    except RuntimeError as error:
        return str(error)


@recorded(replays="../recordings/sampled")
def format_1():
    (output,) = tiny().generate({"prompt_token_ids": PROMPT}, SamplingParams(temperature=1.0, max_tokens=10))
    return list(output.outputs[0].token_ids)


@recorded
def format_2():
    return ask(tiny())


@recorded
def families():
    """Their rotary tables are scaled, partial, plain, or none."""

    def answer(name):
        path = in_fork(lambda: checkpoints.write(name, Path(tempfile.mkdtemp(), name)))
        llm = LLM(path, tokenizer=SMOL, **{**SMALL, "dtype": "bfloat16"})
        return len(llm.generate({"prompt_token_ids": [*PROMPT, *name.encode()]}, SamplingParams(max_tokens=8)))

    return [in_fork(functools.partial(answer, name)) for name in ("qwen2", "phi", "qwen3_moe", "opt")]


def with_adapter(llm, scale=0.1):
    path, name = Path(tempfile.mkdtemp()), "base_model.model.model.layers.0.self_attn.o_proj.lora_{}.weight"
    shapes = {"A": (8, checkpoints.HIDDEN), "B": (checkpoints.HIDDEN, 8)}
    weights = {name.format(part): checkpoints.noise(part, shape, scale) for part, shape in shapes.items()}
    save_file(weights, path / "adapter_model.safetensors")
    (path / "adapter_config.json").write_text(json.dumps({"r": 8, "lora_alpha": 8, "target_modules": ["o_proj"]}))
    return ask(llm) + ask(llm, lora_request=LoRARequest(path.name, 1, str(path)))


ADAPTABLE = {"enable_lora": True, "max_lora_rank": 8, "dtype": "bfloat16"}


@recorded
def adapter():
    return with_adapter(tiny(**ADAPTABLE))


@recorded(replays="adapter")
def lost_adapter():
    return with_adapter(losing(tiny(**ADAPTABLE), lambda request: setattr(request, "lora_request", None)))


@recorded(replays="adapter")
def empty_adapter():
    return with_adapter(tiny(**ADAPTABLE), scale=0)


def train(updates):
    """Three steps of GRPO. Returns the norm of each gradient."""
    import like_a_gpu  # noqa: F401
    from transformers import AutoModelForCausalLM

    llm = tiny()
    model, norms = AutoModelForCausalLM.from_pretrained(llm.llm_engine.model_config.model), []
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for _ in range(3):
        (output,) = llm.generate({"prompt_token_ids": PROMPT}, SamplingParams(n=4, max_tokens=8, ignore_eos=True))
        ids = torch.tensor([PROMPT + list(each.token_ids) for each in output.outputs])
        rewards = ids[:, len(PROMPT) :].float().mean(1)
        scores = model(ids).logits[:, :-1].log_softmax(-1).gather(2, ids[:, 1:, None])[:, len(PROMPT) - 1 :]
        optimizer.zero_grad()
        (-(rewards - rewards.mean()) / rewards.std() * scores.mean((1, 2))).mean().backward()
        norms.append(float(torch.nn.utils.clip_grad_norm_(model.parameters(), 100)))
        optimizer.step()
        if updates:
            model_of(llm).load_weights(model.state_dict().items())
        llm.reset_prefix_cache()
    return norms


@recorded
def grpo():
    return train(updates=True)


@recorded(replays="grpo")
def grpo_without_updates():
    return train(updates=False)


def train_with_trl(updates):
    import trainers

    trainer = trainers.grpo(trainers.checkpoint()[0], use_vllm=True, vllm_mode="colocate", logging_steps=1)
    trainer.reward_funcs = [lambda completion_ids, **unused: [float(sum(each)) for each in completion_ids]]
    if not updates:
        trainer._move_model_to_vllm = lambda: None
    trainer.train()
    return [each["grad_norm"] for each in trainer.state.log_history if "grad_norm" in each]


@recorded
def trl():
    return train_with_trl(updates=True)


@recorded(replays="trl")
def trl_without_updates():
    return train_with_trl(updates=False)


def chat():
    subjects = ("tides", "bread", "chess", "bees", "jazz", "sleep", "Rome", "glaciers")
    llm = LLM(
        SMOL, **{**SMALL, "dtype": "bfloat16", "max_model_len": 96, "max_num_batched_tokens": 512, "max_num_seqs": 32}
    )
    chats = [[{"role": "user", "content": f"Tell me about {each}."}] for each in subjects]
    return len(llm.chat(chats, SamplingParams(n=4, temperature=1.0, max_tokens=40)))


@recorded
def bfloat16():
    return chat()


@recorded(replays="bfloat16")
def halved_base():
    from vllm.model_executor.layers.rotary_embedding import RotaryEmbedding

    right = RotaryEmbedding._compute_inv_freq
    RotaryEmbedding._compute_inv_freq = lambda self, base: right(self, base / 2)
    return chat()


@recorded(replays="samples")
def runner():
    ask(llm := tiny())
    worker = llm.llm_engine.model_executor.driver_worker.worker
    return type(worker.model_runner.sampler).__module__


if __name__ == "__main__":
    assert sys.argv[1:], "name the cases"
    report(*cases(globals()))
