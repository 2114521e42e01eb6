"""Patches that vLLM would no longer reach, and those that aliasing passes on."""

import pytest

from tests.support.commands import brief

MOE = "from vllm.model_executor.layers.fused_moe.layer import FusedMoE\n"
PARSER = "from vllm.multimodal.parse import MultiModalDataParser as P\n"
SERVER = "from vllm.entrypoints.openai import api_server\n"
SPEC = "from vllm.v1.kv_cache_interface import AttentionSpec as S\n"
PROCESSOR = "from vllm.plugins.io_processors.interface import IOProcessor as P\n"
MIXIN = "from vllm.v1.worker import lora_model_runner_mixin as mixin\n"


def last_finding(commands, monkeypatch, release, code):
    """On the last line, without its module."""
    monkeypatch.setenv("ALIASING_WRITTEN_FOR", release)
    found = [each for each in commands.findings(code) if each["line"] == code.count("\n") + 1]
    return [each.rpartition(":")[2] for each in brief(found)]


@pytest.mark.parametrize(
    ("release", "code"),
    [
        ("0.13.0", MOE + "FusedMoE.my_note = True"),
        ("0.13.0", "from vllm.model_executor.layers.quantization.gptq import GPTQConfig as C\nC.get_name = mine"),
        ("0.13.0", MIXIN + "class Own(mixin.LRUCacheWorkerLoRAManager): ...\nmixin.LRUCacheWorkerLoRAManager = Own"),
        ("0.35.0", SERVER + "api_server.build_app = mine"),
        ("0.35.0", SPEC + "class Own(S):\n    def real_page_size_bytes(self): ..."),
        ("0.26.0", "import vllm\nclass E:\n    def update_weights(self): ...\nf(worker_extension_cls='code.E')"),
    ],
)
def test_what_is_as_it_was_has_no_finding(commands, monkeypatch, release, code):
    assert last_finding(commands, monkeypatch, release, code) == []


@pytest.mark.parametrize(
    ("release", "code", "expected"),
    [
        ("0.13.0", MOE + "FusedMoE.weight_loader = mine", "FusedMoE.weight_loader adapted"),
        ("0.13.0", MOE + "FusedMoE.forward_impl = mine", "FusedMoE.forward_impl removed fails"),
        (
            "0.13.0",
            "from vllm.model_executor.models.qwen2 import Qwen2Model\nQwen2Model.forward = mine",
            "Qwen2Model.forward removed fails",
        ),
        (
            "0.13.0",
            "from vllm.entrypoints import chat_utils\nchat_utils.apply_hf_chat_template = mine",
            "apply_hf_chat_template removed fails",
        ),
        ("0.26.0", SERVER + "api_server.build_app = mine", "build_app served"),
        ("", SERVER + "api_server.build_app = mine", "build_app changed fails"),
        (
            "0.10.1",
            "from vllm.utils import FlexibleArgumentParser as P\nP._load_config_file = mine",
            "_load_config_file adapted",
        ),
        ("0.13.0", PARSER + "P._is_empty = mine", "MultiModalDataParser._is_empty removed fails"),
        ("0.13.0", PARSER + "getattr(P(), '_is_empty', None)", "MultiModalDataParser._is_empty removed"),
        (
            "0.26.0",
            SPEC + "class Own(S):\n    def real_page_size_bytes(self): return 1",
            "AttentionSpec.real_page_size_bytes adapted",
        ),
        (
            "0.19.1",
            PROCESSOR + "class Own(P):\n    async def post_process_async(self): return 1",
            "IOProcessor.post_process_async changed fails",
        ),
        ("0.19.1", PROCESSOR + "P.post_process_async = mine", "IOProcessor.post_process_async changed fails"),
        (
            "0.13.0",
            MIXIN + "class Own: ...\nmixin.LRUCacheWorkerLoRAManager = Own",
            "LRUCacheWorkerLoRAManager changed fails",
        ),
        (
            "0.13.0",
            "import vllm\nclass E:\n    def update_weights(self): ...\nf(worker_extension_cls='code.E')",
            "Worker.update_weights adapted",
        ),
    ],
)
def test_each_kind_is_reported(commands, monkeypatch, release, code, expected):
    assert last_finding(commands, monkeypatch, release, code) == [expected]
