"""Runs in an engine: what a weight update or a request's logits processor costs beside its plain form."""

import itertools
import json
import os
import statistics
import sys
import time

os.environ.update(VLLM_ENABLE_V1_MULTIPROCESSING="0", TORCHDYNAMO_DISABLE="1")

import checkpoints
from generations import SMALL, model_of, tiny
from vllm import LLM, SamplingParams

ROOMY = {**SMALL, "max_num_seqs": 8, "max_num_batched_tokens": 512}
PROMPTS = [f"The {each} capital of France is" for each in range(8)]


def ratios(rounds, plain, *others):
    """For each of the others: the median, over rounds in every order, of its time over the plain one's."""
    works, found = (plain, *others), []
    for order in itertools.islice(itertools.cycle(itertools.permutations(works)), rounds):
        times = {}
        for work in order:
            start = time.perf_counter()
            work()
            times[work] = time.perf_counter() - start
        found.append([times[each] / times[plain] for each in others])
    return list(map(statistics.median, zip(*found, strict=True)))


def updates():
    import like_a_gpu  # noqa: F401
    from safetensors.torch import load_file

    checkpoints.HIDDEN, checkpoints.INNER, checkpoints.EXPERTS = 1024, 512, 16
    checkpoints.COMMON |= {"hidden_size": 1024, "num_attention_heads": 16, "num_key_value_heads": 16}
    checkpoints.MODELS["qwen3_moe"][2].update(num_experts=16, moe_intermediate_size=512)
    llm = tiny("qwen3_moe", dtype="bfloat16")
    model = model_of(llm)
    weights = [(key, each.bfloat16()) for key, each in load_file(f"{llm.model_config.model}/model.safetensors").items()]
    worker = llm.llm_engine.model_executor.driver_worker

    def reload():
        worker.reload_weights(weights_iterator=iter(weights))

    def one_by_one():
        for pair in weights:
            model.load_weights([pair])

    whole, single = ratios(42, reload, lambda: model.load_weights(weights), one_by_one)
    return {"an update, whole / reload_weights": whole, "an update, tensor by tensor / reload_weights": single}


def layouts():
    """The layouts of a GPU's kernels, made by vLLM's own code on the CPU, against both of its ways to reload."""
    import gpu_layers
    from vllm.model_executor.model_loader.reload.inplace import reload_weights_from_iterator

    gpu_layers.HIDDEN, gpu_layers.EXPERTS = 2048, 8

    def against(backend, mode):
        os.environ["VLLM_RELOAD_MODE"] = mode
        model = gpu_layers.started(lambda: gpu_layers.Experts(backend, 768))
        weights = model.checkpoint()

        def reload():
            reload_weights_from_iterator(gpu_layers.CONFIG, model, iter(weights), True)

        return ratios(20, reload, lambda: model.load_weights(weights))[0]

    return {
        f"an update on {device} / a {mode} reload": against(backend, mode)
        for device, backend in (("Hopper", "FLASHINFER_CUTEDSL"), ("Blackwell", "FLASHINFER_TRTLLM"))
        for mode in ("layerwise", "direct")
    }


def even(past, logits):
    logits[1::2] = float("-inf")
    return logits


def processors():
    from vllm.v1.sample.logits_processor import AdapterLogitsProcessor

    class Ported(AdapterLogitsProcessor):
        def is_argmax_invariant(self):
            return False

        def new_req_logits_processor(self, params):
            return even if (params.extra_args or {}).get("even") else None

    llm = LLM("distilbert/distilgpt2", logits_processors=[Ported], **ROOMY)

    def asking(**options):
        params = SamplingParams(temperature=0, max_tokens=4, ignore_eos=True, **options)
        return lambda: llm.generate(PROMPTS, params, use_tqdm=False)

    ported = {"extra_args": {"even": True}}
    legacy, again = ratios(120, asking(**ported), asking(logits_processors=[even]), asking(**ported))
    return {"a request's own processor / a ported one": legacy, "a ported one / itself": again}


print("\nRESULT", json.dumps(globals()[sys.argv[1]]()))
