"""Programs to be recorded, each in a fork with a file of its own beside that of ``aliasing record``."""

import asyncio
import functools
import json
import os
import tempfile
from pathlib import Path

import checkpoints
from forks import report
from generations import PROMPT, SMALL, SMOL
from serving import server
from vllm import LLM, AsyncEngineArgs, AsyncLLMEngine, SamplingParams

from aliasing.tools.recording import file

QUESTIONS = ["The capital of France?", "Name three colours.", "What is 2 + 2?"]
CHATS = [[{"role": "user", "content": each}] for each in QUESTIONS]
GREEDY = {"temperature": 0, "max_tokens": 10}


def recorded(function):
    @functools.wraps(function)
    def case():
        path = str(Path(os.environ["ALIASING_RECORD"]).with_name(function.__name__))
        file.create(path, 100, is_greedy=function.__name__.endswith("made_greedy"))
        os.environ["ALIASING_RECORD"] = path
        return function()

    return case


def tiny(params=None, defaults=None, config=None, **options):
    os.environ["VLLM_ENABLE_V1_MULTIPROCESSING"] = "0"
    folder = checkpoints.write("llama", Path(tempfile.mkdtemp(), "tiny"))
    checkpoints.write_config("llama", folder, **config or {})
    Path(folder, "generation_config.json").write_text(json.dumps({"temperature": 0.0, **(defaults or {})}))
    llm = LLM(folder, tokenizer=SMOL, **SMALL, **options)
    if options.get("runner"):
        return llm.embed({"prompt_token_ids": PROMPT})[0].outputs.embedding[:2]
    (output,) = llm.generate({"prompt_token_ids": PROMPT}, params and SamplingParams(**params))
    return [list(each.token_ids) for each in output.outputs], [each.logprobs is None for each in output.outputs]


@recorded
def chat():
    """With the engine in a process of its own."""
    return [each.outputs[0].text for each in LLM(SMOL, **SMALL).chat(CHATS, SamplingParams(**GREEDY))]


@recorded
def template():
    own = "{% for each in messages %}Q: {{ each.content }}\n{% endfor %}A:"
    LLM(SMOL, **SMALL).chat(CHATS[::-1], SamplingParams(**GREEDY), chat_template=own)


@recorded
def streamed():
    async def run():
        engine = AsyncLLMEngine.from_engine_args(AsyncEngineArgs(SMOL, **SMALL))

        async def ask(text):
            async for _ in engine.generate(text, SamplingParams(**GREEDY, logprobs=1, prompt_logprobs=0), text):
                pass

        await asyncio.gather(*map(ask, QUESTIONS))
        engine.shutdown()

    asyncio.run(run())


@recorded
def served():
    import openai

    with server("--api-key", "secret-0123456789") as (address, _):
        client = openai.OpenAI(base_url=f"{address}/v1", api_key="secret-0123456789")
        return [
            client.chat.completions.create(model="m", messages=each, **GREEDY).choices[0].logprobs for each in CHATS
        ]


@recorded
def plain():
    return tiny(GREEDY)


@recorded
def penalty():
    return tiny({**GREEDY, "repetition_penalty": 1.3})


@recorded
def defaults():
    return tiny()


@recorded
def changed_defaults():
    return tiny(defaults={"repetition_penalty": 1.3})


@recorded
def wrong_base():
    """As a model file that falls back on its default: no configuration shows it."""
    from vllm import ModelRegistry
    from vllm.model_executor.layers.rotary_embedding import RotaryEmbedding
    from vllm.model_executor.models.llama import LlamaForCausalLM

    ModelRegistry.register_model("LlamaForCausalLM", LlamaForCausalLM)  # 0.35.0 would run transformers' model.
    right = RotaryEmbedding._compute_inv_freq
    RotaryEmbedding._compute_inv_freq = lambda self, base: right(self, 10000.0)
    return tiny(GREEDY)


@recorded
def other_base():
    return tiny(GREEDY, config={"rope_theta": 10000.0})


@recorded
def embeddings():
    return tiny(runner="pooling", convert="embed")


@recorded
def sampled():
    return tiny({"temperature": 1.0, "max_tokens": 10})


@recorded
def made_greedy():
    return tiny({"temperature": 1.0, "max_tokens": 10, "n": 2, "top_k": 50})


if __name__ == "__main__":
    report(*(each for each in list(globals().values()) if hasattr(each, "__wrapped__") and each.__module__ == __name__))
