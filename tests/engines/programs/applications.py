"""Uses of the Python API as they were written for 0.10.2. Each gives plain data, or True if it is right."""

import asyncio
import dataclasses
import os
import pickle
import sys
import time
from pathlib import Path

from forks import report
from generations import PROMPT, SMALL, SMOL, tiny
from vllm import LLM, AsyncEngineArgs, AsyncLLMEngine, EngineArgs, PoolingParams, SamplingParams, __version__
from vllm.sampling_params import BeamSearchParams

TOKENS = {"prompt_token_ids": PROMPT}
GREEDY = {"temperature": 0, "max_tokens": 6, "ignore_eos": True}
COUNTED = [100, 103, 102, 107, 110, 109]


def in_process():
    os.environ["VLLM_ENABLE_V1_MULTIPROCESSING"] = "0"


def ids(outputs):
    return [list(each.outputs[0].token_ids) for each in outputs]


def counting(past, logits):
    logits[100 + len(past) + sum(past) % 7] += 1000
    return logits


def processed(llm):
    def echoing(prompt, past, logits):
        return logits + 1000 * (logits.new_tensor(range(len(logits))) == prompt[len(past)])

    params = [SamplingParams(**GREEDY, logits_processors=each) for each in ([counting], None, [echoing])]
    plain = ids(llm.generate(TOKENS, params[1]))
    return ids(llm.generate([TOKENS] * 3, params)) == [COUNTED, *plain, PROMPT[:6]]


def processors():
    in_process()
    return processed(tiny("llama"))


def processors_in_another_process():
    return processed(LLM(SMOL, **{**SMALL, "max_num_batched_tokens": 8}))


def late_prompt_logprobs():
    in_process()
    llm, prompt = (
        LLM(SMOL, **{**SMALL, "max_model_len": 256, "max_num_batched_tokens": 256}),
        {"prompt_token_ids": PROMPT * 15},
    )
    llm.generate(prompt, SamplingParams(**GREEDY))
    params = SamplingParams(**GREEDY)
    params.prompt_logprobs = 0
    (output,) = llm.generate(prompt, params)
    return [step[token].logprob for token, step in zip(PROMPT[1:], output.prompt_logprobs[1:], strict=False)]


def best_of():
    in_process()
    llm = tiny("llama")
    options = {"temperature": 1.0, "seed": 3, "max_tokens": 4, "logprobs": 0}
    best, all_four = llm.generate(
        [TOKENS] * 2, [SamplingParams(**options, **each) for each in ({"best_of": 4}, {"n": 4})]
    )
    wanted = max(all_four.outputs, key=lambda each: each.cumulative_logprob)
    return [each.token_ids for each in best.outputs] == [wanted.token_ids] != [all_four.outputs[0].token_ids]


def truncation():
    in_process()
    llm = LLM(SMOL, **SMALL)
    (output,) = llm.generate("one two three four five six", SamplingParams(**GREEDY, truncate_prompt_tokens=3))
    return [output.prompt_token_ids, *ids([output])]


def arguments_as_a_dict():
    in_process()
    llm = LLM(**dataclasses.asdict(EngineArgs(model=SMOL, **SMALL)))
    engine = llm.llm_engine
    settings = engine.get_model_config().max_seq_len_to_capture, engine.cache_config.cache_dtype
    return [*settings, *ids(llm.generate("Paris is", SamplingParams(**GREEDY)))]


def pooling():
    in_process()
    llm = LLM("cross-encoder/ms-marco-MiniLM-L6-v2", **SMALL)
    return [llm.score("Paris", "Paris is big " * 40, truncate_prompt_tokens=12)[0].outputs.score]


def embeddings():
    in_process()
    llm = LLM(SMOL, task="embed", **SMALL)
    (output,) = llm.embed("one two three four", pooling_params=PoolingParams(normalize=False), truncate_prompt_tokens=2)
    return [each / 10 for each in output.outputs.embedding[:4]]


def asynchronous():
    async def run():
        engine = AsyncLLMEngine.from_engine_args(AsyncEngineArgs(SMOL, **SMALL))
        (tokenizer,) = await asyncio.gather(engine.get_tokenizer())
        beams = [each async for each in engine.beam_search({"prompt_token_ids": PROMPT}, "a", BeamSearchParams(2, 3))]
        return [len(tokenizer), [each.text for each in beams[-1].outputs]]

    return asyncio.run(run())


