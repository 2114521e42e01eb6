"""Tiny random checkpoints, in the format of transformers 4 and the same under every version of it and of torch."""

import json
import zlib
from pathlib import Path

HIDDEN, INNER, HEADS, VOCAB, LAYERS, EXPERTS = 128, 256, 2, 512, 2, 4

# No file has 500 as its default base, so one that falls back on its default is caught.
COMMON = {
    "hidden_size": HIDDEN,
    "intermediate_size": INNER,
    "num_hidden_layers": LAYERS,
    "vocab_size": VOCAB,
    "num_attention_heads": HEADS,
    "num_key_value_heads": HEADS,
    "head_dim": HIDDEN // HEADS,
    "max_position_embeddings": 128,
    "rope_theta": 500.0,
    "tie_word_embeddings": True,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": 0,
    "torch_dtype": "float32",
}
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 32}
LLAMA3 = {**YARN, "rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0}

_ROUTED = {"num_experts_per_tok": 2}
#: The names of a block of experts, and of an expert's gate, down and up weights.
_BLOCKS = {"mixtral": ("block_sparse_moe", "w1", "w2", "w3"), "qwen3_moe": ("mlp", "gate_proj", "down_proj", "up_proj")}

#: For each model file: its class, its model_type, and what its configuration adds.
MODELS = {
    "llama": ("LlamaForCausalLM", "llama", {"rope_scaling": LLAMA3}),
    "qwen2": ("Qwen2ForCausalLM", "qwen2", {"rope_scaling": YARN}),
    "qwen3": ("Qwen3ForCausalLM", "qwen3", {}),
    "gemma3": ("Gemma3ForCausalLM", "gemma3_text", {"rope_local_base_freq": 50.0, "sliding_window_pattern": 2}),
    "phi": ("PhiForCausalLM", "phi", {"partial_rotary_factor": 0.25, "n_inner": INNER, "tie_word_embeddings": False}),
    "opt": ("OPTForCausalLM", "opt", {"ffn_dim": INNER, "word_embed_proj_dim": HIDDEN}),
    "qwen3_moe": (
        "Qwen3MoeForCausalLM",
        "qwen3_moe",
        {**_ROUTED, "num_experts": EXPERTS, "moe_intermediate_size": INNER},
    ),
    "mixtral": ("MixtralForCausalLM", "mixtral", {**_ROUTED, "num_local_experts": EXPERTS}),
}


def noise(name, shape, scale):
    import numpy
    import torch

    values = numpy.random.RandomState(zlib.crc32(name.encode())).standard_normal(tuple(shape))
    return torch.tensor(values * scale, dtype=torch.float32)


def write_config(name, folder, **more):
    cls, model_type, own = MODELS[name]
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    config = {**COMMON, "architectures": [cls], "model_type": model_type, **own, **more}
    (folder / "config.json").write_text(json.dumps(config))
    return str(folder)


def write(name, folder):
    import torch
    from safetensors.torch import save_file
    from transformers import AutoConfig, AutoModelForCausalLM

    folder = write_config(name, folder)
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(folder))
    shapes = {key: value.shape for key, value in model.named_parameters()}
    if name in _BLOCKS:  # transformers 5 has renamed and fused the experts.
        shapes = {key: shape for key, shape in shapes.items() if ".mlp." not in key and "_moe." not in key}
        for layer in range(LAYERS):
            block = f"model.layers.{layer}.{_BLOCKS[name][0]}"
            shapes[f"{block}.gate.weight"] = (EXPERTS, HIDDEN)
            for expert in range(EXPERTS):
                for part, shape in zip(
                    _BLOCKS[name][1:], ((INNER, HIDDEN), (HIDDEN, INNER), (INNER, HIDDEN)), strict=True
                ):
                    shapes[f"{block}.experts.{expert}.{part}.weight"] = shape
    weights = {key: noise(key, shape, 0.15) + ("norm.weight" in key) for key, shape in shapes.items()}
    save_file(weights, f"{folder}/model.safetensors", {"format": "pt"})
    return folder
