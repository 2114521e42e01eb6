"""ALIASING_PATCHES=npu, on real classes and tensors, with a stand-in for torch.npu."""

import os
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from . import NEWER, legacy, models, ours, raises


def _add_npu():
    import torch

    os.environ["ALIASING_PATCHES"] = "npu"
    torch.npu = SimpleNamespace(is_available=lambda: False)


@legacy(*NEWER)
def rotary_leaves_flash_attn_alone_once_torch_has_npu():
    from vllm.model_executor.layers.rotary_embedding import common

    models.configure()
    package = Path(tempfile.mkdtemp(), "flash_attn", "ops", "triton")
    package.mkdir(parents=True)
    (package / "rotary.py").write_text("raise OSError('no CUDA here')")
    sys.path.append(str(package.parents[2]))
    # vLLM skips flash_attn by itself on a CPU.
    with mock.patch.object(common, "current_platform", SimpleNamespace(is_cpu=lambda: False), create=True):
        os.environ["ALIASING_PATCHES"] = "npu"
        with raises(OSError, "no CUDA here"):
            common.ApplyRotaryEmb()
        _add_npu()
        assert common.ApplyRotaryEmb().apply_rotary_emb_flash_attn is None
    assert sys.modules["flash_attn"] is not None


def _load_twice(config, intermediate, swap, client=False):
    """Load experts, let a backend swap their axes, load new values for some, and compare with what should be there."""
    import torch
    from vllm.model_executor.layers.fused_moe.layer import FusedMoE

    hidden = models.HIDDEN
    prefix = f"moe{len(config.compilation_config.static_forward_context)}"
    layer = FusedMoE(2, 1, hidden, intermediate, params_dtype=torch.float32, prefix=prefix)
    shards = {}

    def load(expert):
        for shard in ("w1", "w3", "w2"):
            param = layer.w2_weight if shard == "w2" else layer.w13_weight
            shards[expert, shard] = torch.randn(*((hidden, intermediate) if shard == "w2" else (intermediate, hidden)))
            if client and param.shape[2 if shard == "w2" else 1] == hidden:  # The same fix, in a wrapper around ours.
                param.data = param.data.transpose(1, 2)
            param.weight_loader(param, shards[expert, shard], "experts.weight", shard, expert)

    load(0), load(1)
    for param in (layer.w13_weight, layer.w2_weight):
        param.data = swap(param.data)
    load(1)
    for expert in (0, 1):
        assert layer.w13_weight[expert].equal(torch.cat([shards[expert, "w1"], shards[expert, "w3"]]))
        assert layer.w2_weight[expert].equal(shards[expert, "w2"])


def _load_every_shape(sizes, client=False):
    config = models.configure()
    _add_npu()
    for intermediate in sizes:
        _load_twice(config, intermediate, lambda data: data.transpose(1, 2).contiguous(), client)
        _load_twice(config, intermediate, lambda data: data.transpose(1, 2), client)


@legacy("old", "mid")
def experts_load_into_swapped_weights():
    _load_every_shape([48])


@legacy("old", "mid")
def square_experts_are_swapped_back_once():
    _load_every_shape([models.HIDDEN, models.HIDDEN // 2])


@legacy("old", "mid")
def beside_a_client_with_the_same_fix():
    _load_every_shape([48, models.HIDDEN, models.HIDDEN // 2], client=True)


@ours(*NEWER)
def states_say_why():
    import vllm.model_executor.layers.fused_moe.layer as layer

    import aliasing

    def record(name):
        (found,) = [record for record in aliasing.report().patches if record.name == name]
        return found

    assert record("npu_rotary").state == "excluded"
    os.environ["ALIASING_PATCHES"] = "npu"
    aliasing.verify("npu_rotary", "npu_moe")
    assert record("npu_rotary").state == "not needed" and "no npu" in record("npu_rotary").reason
    _add_npu()
    assert record("npu_rotary").state == "applied"
    if "FusedMoE" in vars(layer) and isinstance(layer.FusedMoE, type):
        assert record("npu_moe").state == "applied" and layer.FusedMoE.weight_loader.supports_moe_loading
    else:
        assert record("npu_moe").state == "not needed" and "factory" in record("npu_moe").reason