def _services(model):
    """What the server's classes answer, each built as KServe and BentoML build it."""
    from vllm.entrypoints.openai import protocol
    from vllm.entrypoints.openai.serving_embedding import OpenAIServingEmbedding
    from vllm.entrypoints.openai.serving_models import BaseModelPath, OpenAIServingModels
    from vllm.entrypoints.openai.serving_score import ServingScores
    from vllm.entrypoints.openai.serving_tokenization import OpenAIServingTokenization

    async def run():
        engine = AsyncLLMEngine.from_engine_args(AsyncEngineArgs(model, **SMALL))
        config = await engine.get_model_config()
        parts = engine, config, OpenAIServingModels(engine, config, [BaseModelPath("m", model)])
        plain = {"request_logger": None, "chat_template": None, "chat_template_content_format": "auto"}
        embedding, scores = OpenAIServingEmbedding(*parts, **plain), ServingScores(*parts, request_logger=None)
        tokenizing = OpenAIServingTokenization(*parts, **plain)
        tokens = await tokenizing.create_tokenize(protocol.TokenizeCompletionRequest(model="m", prompt="Paris"), None)
        embedded = await embedding.create_embedding(protocol.EmbeddingCompletionRequest(model="m", input="Paris"))
        if isinstance(embedded, protocol.ErrorResponse):
            return [tokens.tokens, embedded.error.code]
        scored = await scores.create_score(protocol.ScoreRequest(model="m", text_1="Paris", text_2="France"))
        return [tokens.tokens, embedded.data[0].embedding[:4], scored.data[0].score]

    return asyncio.run(run())


def services_that_pool():
    return _services("sentence-transformers/all-MiniLM-L6-v2")


def services_that_generate():
    return _services(SMOL)


def asynchronous_processors_and_times():
    async def run():
        engine = AsyncLLMEngine.from_engine_args(AsyncEngineArgs(SMOL, **SMALL))
        params = SamplingParams(**GREEDY, logits_processors=[counting])
        last = [each async for each in engine.generate("Paris is", params, "b")][-1]
        times = [
            last.metrics.arrival_time,
            last.metrics.first_token_time,
            last.metrics.last_token_time,
            time.time() + 1,
        ]
        return ids([last]) == [COUNTED] and sorted(times) == times

    return asyncio.run(run())


def pickles():
    from vllm.lora.request import LoRARequest

    path = Path(__file__).parents[2] / "data" / "requests-0.10.2.pickle"
    if __version__.startswith("0.10") and os.environ.get("WRITE_RESULTS"):
        params = SamplingParams(temperature=0.5, top_k=7, stop=["a"], max_tokens=9, skip_special_tokens=False)
        path.write_bytes(pickle.dumps((params, LoRARequest("a", 3, "path"))))
    params, lora = pickle.loads(path.read_bytes())
    return [params.top_k, params.stop, params.max_tokens, params.skip_special_tokens, lora.lora_int_id, lora.lora_path]


def batch_processor():
    from forcing import Forcing

    in_process()
    if __version__.startswith("0.35"):  # Its runner for CPUs takes no custom processor, so this does as that for GPUs.
        from vllm.v1.worker.gpu.sample.logits_processor import loader

        runner = (llm := tiny("llama")).llm_engine.model_executor.driver_worker.model_runner
        (cls,) = loader._load_v2_logitsprocs([Forcing])
        states = loader.LogitsProcRequestState.from_request_state(runner.req_states)
        runner.sampler.logits_processors.append(cls(runner.vllm_config, states))
    else:
        llm = tiny("llama", logits_processors=[Forcing])
    targets = [(77, 2), (None, 6), (99, 6), (55, 3), (44, 4)]
    params = [SamplingParams(temperature=0, max_tokens=n, extra_args={"target_token": each}) for each, n in targets]
    return ids(llm.generate([TOKENS] * 5, params))


def stat_logger():
    from vllm.v1.metrics.loggers import StatLoggerBase

    counted = []

    class Logger(StatLoggerBase):
        def __init__(self, vllm_config, engine_index=0): ...
        def log_engine_initialized(self): ...

        def record(self, scheduler_stats, iteration_stats, engine_idx=0):
            counted.append(iteration_stats.num_generation_tokens if iteration_stats else 0)

    async def run():
        engine = AsyncLLMEngine.from_engine_args(AsyncEngineArgs(SMOL, **SMALL), stat_loggers=[Logger])
        async for _ in engine.generate("Paris is", SamplingParams(**GREEDY), "a"):
            await asyncio.sleep(0.1)

    asyncio.run(run())
    return sum(counted)


if __name__ == "__main__":
    own = vars(sys.modules[__name__])
    report(*(own[name] for name in sys.argv[1:]))
