"""Programs to be recorded, each in a fork with a file of its own beside that of ``aliasing record``."""

import asyncio
import json
import os
import tempfile
import zlib
from pathlib import Path

import checkpoints
from forks import report
from generations import PROMPT, SMALL, SMOL
from recordings import cases, recorded
from serving import server
from vllm import LLM, AsyncEngineArgs, AsyncLLMEngine, SamplingParams

from aliasing.tools.recording import scoring

QUESTIONS = ["The capital of France?", "Name three colours.", "What is 2 + 2?"]
CHATS = [[{"role": "user", "content": each}] for each in QUESTIONS]
KEY = "secret-0123456789"
GREEDY = {"temperature": 0, "max_tokens": 10}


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

    with server("--api-key", KEY) as (address, _):
        client = openai.OpenAI(base_url=f"{address}/v1", api_key=KEY)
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


@recorded(greedy=True)
def made_greedy():
    return tiny({"temperature": 1.0, "max_tokens": 10, "top_k": 50})


@recorded(greedy=True)
def several_made_greedy():
    try:
        tiny({"temperature": 1.0, "n": 2})
    except ValueError as error:
        return str(error)


@recorded
def keys():
    link = f"https://user:{KEY}@example.invalid/?sig={KEY}"
    overrides = {"endpoint": link, "note": KEY, "service": {"headers": [KEY]}}
    params = {**GREEDY, "extra_args": {"callback": link, "user": KEY}, "stop": [KEY]}
    return tiny(params, {"source": link}, hf_overrides=overrides, served_model_name=KEY)


@recorded
def ranks():
    """Those that the program asks for, before and after a request for which only the recording has asked."""
    os.environ["VLLM_ENABLE_V1_MULTIPROCESSING"] = "0"
    llm = LLM(checkpoints.write("llama", Path(tempfile.mkdtemp(), "tiny")), tokenizer=SMOL, **SMALL)
    first, _, second, third = (
        llm.generate({"prompt_token_ids": PROMPT}, SamplingParams(**GREEDY, **asked))[0]
        for asked in ({"logprobs": 0}, {}, {"prompt_logprobs": 0}, {"logprobs": 0})
    )
    places = *first.outputs[0].logprobs, *second.prompt_logprobs[1:], *third.outputs[0].logprobs
    return min(each.rank for place in places for each in place.values())


@recorded
def best_tokens():
    """For vocabularies of several sizes, whether the recording finds what a search of all tokens does."""
    import torch

    def is_same(width, count):
        scores = torch.stack([torch.randperm(width) for _ in range(7)] + [torch.arange(width)]).float()
        sampled = torch.randint(width, (8, 1))
        best = torch.cat((sampled, scores.topk(count).indices), 1)
        ids, values = scoring._unranked(scores, count, sampled)[:2]
        return ids.long().equal(best) and values.equal(scores.log_softmax(-1).gather(1, best))

    return [is_same(width, count) for width in (5, 128, 129, 300, 50257) for count in (0, 2)]


@recorded
def images():
    """One prompt with two images. Returns their checksums."""
    from PIL import Image
    from transformers import AutoTokenizer

    os.environ["VLLM_ENABLE_V1_MULTIPROCESSING"] = "0"
    folder, tokenizer = Path(tempfile.mkdtemp()), AutoTokenizer.from_pretrained(SMOL)
    tokenizer.add_special_tokens({"additional_special_tokens": ["<image>"]})
    tokenizer.save_pretrained(folder)
    layers = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 1}
    text = {"model_type": "llama", "architectures": ["LlamaForCausalLM"], "vocab_size": len(tokenizer), **layers}
    vision = {"model_type": "clip_vision_model", "image_size": 28, "patch_size": 14, **layers}
    llava = {"architectures": ["LlavaForConditionalGeneration"], "model_type": "llava", "image_token_index": 49152}
    sizes = {"size": {"shortest_edge": 28}, "crop_size": {"height": 28, "width": 28}}
    for name, content in {
        "config": {**llava, "text_config": text, "vision_config": vision},
        "preprocessor_config": {"image_processor_type": "CLIPImageProcessor", **sizes},
        "processor_config": {
            "patch_size": 14,
            "num_additional_image_tokens": 1,
            "vision_feature_select_strategy": "default",
        },
    }.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    pictures = [Image.new("RGB", (28, 28), colour) for colour in ("red", "blue", "red")]
    prompts = [{"prompt": "<image> What?", "multi_modal_data": {"image": each}} for each in pictures]
    LLM(str(folder), load_format="dummy", **SMALL).generate(prompts, SamplingParams(temperature=0, max_tokens=1))
    return [[zlib.crc32(each.tobytes())] for each in pictures]


if __name__ == "__main__":
    report(*cases(globals()))
