"""Tiny models of each family. As a program, under transformers 4: writes them, and gives transformers' answers."""

import json
import sys
from pathlib import Path
from typing import NamedTuple

import checkpoints

PROMPT, STEPS, IMAGE_ID = [5 + 37 * index % 240 for index in range(24)], 6, 255


class Family(NamedTuple):
    file: str
    cls: str
    model_type: str
    config: dict = {}  # noqa: RUF012
    auto: str = "AutoModelForCausalLM"
    engine: dict = {}  # noqa: RUF012


# No file has this base or this epsilon as its default, so one that falls back on a default is caught.
_COMMON = {
    "hidden_size": 128,
    "intermediate_size": 256,
    "num_hidden_layers": 2,
    "vocab_size": 256,
    "head_dim": 32,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 128,
    "rope_theta": 500.0,
    "rms_norm_eps": 0.02,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": 0,
    "sliding_window": None,
    **dict.fromkeys(("num_experts", "num_local_experts", "n_routed_experts"), 4),
    **dict.fromkeys(("moe_intermediate_size", "shared_expert_intermediate_size"), 64),
    **dict.fromkeys(("n_group", "topk_group", "first_k_dense_replace", "n_shared_experts"), 1),
    "num_experts_per_tok": 2,
}
_WINDOW = {"sliding_window": 8, "layer_types": ["sliding_attention", "full_attention"]}
_LATENT = {
    "rope_scaling": {"type": "yarn", "factor": 4.0, "original_max_position_embeddings": 32},
    "rms_norm_eps": 1e-6,  # transformers has it in the latent norms, whatever the config says.
    "kv_lora_rank": 512,
    "q_lora_rank": 64,
    "qk_rope_head_dim": 64,
    "qk_nope_head_dim": 64,
    "v_head_dim": 128,
    "num_key_value_heads": 4,
    "head_dim": 64,
    "routed_scaling_factor": 2.5,
    "moe_layer_freq": 1,
}
_V3 = {"scoring_func": "sigmoid", "topk_method": "noaux_tc"}
_LONG = {"type": "longrope", "short_factor": [1.5] * 16, "long_factor": [3.0] * 16}
_MAMBA = {"num_heads": 8, "n_groups": 1, "state_size": 16, "chunk_size": 16}
_BAMBA = {
    "attn_rotary_emb": 16,
    "mamba_n_heads": 8,
    "mamba_d_head": 32,
    "mamba_d_state": 16,
    "mamba_chunk_size": 16,
    "attn_layer_indices": [1],
}
_CLASSIFIER = {"config": {"num_labels": 3}, "auto": "AutoModelForSequenceClassification"}


def _llama(**rope):
    return Family("llama", "LlamaForCausalLM", "llama", {"rope_scaling": rope or None})


FAMILIES = {
    "Llama": _llama(),
    "Llama, dynamic rope": _llama(rope_type="dynamic", factor=2.0),
    "Llama, linear rope": _llama(rope_type="linear", factor=2.0),
    "Llama 3 rope": _llama(**checkpoints.LLAMA3),
    "Qwen2, YaRN": Family("qwen2", "Qwen2ForCausalLM", "qwen2", {"rope_scaling": checkpoints.YARN}),
    "Qwen3": Family("qwen3", "Qwen3ForCausalLM", "qwen3"),
    "Phi-3, LongRoPE": Family(
        "phi3", "Phi3ForCausalLM", "phi3", {"rope_scaling": _LONG, "original_max_position_embeddings": 64}
    ),
    "GPT-2": Family("gpt2", "GPT2LMHeadModel", "gpt2"),
    "Gemma 2": Family("gemma2", "Gemma2ForCausalLM", "gemma2", {**_WINDOW, "attn_logit_softcapping": None}),
    "Gemma 3": Family("gemma3", "Gemma3ForCausalLM", "gemma3_text", {**_WINDOW, "rope_local_base_freq": 40.0}),
    "Cohere 2": Family("commandr", "CohereForCausalLM", "cohere2", {**_WINDOW, "logit_scale": 0.5}),
    "GLM-4": Family("glm4", "Glm4ForCausalLM", "glm4"),
    "Mixtral": Family("mixtral", "MixtralForCausalLM", "mixtral"),
    "Qwen2 MoE": Family("qwen2_moe", "Qwen2MoeForCausalLM", "qwen2_moe"),
    "Qwen3 MoE": Family("qwen3_moe", "Qwen3MoeForCausalLM", "qwen3_moe", {"head_dim": 32}),
    "GLM-4 MoE": Family("glm4_moe", "Glm4MoeForCausalLM", "glm4_moe", {"head_dim": 32, "routed_scaling_factor": 2.5}),
    "Llama 4": Family(
        "llama4", "Llama4ForCausalLM", "llama4_text", {"intermediate_size_mlp": 256, "num_experts_per_tok": 1}
    ),
    "DeepSeek V2": Family(
        "deepseek_v2", "DeepseekV2ForCausalLM", "deepseek_v2", {**_LATENT, "scoring_func": "softmax"}
    ),
    "DeepSeek V3": Family("deepseek_v2", "DeepseekV3ForCausalLM", "deepseek_v3", {**_LATENT, **_V3}),
    "Mamba 2": Family("mamba2", "Mamba2ForCausalLM", "mamba2", _MAMBA),
    "Bamba": Family("bamba", "BambaForCausalLM", "bamba", _BAMBA, engine={"enable_prefix_caching": False}),
    "BERT": Family("bert", "BertEmbeddingModel", "bert", auto="AutoModel"),
    "BERT, classifier": Family("bert", "BertForSequenceClassification", "bert", **_CLASSIFIER),
    "RoBERTa, classifier": Family("roberta", "RobertaForSequenceClassification", "roberta", **_CLASSIFIER),
    "Llama, reward head": _llama()._replace(**_CLASSIFIER, engine={"runner": "pooling", "convert": "classify"}),
    "LLaVA, with an image": Family(
        "llava", "LlavaForConditionalGeneration", "llava", auto="AutoModelForImageTextToText"
    ),
}


