"""An engine on random weights is sent a checkpoint. Each case says whether it then agrees with transformers."""

import os
import tempfile

os.environ["VLLM_USE_V1"] = "0"  # As programs did to reach the model.

import checkpoints
import forks
import torch
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM
from vllm import LLM, SamplingParams

PROMPT = [5, 17, 300, 41, 8]


class Run:
    def __init__(self, name="mixtral", packed=False, **options):
        if not packed:
            import like_a_gpu  # noqa: F401
        self.folder = checkpoints.write(name, tempfile.mkdtemp())
        self.weights = list(load_file(f"{self.folder}/model.safetensors").items())
        usual = {"skip_tokenizer_init": True, "load_format": "dummy", "enforce_eager": True, "max_model_len": 64}
        self.llm = LLM(self.folder, **usual, enable_prefix_caching=False, **options)

    @property
    def model(self):
        return self.llm.llm_engine.model_executor.driver_worker.model_runner.model

    def agrees(self):
        params = SamplingParams(temperature=0, max_tokens=8, ignore_eos=True)
        got = self.llm.generate({"prompt_token_ids": PROMPT}, params, use_tqdm=False)[0].outputs[0].token_ids
        reference = AutoModelForCausalLM.from_pretrained(self.folder)
        return list(got) == reference(torch.tensor([PROMPT + list(got)])).logits[0, -9:-1].argmax(-1).tolist()


def whole():
    run = Run()
    run.model.load_weights(run.weights)
    return run.agrees()


def tensor_by_tensor_and_padded():
    checkpoints.INNER = checkpoints.COMMON["intermediate_size"] = 48
    run = Run()
    for pair in reversed(run.weights):
        run.model.load_weights([pair])
    return run.agrees()


def with_the_layers_own_loader():
    run = Run()
    for block in (layer.block_sparse_moe for layer in run.model.model.layers):
        for name, parameter in block.named_parameters():
            if name.endswith(("w13_weight", "w2_weight")):
                parameter.weight_loader = block.experts.weight_loader
    run.model.load_weights(run.weights)
    return run.agrees()


def converted_again_by_the_client():
    from vllm.model_executor.model_loader.utils import process_weights_after_loading

    run = Run()
    run.model.load_weights(run.weights)
    process_weights_after_loading(run.model, run.llm.llm_engine.model_config, torch.device("cpu"))
    return run.agrees()


def two_ranks():
    os.environ["VLLM_CPU_OMP_THREADS_BIND"] = "0|1"
    run = Run(tensor_parallel_size=2, worker_extension_cls="like_a_gpu.Extension")
    try:
        run.llm.collective_rpc("update", args=(f"{run.folder}/model.safetensors",))
        return run.agrees()
    finally:
        run.llm.llm_engine.engine_core.shutdown()


def base_layer_names():
    run = Run("qwen3", enable_lora=True)
    run.model.load_weights(
        (name.replace("_proj.weight", "_proj.base_layer.weight"), each) for name, each in run.weights
    )
    return run.agrees()


def packed_weights():
    run = Run("qwen3", packed=True)
    run.model.load_weights(run.weights)
    return run.agrees()


def quantize():
    from vllm.model_executor.layers.linear import UnquantizedLinearMethod

    def to_int8(method, layer):
        scale = layer.weight.abs().max() / 127
        layer.weight.data = (layer.weight / scale).round().to(torch.int8)
        layer.cpu_linear = lambda x, weight, bias: torch.nn.functional.linear(x, weight * scale, bias)

    UnquantizedLinearMethod.process_weights_after_loading = to_int8


def quantized_weights():
    quantize()
    run = Run("qwen3")
    run.model.load_weights(run.weights)
    return run.agrees()


def small_batch_without_chunks():
    run = Run("qwen3", enable_chunked_prefill=False, max_num_batched_tokens=4, max_num_seqs=2)
    run.model.load_weights(run.weights)
    return run.agrees()


if __name__ == "__main__":
    updates = whole, tensor_by_tensor_and_padded, with_the_layers_own_loader, converted_again_by_the_client, two_ranks
    forks.report(*updates, base_layer_names, packed_weights, quantized_weights, small_batch_without_chunks)
