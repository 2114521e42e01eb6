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
LATENT = {"kv_lora_rank": 512, "q_lora_rank": None, "qk_nope_head_dim": 128, "qk_rope_head_dim": 64, "v_head_dim": 128}
LATENT |= {
    "n_routed_experts": checkpoints.EXPERTS,
    "num_experts_per_tok": 2,
    "moe_intermediate_size": checkpoints.INNER,
}
LATENT |= {"first_k_dense_replace": 0, "n_shared_experts": 0, "n_group": 1, "topk_group": 1, "head_dim": 64}
LATENT |= {"tie_word_embeddings": False}


def tensors(model):
    """The parameters, and the tensors that the modules hold beside them, but for the KV cache."""
    held = {f"{name}.{key}": each for name, module in model.named_modules() for key, each in vars(module).items()}
    held |= torch.nn.Module.named_parameters(model)
    others = ("kv_cache", "_scale_cpu")
    return {name: each.data for name, each in held.items() if torch.is_tensor(each) and not name.endswith(others)}


class Run:
    def __init__(self, name="mixtral", packed=False, **options):
        if not packed:
            import like_a_gpu  # noqa: F401
        self.folder = checkpoints.write(name, tempfile.mkdtemp())
        self.weights = list(load_file(f"{self.folder}/model.safetensors").items())
        usual = {"skip_tokenizer_init": True, "load_format": "dummy", "enforce_eager": True, "max_model_len": 64}
        self.llm = LLM(self.folder, **usual | options, enable_prefix_caching=False)

    @property
    def model(self):
        return self.llm.llm_engine.model_executor.driver_worker.model_runner.model

    def tokens(self):
        params = SamplingParams(temperature=0, max_tokens=8, ignore_eos=True)
        return list(self.llm.generate({"prompt_token_ids": PROMPT}, params, use_tqdm=False)[0].outputs[0].token_ids)

    def agrees(self):
        got = self.tokens()
        reference = AutoModelForCausalLM.from_pretrained(self.folder)
        return got == reference(torch.tensor([PROMPT + got])).logits[0, -9:-1].argmax(-1).tolist()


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


def in_a_process_of_its_own():
    """Between two steps, as a trainer does it."""
    os.environ["VLLM_ENABLE_V1_MULTIPROCESSING"] = "1"
    run = Run(worker_extension_cls="like_a_gpu.Extension")
    try:
        agreed_before = run.agrees()
        run.llm.collective_rpc("update", args=(f"{run.folder}/model.safetensors",))
        return [agreed_before, run.agrees(), *run.llm.collective_rpc("has_gpu_runner")]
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


def small_batch_without_chunks():
    run = Run("qwen3", enable_chunked_prefill=False, max_num_batched_tokens=4, max_num_seqs=2)
    run.model.load_weights(run.weights)
    return run.agrees()


def latent_attention():
    """An engine starts on a checkpoint, and has its parameters wiped as by a sleep at level 2. It is sent another
    checkpoint, and the first again. Is each tensor as it was, and where it was, and are the tokens?"""
    checkpoints.MODELS["deepseek"] = "DeepseekV3ForCausalLM", "deepseek_v3", LATENT
    checkpoints._BLOCKS["deepseek"] = checkpoints._BLOCKS["qwen3_moe"]
    run = Run("deepseek", load_format="auto")
    tokens, before = run.tokens(), tensors(run.model)
    wanted = {name: (each.data_ptr(), each.clone()) for name, each in before.items()}
    for _, parameter in torch.nn.Module.named_parameters(run.model):
        parameter.data.fill_(float("nan"))
    run.model.load_weights((name, each * 1.5) for name, each in run.weights)
    for pair in run.weights:
        run.model.load_weights([pair])
    got = tensors(run.model)
    stale = [name for name, (at, each) in wanted.items() if got[name].data_ptr() != at or not got[name].equal(each)]
    return stale or run.tokens() == tokens


def a_draft_model():
    """The draft's experts are laid out as the target's are."""
    import like_a_gpu  # noqa: F401

    folder = checkpoints.write("mixtral", tempfile.mkdtemp())
    run = Run(speculative_config={"model": folder, "method": "draft_model", "num_speculative_tokens": 2})
    draft = run.llm.llm_engine.model_executor.driver_worker.get_draft_model()
    run.model.load_weights(run.weights)
    draft.load_weights(run.weights)
    pairs = zip(tensors(run.model).values(), tensors(draft).values(), strict=True)
    return all(mine.equal(its) for mine, its in pairs) and run.agrees()


if __name__ == "__main__":
    forks.report(
        *(whole, tensor_by_tensor_and_padded, with_the_layers_own_loader, converted_again_by_the_client, two_ranks),
        *(base_layer_names, packed_weights, small_batch_without_chunks),
        *(latent_attention, a_draft_model, in_a_process_of_its_own),
    )
