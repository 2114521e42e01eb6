"""Patches of vLLM 0.10.1, which the general rules fit, bridge and pass on."""

import torch
from vllm.config import VllmConfig, set_current_vllm_config
from vllm.model_executor.layers.fused_moe import FusedMoE
from vllm.model_executor.layers.logits_processor import LogitsProcessor
from vllm.plugins.io_processors.interface import IOProcessor
from vllm.utils import FlexibleArgumentParser as Parser

LogitsProcessor._get_logits = lambda self, hidden_states, lm_head, embedding_bias: hidden_states * 2
with set_current_vllm_config(VllmConfig()):
    assert LogitsProcessor(4)(None, torch.ones(1)) == 2

Parser._load_config_file = lambda self, file_path: ["--port", "7"]
assert Parser()._pull_args_from_config(["run", "--config", "none.txt"]) == ["run", "--port", "7"]

FusedMoE.weight_loader = lambda self, *args, **kwargs: None


class Own(IOProcessor):
    async def post_process_async(self, *args, **kwargs):
        return None
