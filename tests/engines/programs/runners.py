"""Legacy code on the paths that a GPU takes. Each case builds an engine with a random model of one layer."""

import asyncio
import os
import tempfile

import checkpoints
import torch
from forks import report
from vllm import LLM, AsyncEngineArgs, AsyncLLMEngine, ModelRegistry, SamplingParams
from vllm.model_executor.models.llama import LlamaForCausalLM
from vllm.v1.worker.cpu_worker import CPUWorker

OPTIONS = {
    "load_format": "dummy",
    "skip_tokenizer_init": True,
    "enforce_eager": True,
    "dtype": "float32",
    "max_model_len": 64,
    "max_num_batched_tokens": 64,
    "max_num_seqs": 4,
}
PROMPT = {"prompt_token_ids": [3, 4, 5]}


def checkpoint():
    ModelRegistry.register_model("LlamaForCausalLM", LlamaForCausalLM)  # So that no subprocess inspects it.
    return checkpoints.write_config("llama", tempfile.mkdtemp(), num_hidden_layers=1)


def engine(**options):
    return LLM(checkpoint(), **{**OPTIONS, **options})


def greedy(**options):
    return SamplingParams(**{"temperature": 0, "max_tokens": 3, "ignore_eos": True, **options})


def tokens(llm, *params, prompt=PROMPT):
    outputs = llm.generate([prompt] * max(len(params), 1), list(params) or greedy(), use_tqdm=False)
    return [list(each.token_ids) for output in outputs for each in output.outputs]


def _parts(worker):
    runners = [each.__module__ for each in type(worker.model_runner).__mro__]
    is_async = worker.vllm_config.scheduler_config.async_scheduling
    return "vllm.v1.worker.gpu.model_runner" in runners, is_async, os.getpid()


def made_of(**options):
    os.environ["VLLM_ALLOW_INSECURE_SERIALIZATION"] = "1"
    ((is_second, is_async, pid),) = engine(**options).collective_rpc(_parts)
    return {"second runner": is_second, "asynchronous": is_async, "apart": pid != os.getpid()}


class Counter:
    """It keeps its place, as a grammar's matcher does, and notes each call in a file."""

    def __init__(self, fails_at=None, log=os.devnull):
        self.step, self.fails_at, self.log = 0, fails_at, log

    def clone(self):
        return Counter(self.fails_at, self.log)

    def __call__(self, past, logits):
        with open(self.log, "a") as log:
            log.write(".")
        if self.step == self.fails_at:
            raise NoMatch("no way on")
        logits[:] = -torch.inf
        logits[100 + self.step] = 0
        self.step += 1
        return logits


class NoMatch(LookupError):
    pass


def counting(count=3, counter=None, **options):
    return greedy(**{"max_tokens": count, "logits_processors": [counter or Counter()], **options})


def counted(count=3):
    return list(range(100, 100 + count))


def _error_of(function, *arguments):
    try:
        return function(*arguments)
    except NoMatch as error:
        return [str(error), "in __call__" in str(error.__cause__)]


def _scored(output):
    """Its tokens, as its log-probabilities name them if it has those."""
    return [token for step in output.logprobs for token in step] if output.logprobs else list(output.token_ids)


def _steps(core, *params):
    """What each request ended with, through the engine's own loop."""
    ended = []
    for number, each in enumerate(params):
        core.add_request(str(number), PROMPT, each)
    while core.has_unfinished_requests():
        try:
            ended += [_scored(output.outputs[0]) for output in core.step() if output.finished]
        except NoMatch:
            ended.append("raised")
    return sorted(ended, key=str)


def _across_a_reset(core):
    """With asynchronous scheduling, vLLM drops the token that is under way, and samples it again."""
    core.add_request("reset", PROMPT, counting(8))
    core.step(), core.step()
    core.reset_prefix_cache(reset_running_requests=True)
    return _steps(core)


def _preemptions(llm):
    return next(each.value for each in llm.get_metrics() if each.name == "vllm:num_preemptions")


