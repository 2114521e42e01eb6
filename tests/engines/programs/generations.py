"""Usage: generations.py SCENARIO[:ARGUMENT]...   Legacy code that generates, each scenario in a fork of one import.

RESULT maps each scenario to what it returned, or to {"error": its traceback}.
"""

import dataclasses
import json
import os
import sys
import tempfile
import time
import traceback
from pathlib import Path

import checkpoints

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SMALL = {
    "dtype": "float32",
    "enforce_eager": True,
    "max_model_len": 64,
    "max_num_batched_tokens": 64,
    "max_num_seqs": 4,
}
PROMPT = [5, 91, 300, 17, 42, 256, 7, 130, 411, 64, 23, 350]
SIGMOID = {"sbert_ce_default_activation_function": "torch.nn.modules.activation.Sigmoid"}

REAL = {
    "llama": ("LlamaForCausalLM", SMOL),
    "gpt2": ("GPT2LMHeadModel", "distilbert/distilgpt2"),
    "gpt_neox": ("GPTNeoXForCausalLM", "EleutherAI/pythia-70m"),
}


@dataclasses.dataclass
class PeftConfig:
    r: int
    lora_alpha: int
    target_modules: list


def sample(llm, prompt=None, **options):
    from vllm import SamplingParams

    params = SamplingParams(temperature=0, max_tokens=10, logprobs=0, ignore_eos=True)
    (result,) = llm.generate([prompt or {"prompt_token_ids": PROMPT}], params, use_tqdm=False, **options)
    return scores(result.outputs[0])


def scores(output):
    ids = list(output.token_ids)
    return {"ids": ids, "logprobs": [round(step[id].logprob, 5) for id, step in zip(ids, output.logprobs, strict=True)]}


def tiny(name, **options):
    from vllm import LLM

    folder = checkpoints.write(name, Path(tempfile.gettempdir(), name))
    return LLM(folder, skip_tokenizer_init="tokenizer" not in options, **{**SMALL, **options})


def model_of(llm):
    return llm.llm_engine.model_executor.driver_worker.worker.model_runner.model


def register(name, architecture):
    from vllm import ModelRegistry

    cls = getattr(__import__(f"legacy_{name}"), architecture)
    ModelRegistry.register_model(architecture, cls)
    return cls


def real_file(name):
    from vllm import LLM

    architecture, model = REAL[name]
    cls = register(name, architecture)
    llm = LLM(model, **SMALL)
    assert type(model_of(llm)) is cls
    return sample(llm, "The capital of France is")


def tiny_file(name):
    cls = register(name, checkpoints.MODELS[name][0])
    llm = tiny(name)
    assert type(model_of(llm)) is cls
    return sample(llm)


def builtin(name):
    return sample(tiny(name))


def lazy_file(name):
    """By name: the registry inspects the class in a subprocess, and the model is built in the engine's process."""
    from vllm import LLM, ModelRegistry

    del os.environ["VLLM_ENABLE_V1_MULTIPROCESSING"]
    architecture, model = REAL[name]
    plugin = Path(tempfile.gettempdir(), "plugin-1.dist-info")  # How the engine's process learns of the model.
    plugin.mkdir()
    (plugin / "METADATA").write_text("Metadata-Version: 2.1\nName: plugin\nVersion: 1\n")
    (plugin / "entry_points.txt").write_text("[vllm.general_plugins]\nplugin = plugin:register\n")
    (plugin.parent / "plugin.py").write_text(
        "def register():\n    from vllm import ModelRegistry\n"
        f"    ModelRegistry.register_model('OutOfTree', 'legacy_{name}:{architecture}')\n"
    )
    sys.path.append(str(plugin.parent))
    os.environ["PYTHONPATH"] += os.pathsep + str(plugin.parent)
    __import__("plugin").register()
    assert "OutOfTree" in ModelRegistry.get_supported_archs()
    llm = LLM(model, hf_overrides={"architectures": ["OutOfTree"]}, **SMALL)
    return sample(llm, "The capital of France is")


def rope_keywords():
    return sample(tiny("llama", rope_scaling=checkpoints.YARN, rope_theta=90.0, guided_decoding_backend="xgrammar"))


