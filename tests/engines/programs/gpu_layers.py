"""Small models of vLLM's real layers, converted by vLLM's own code for a GPU's kernels. No kernel is built or run."""

import itertools
import tempfile
from unittest import mock

import checkpoints
import torch
import vllm.platforms
from vllm import config, distributed
from vllm.model_executor.layers import linear
from vllm.model_executor.layers.fused_moe import layer as moe
from vllm.model_executor.layers.fused_moe import unquantized_fused_moe_method as method
from vllm.model_executor.layers.fused_moe.oracle.unquantized import UnquantizedMoeBackend
from vllm.model_executor.model_loader import reload, utils
from vllm.model_executor.models import registry
from vllm.model_executor.models.utils import AutoWeightsLoader

HIDDEN, EXPERTS, CPU = 256, 3, torch.device("cpu")
_numbers = itertools.count()

vllm.platforms.current_platform.device_type = "cpu"
registry._run_in_subprocess = lambda inspect: inspect()
utils.release_device_memory_under_pressure = lambda device: None
CONFIG = config.VllmConfig(device_config=config.DeviceConfig("cpu"))
CONFIG.model_config = config.ModelConfig(
    checkpoints.write_config("qwen3", tempfile.mkdtemp()), skip_tokenizer_init=True, dtype="bfloat16"
)
CONFIG.compilation_config.custom_ops = ["none"]
(_context := config.set_current_vllm_config(CONFIG)).__enter__()
distributed.init_distributed_environment(1, 0, f"file://{tempfile.mkdtemp()}/store", 0, backend="gloo")
distributed.initialize_model_parallel(1, 1)
torch.set_grad_enabled(False)
torch.set_default_dtype(torch.bfloat16)


class Experts(torch.nn.Module):
    def __init__(self, backend, inner, **options):
        super().__init__()
        method.select_unquantized_moe_backend = lambda moe_config: (UnquantizedMoeBackend[backend], mock.MagicMock())
        method.make_unquantized_moe_kernel = lambda **unused: mock.MagicMock()
        self.inner, sizes = inner, {"num_experts": EXPERTS, "hidden_size": HIDDEN, "intermediate_size": inner}
        self.experts = moe.FusedMoEFactory(top_k=1, prefix=f"{next(_numbers)}.experts", **sizes, **options)

    def checkpoint(self):
        shapes = {"gate": (self.inner, HIDDEN), "up": (self.inner, HIDDEN), "down": (HIDDEN, self.inner)}
        return [
            (f"experts.{expert}.{part}_proj.weight", torch.randn(shape))
            for expert in range(EXPERTS)
            for part, shape in shapes.items()
        ]

    def load_weights(self, weights):
        return AutoWeightsLoader(self).load_weights(weights)

    def forward(self):
        """Stands for a step of the engine."""


class Linear(torch.nn.Module):
    def __init__(self, **options):
        super().__init__()
        self.layer = linear.RowParallelLinear(HIDDEN, HIDDEN, bias=False, prefix="layer", **options)

    def checkpoint(self):
        return [("layer.weight", torch.randn(HIDDEN, HIDDEN))]

    load_weights, forward = Experts.load_weights, Experts.forward


def convert(model):
    utils.process_weights_after_loading(model, CONFIG.model_config, CPU)


def started(build, weights=None):
    """As vLLM's loader starts a model."""
    model = build()
    reload.record_metadata_for_reloading(model)
    for each in model.parameters():
        each.data.zero_()
    model.load_weights(model.checkpoint() if weights is None else weights)
    convert(model)
    return model


def tensors(model):
    """Each that its modules and their attention backends hold, as the kernels get it."""
    holders = [(name, each) for name, module in model.named_modules() for each in (module, vars(module).get("impl"))]
    return {
        f"{name}.{key}": value.data
        for name, holder in holders
        for members in [vars(holder) if holder is not None else {}]
        for key, value in {**members, **members.get("_parameters", {}), **members.get("_buffers", {})}.items()
        if isinstance(value, torch.Tensor) and not key.endswith("_cpu")
    }


def is_like_a_fresh_one(build, update, *, after_sleep=True):
    """Whether ``update(model, weights)`` gives every tensor of a model that started on them, at the old addresses."""
    model = started(build)
    weights, places = model.checkpoint(), {name: each.data_ptr() for name, each in tensors(model).items()}
    for _, each in torch.nn.Module.named_parameters(model) if after_sleep else ():
        each.data.fill_(float("nan"))
    weights = update(model, weights) or weights
    model()
    got, wanted = tensors(model), tensors(started(build, weights))
    is_in_place = places == {name: each.data_ptr() for name, each in got.items()}
    return is_in_place and all(torch.equal(each.float(), got[name].float()) for name, each in wanted.items())