def processors():
    """No CPU build has the V0 engine, so each answer is worked out."""
    llm = engine(block_size=32, num_gpu_blocks_override=4, enable_prefix_caching=False, disable_log_stats=False)
    found = {"a processor for each sample": tokens(llm, counting(n=3, temperature=1)) == [counted()] * 3}
    rows = tokens(llm, *[counting(6)] * 3, prompt={"prompt_token_ids": list(range(29))})
    found["state across a preemption"] = rows == [counted(6)] * 3 and _preemptions(llm) > 0
    found["state across a reset of the cache"] = _across_a_reset(llm.llm_engine) == [counted(8)]
    with tempfile.NamedTemporaryFile() as log:
        rows = tokens(llm, counting(9, Counter(log=log.name), stop_token_ids=[102]))
        plain = tokens(llm)
        found["no call after the stop token"] = rows == [counted()] and log.read() == b"..."
    (output,) = llm.generate(PROMPT, counting(logprobs=0), use_tqdm=False)
    found["log-probabilities after it"] = output.outputs[0].cumulative_logprob == 0
    error = _error_of(tokens, llm, counting(9), counting(9, Counter(fails_at=1), n=2, temperature=1))
    found["an error in generate"] = error == ["no way on", True] and tokens(llm) == plain
    ended = _steps(llm.llm_engine, counting(2), counting(9, Counter(fails_at=1)), counting(5, logprobs=0))
    found["an error in step"] = ended == [counted(5), counted(2), "raised"]
    return found


def processors_in_this_process():
    os.environ["VLLM_ENABLE_V1_MULTIPROCESSING"] = "0"
    return processors()


def processors_on_the_first_runner():
    os.environ["VLLM_USE_V2_MODEL_RUNNER"] = "0"
    return processors()


def an_error_on_an_asynchronous_engine():
    async def run():
        core = AsyncLLMEngine.from_engine_args(AsyncEngineArgs(checkpoint(), **OPTIONS))

        async def last(name, params):
            return [list(each.outputs[0].token_ids) async for each in core.generate(PROMPT, params, name)][-1]

        requests = last("good", counting(5)), last("bad", counting(5, Counter(fails_at=2)))
        good, bad = await asyncio.gather(*requests, return_exceptions=True)
        is_left = core.output_processor.has_unfinished_requests()
        found = good, type(bad.__cause__), is_left, await last("later", counting())
        return found == (counted(5), NoMatch, False, counted())

    return asyncio.run(run())


def _seven(logits):
    logits[:, 7] = 1e9
    return logits


def a_processor_class():
    from vllm.v1.sample.logits_processor import LogitsProcessor

    class Seven(LogitsProcessor):
        def __init__(self, vllm_config, device, is_pin_memory): ...
        def update_state(self, batch_update): ...

        def is_argmax_invariant(self):
            return False

        def apply(self, logits):
            return _seven(logits)

    return tokens(engine(logits_processors=[Seven])) == [[7] * 3]


def a_patched_sampler():
    from vllm.v1.sample.sampler import Sampler

    stock = Sampler.forward
    Sampler.forward = lambda self, logits, *args, **kwargs: stock(self, _seven(logits), *args, **kwargs)
    return tokens(engine()) == [[7] * 3]


def a_patched_sampler_on_the_second_runner():
    os.environ.update(VLLM_USE_V2_MODEL_RUNNER="1", VLLM_ENABLE_V1_MULTIPROCESSING="0", ALIASING_WRITTEN_FOR="0.13.0")
    return a_patched_sampler()


class WarmingUp(CPUWorker):
    def compile_or_warm_up_model(self) -> None:
        super().compile_or_warm_up_model()


def a_warm_up_that_returns_nothing():
    os.environ["ALIASING_WRITTEN_FOR"] = "0.13.0"
    return len(tokens(engine(worker_cls="__main__.WarmingUp"))[0]) == 3


def the_mask():
    os.environ["ALIASING_MASK_VOCAB"] = "100"
    llm, bias = engine(), {300: 100, 77: 50}
    return tokens(llm, greedy(logit_bias=bias), greedy(logit_bias=bias, temperature=1)) == [[77] * 3] * 2


class OnAnotherNode(CPUWorker):
    def __init__(self, *args, **kwargs):
        del os.environ["ALIASING_MASK_VOCAB"]
        super().__init__(*args, **kwargs)


def a_worker_without_the_mask():
    os.environ["ALIASING_MASK_VOCAB"] = "100"
    return tokens(engine(worker_cls="__main__.OnAnotherNode"))


def an_asynchronous_worker_without_the_mask():
    async def run():
        arguments = AsyncEngineArgs(checkpoint(), worker_cls="__main__.OnAnotherNode", **OPTIONS)
        await AsyncLLMEngine.from_engine_args(arguments).add_request("a", PROMPT, greedy())

    os.environ["ALIASING_MASK_VOCAB"] = "100"
    return asyncio.run(run())


if __name__ == "__main__":
    report(
        made_of,
        processors,
        processors_in_this_process,
        processors_on_the_first_runner,
        an_error_on_an_asynchronous_engine,
        a_processor_class,
        a_patched_sampler,
        a_patched_sampler_on_the_second_runner,
        a_warm_up_that_returns_nothing,
        the_mask,
        a_worker_without_the_mask,
        an_asynchronous_worker_without_the_mask,
    )