def sharding_manager(llm):
    """verl's constructor needs a GPU and a device mesh. These are the lines of it that update_params depends on."""
    from verl.utils.vllm_utils import VLLMHijack
    from verl.workers.sharding_manager import fsdp_vllm

    fsdp_vllm.get_device_id = lambda: "cpu"
    manager = object.__new__(fsdp_vllm.FSDPVLLMShardingManager)
    manager.inference_engine = llm
    manager.model_runner = llm.llm_engine.model_executor.driver_worker.worker.model_runner
    manager.base_sync_done = True
    VLLMHijack.hijack()
    return manager


def rl_loop():
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file
    from vllm import LLM, _custom_ops

    # Every CPU build, 0.10.2 too, packs linear weights for oneDNN and discards them. This keeps them, as a GPU does.
    _custom_ops._supports_onednn = False
    llm = LLM(SMOL, **SMALL)
    manager, prompt = sharding_manager(llm), "The capital of France is"
    before = sample(llm, prompt)
    llm.reset_prefix_cache()
    llm.sleep(level=1)
    llm.wake_up(tags=["weights"])
    weights = load_file(hf_hub_download(SMOL, "model.safetensors"))
    changed = [key for key in weights if key.startswith(("model.layers.3.", "model.layers.20."))]
    manager.update_params(
        {key: weights[key].float() + checkpoints.noise(key, weights[key].shape, 0.1) for key in changed}
    )
    llm.wake_up(tags=["kv_cache"])
    return {"before": before, "after": sample(llm, prompt)}


def lora(name=None):
    """With ``name``, on that legacy model file."""
    from vllm.lora.request import LoRARequest

    if name:
        register(name, checkpoints.MODELS[name][0])
    llm = tiny("llama", enable_lora=True, max_lora_rank=8)
    hidden, inner = checkpoints.HIDDEN, checkpoints.INNER
    targets = {f"self_attn.{each}_proj": (hidden, hidden) for each in "qkvo"}
    targets |= {"mlp.gate_proj": (hidden, inner), "mlp.up_proj": (hidden, inner), "mlp.down_proj": (inner, hidden)}
    shapes = {
        f"base_model.model.model.layers.{layer}.{target}.lora_{half}.weight": shape
        for layer in range(checkpoints.LAYERS)
        for target, (fan_in, fan_out) in targets.items()
        for half, shape in (("A", (8, fan_in)), ("B", (fan_out, 8)))
    }
    config = PeftConfig(r=8, lora_alpha=16, target_modules=[target.partition(".")[2] for target in targets])
    before = sample(llm)
    sharding_manager(llm).update_params(
        {key: checkpoints.noise(key, shape, 0.1) for key, shape in shapes.items()}, config
    )
    (number,) = llm.llm_engine.list_loras()
    request = LoRARequest(str(number), number, lora_local_path="/simon-stub-path")
    return {"before": before, "after": sample(llm, lora_request=request)}


def older_calls():
    """Spellings from before 0.10.2, each beside the current one."""
    from vllm import SamplingParams

    llm = tiny("llama", task="generate", device="cpu", num_scheduler_steps=1, compilation_config={"level": 0})
    params = SamplingParams(temperature=0, max_tokens=10, logprobs=0, ignore_eos=True)
    runs = [
        llm.generate(prompts=None, sampling_params=params, prompt_token_ids=[PROMPT], use_tqdm=False),
        llm.generate(None, params, PROMPT, False),
    ]
    return {"current": sample(llm), "legacy": [scores(run[0].outputs[0]) for run in runs]}


def embeddings():
    from vllm import PoolingParams

    llm = tiny("llama", task="embed", tokenizer=SMOL)
    prompt = {"prompt_token_ids": PROMPT}
    runs = {
        "plain": llm.embed(prompt),
        "unnormalized": llm.embed(prompt, pooling_params=PoolingParams(normalize=False)),
    }
    return {key: [round(value, 5) for value in run[0].outputs.embedding[:6]] for key, run in runs.items()}


