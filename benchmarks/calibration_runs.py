"""Runs in an engine, for calibration.py. Usage: calibration_runs.py DTYPE VARIANT

SmolLM2 answers prompts as it is, then with an adapter, then after a weight update.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

os.environ.update(VLLM_ENABLE_V1_MULTIPROCESSING="0", TORCHDYNAMO_DISABLE="1", OMP_NUM_THREADS="1")

import torch
from checkpoints import noise
from generations import SMOL, model_of
from safetensors.torch import save_file
from vllm import LLM, ModelRegistry, SamplingParams
from vllm.lora.punica_wrapper.punica_cpu import PunicaWrapperCPU
from vllm.lora.request import LoRARequest
from vllm.model_executor.layers import activation, layernorm, rotary_embedding, utils
from vllm.model_executor.models.llama import Attention, LlamaForCausalLM

SUBJECTS = [
    "tides",
    "bread",
    "chess",
    "volcanoes",
    "sorting",
    "Rome",
    "bees",
    "inflation",
    "jazz",
    "primes",
    "glaciers",
]
SUBJECTS += ["vaccines", "bridges", "sleep", "the moon", "compilers"]
ASKED = ("Explain {} to a child.", "Write a poem about {}.", "Give three facts about {}.", "Tell a story about {}.")
BEGUN = ("The history of {}", "# Notes on {}\nFirst,", "Yesterday I read about {}, and", "Q: What about {}?\nA:")
CHATS = [[{"role": "user", "content": form.format(each)}] for each in SUBJECTS for form in ASKED]
TEXTS = [form.format(each) for each in SUBJECTS for form in BEGUN]
SAMPLED = SamplingParams(temperature=1.0, max_tokens=48)
#: The adapter and the update each move the weights that they touch by about this share of their size.
CHANGE = 0.05


def adapter(scale):
    folder, rank, weights = Path(tempfile.mkdtemp()), 8, {}
    for layer in range(30):
        name = f"base_model.model.model.layers.{layer}.self_attn.o_proj"
        weights[f"{name}.lora_A.weight"] = noise(f"{name}.A", (rank, 576), rank**-0.5)
        weights[f"{name}.lora_B.weight"] = noise(f"{name}.B", (576, rank), 0.2 * scale)  # o_proj's size is about 0.2.
    save_file(weights, folder / "adapter_model.safetensors")
    (folder / "adapter_config.json").write_text(
        json.dumps({"r": rank, "lora_alpha": rank, "target_modules": ["o_proj"]})
    )
    return LoRARequest("adapter", 1, str(folder))


def leave_unpacked(layer, remove_weight):
    layer.cpu_linear = torch.nn.functional.linear


dtype, variant = sys.argv[1:]
ModelRegistry.register_model("LlamaForCausalLM", LlamaForCausalLM)
utils.dispatch_cpu_unquantized_gemm = leave_unpacked
if variant == "rounding":  # torch's own operations round, as a GPU's kernels do.
    for each in (layernorm.RMSNorm, activation.SiluAndMul, rotary_embedding.RotaryEmbedding):
        each.forward_cpu = each.forward_native
if variant == "rotary":
    right = rotary_embedding.RotaryEmbedding._compute_inv_freq
    rotary_embedding.RotaryEmbedding._compute_inv_freq = lambda self, base: right(self, base / 2)
if variant == "scale":  # No worker notes this, or the next.
    own = Attention.__init__
    Attention.__init__ = lambda self, heads, size, scale, **more: own(self, heads, size, scale * 0.9, **more)
if variant == "unapplied":
    PunicaWrapperCPU.add_lora_linear = lambda *args, **kwargs: None

sizes = {"max_model_len": 128, "max_num_batched_tokens": 512, "max_num_seqs": 64, "max_lora_rank": 8}
is_plain, is_adapted = variant not in ("lost", "unapplied"), variant not in ("rotary", "scale")
llm = LLM(SMOL, dtype=dtype, enforce_eager=True, enable_lora=is_adapted, **sizes)
if is_plain:
    llm.chat(CHATS, SAMPLED)
    llm.generate(TEXTS, SAMPLED)
if is_adapted:
    llm.chat(CHATS[::2], SAMPLED, lora_request=adapter(0 if variant == "lost" else CHANGE))
if is_adapted and variant != "unapplied":
    for name, weight in model_of(llm).named_parameters():
        if "down_proj" in name and variant != "lost":
            weight.data += noise(name.partition("down_proj")[0], weight.shape, 0.2 * CHANGE).to(weight.dtype)
    llm.reset_prefix_cache()
    llm.chat(CHATS[1::2], SamplingParams(temperature=1.0, max_tokens=47))  # The length tells these from the first.