def image():
    import PIL.Image

    return PIL.Image.effect_mandelbrot((28, 28), (-2, -1.5, 1, 1.5), 30).convert("RGB")


def _config(model_type, own):
    import transformers

    if model_type == "llava":
        sizes = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
        vision = transformers.CLIPVisionConfig(image_size=28, patch_size=14, **sizes)
        text = _config("llama", {"architectures": ["LlamaForCausalLM"]})
        return transformers.LlavaConfig(vision, text, image_token_index=IMAGE_ID)
    cls = transformers.CONFIG_MAPPING[model_type]
    default = cls()
    values = {**{name: value for name, value in _COMMON.items() if hasattr(default, name)}, **own}
    return cls(**{cls.attribute_map.get(name, name): value for name, value in json.loads(json.dumps(values)).items()})


def _processor():
    import tokenizers
    import transformers

    words = tokenizers.Tokenizer(
        tokenizers.models.WordLevel({**{str(each): each for each in range(IMAGE_ID)}, "<image>": IMAGE_ID}, "0")
    )
    words.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, additional_special_tokens=["<image>"])
    images = transformers.CLIPImageProcessor(size={"shortest_edge": 28}, crop_size=28)
    options = {"vision_feature_select_strategy": "default", "num_additional_image_tokens": 1}
    return transformers.LlavaProcessor(images, tokenizer, patch_size=14, **options)


def _answer(model, family):
    import torch

    if family.auto == "AutoModel":
        first = model(torch.tensor([PROMPT])).last_hidden_state[0, 0]
        return {"numbers": (first / first.norm()).tolist()}
    if "Classification" in family.auto:
        return {"numbers": model(torch.tensor([PROMPT])).logits[0].softmax(-1).tolist()}
    ids, more, numbers = list(PROMPT), {}, []
    if family.model_type == "llava":
        inputs = _processor()(images=image(), text="9 <image> 33", return_tensors="pt")
        ids, more = inputs.input_ids[0].tolist(), {"pixel_values": inputs.pixel_values}
    for _ in range(STEPS):
        best = model(torch.tensor([ids]), use_cache=False, **more).logits[0, -1].log_softmax(-1).max(-1)
        ids.append(int(best.indices))
        numbers.append(float(best.values))
    return {"ids": ids[-STEPS:], "numbers": numbers}


def write(name, folder):
    import transformers

    family = FAMILIES[name]
    config = _config(family.model_type, family.config)
    model = getattr(transformers, family.auto).from_config(config, attn_implementation="eager").requires_grad_(False)
    for key, weight in model.named_parameters():
        is_norm = key.lower().endswith(("norm.weight", "norm_f.weight")) and "gemma" not in family.model_type
        weight.copy_(checkpoints.noise(key, weight.shape, 0.12) + is_norm)
    model.save_pretrained(folder)
    _processor().save_pretrained(folder)
    (folder / "generation_config.json").unlink(missing_ok=True)
    if (family.config.get("rope_scaling") or {}).get("rope_type") == "dynamic":
        # transformers scales the base as a sequence grows. vLLM fixed it at that for the longest.
        rope = model.model.rotary_emb
        rope.inv_freq = rope.original_inv_freq = rope.rope_init_fn(config, "cpu", seq_len=2 * 128)[0]
    return _answer(model.eval(), family)


if __name__ == "__main__":
    print("RESULT", json.dumps({name: write(name, Path(sys.argv[1], name)) for name in FAMILIES}))