def pooling(task):
    """An engine that is given the switch of another task, and a request that is given its own."""
    from vllm import LLM, PoolingParams

    if task == "embed":
        llm = tiny("llama", task="embed", tokenizer=SMOL, override_pooler_config={"softmax": False})
        return {
            "plain": [round(value, 5) for value in llm.embed({"prompt_token_ids": PROMPT})[0].outputs.embedding[:6]]
        }
    llm = LLM(
        "cross-encoder/ms-marco-MiniLM-L6-v2",
        hf_overrides=SIGMOID,
        override_pooler_config={"normalize": False},
        **SMALL,
    )
    runs = {"plain": None, "logits": PoolingParams(activation=False)}
    return {
        key: [round(llm.score("Paris", "Paris", pooling_params=each)[0].outputs.score, 4)] for key, each in runs.items()
    }


def own_server():
    """The engine and the chat service as verl 0.5.0's AsyncvLLMServer builds them, less Ray."""
    import asyncio

    from vllm import AsyncEngineArgs
    from vllm.entrypoints.logger import RequestLogger
    from vllm.entrypoints.openai.protocol import ChatCompletionRequest
    from vllm.entrypoints.openai.serving_chat import OpenAIServingChat
    from vllm.entrypoints.openai.serving_models import BaseModelPath, OpenAIServingModels
    from vllm.v1.engine.async_llm import AsyncLLM

    async def serve():
        arguments = AsyncEngineArgs(model=SMOL, swap_space=0, **SMALL)
        engine = AsyncLLM.from_vllm_config(arguments.create_engine_config(), disable_log_requests=True)
        config = await engine.get_model_config()
        models = OpenAIServingModels(engine, config, [BaseModelPath(name="smol", model_path=SMOL)])
        options = {"chat_template": None, "chat_template_content_format": "auto", "tool_parser": "hermes"}
        chat = OpenAIServingChat(
            engine, config, models, "assistant", request_logger=RequestLogger(max_log_len=64), **options
        )
        found = {"tokens": len(await engine.get_tokenizer())}
        for key, extra in (("free", {}), ("guided", {"guided_choice": ["Oslo", "Lima"]})):
            messages = [{"role": "user", "content": "The capital of France?"}]
            request = ChatCompletionRequest(model="smol", messages=messages, temperature=0, max_tokens=8, **extra)
            found[key] = (await chat.create_chat_completion(request, None)).choices[0].message.content
        engine.shutdown()
        return found

    del os.environ["VLLM_ENABLE_V1_MULTIPROCESSING"]
    return asyncio.run(serve())


def current(how):
    """A current-style program: its output, and each warning that is ours."""
    import warnings

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        llm = tiny("llama", enforce_eager=how == "eager")
        found = sample(llm)
    uses = [use.name for use in sys.modules["aliasing"].report().served] if "aliasing" in sys.modules else []
    return {
        **found,
        "mode": int(llm.llm_engine.vllm_config.compilation_config.mode),
        "warnings": sorted({each.category.__name__ for each in caught} - {"ResourceWarning"}),
        "uses": uses,
    }


def in_fork(scenario, folder):
    out = Path(folder, "result.json")
    if (pid := os.fork()) == 0:
        tempfile.tempdir = folder
        name, *arguments = scenario.split(":")
        try:
            out.write_text(json.dumps(globals()[name](*arguments)))
        except BaseException:
            out.write_text(json.dumps({"error": traceback.format_exc()}))
            raise
        finally:
            for child in __import__("multiprocessing").active_children():
                child.kill()
            os._exit(0)
    os.waitpid(pid, 0)
    return json.loads(out.read_text()) if out.exists() else {"error": "the process died"}


if __name__ == "__main__":
    os.environ["VLLM_ENABLE_V1_MULTIPROCESSING"] = "0"
    import vllm.model_executor.models.llama  # noqa: F401
    from vllm import LLM  # noqa: F401

    results = {}
    for scenario in sys.argv[1:]:
        start = time.monotonic()
        with tempfile.TemporaryDirectory() as folder:
            results[scenario] = in_fork(scenario, folder)
        print(f"{scenario} took {time.monotonic() - start:.0f} s: {json.dumps(results[scenario])[-900:]}")
    print("RESULT", json.dumps(results))
