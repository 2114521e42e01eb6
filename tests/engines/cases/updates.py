"""After an update, a model of vLLM's real layers equals a freshly loaded one in every tensor, at the same addresses."""

import functools
import os
import sys
from unittest import mock

from . import current, legacy, ours, raises, settings  # noqa: F401  It puts the programs on the path.

HOPPER, BLACKWELL = "FLASHINFER_CUTEDSL", "FLASHINFER_TRTLLM"


def experts(backend=HOPPER, inner=48, **options):
    import gpu_layers

    return functools.partial(gpu_layers.Experts, backend, inner, **options)


def is_fresh(build, update, **options):
    import gpu_layers

    return gpu_layers.is_like_a_fresh_one(build, update, **options)


def whole(model, weights):
    model.load_weights(weights)


def one_by_one(model, weights):
    """Through one buffer, which holds each only until the next."""
    for name, weight in reversed(weights):
        buffer = weight.clone()
        model.load_weights([(name, buffer)])
        buffer.zero_()


def then_converted(model, weights):
    import gpu_layers

    model.load_weights(weights)
    gpu_layers.convert(model)


def reloaded(model, weights):
    import gpu_layers
    from vllm.model_executor.model_loader.reload import inplace

    inplace.reload_weights_from_iterator(gpu_layers.CONFIG, model, iter(weights), True)


@legacy("official")
def experts_on_hopper():
    for build in (experts("FLASHINFER_CUTLASS", 64), experts(HOPPER, 64), experts(HOPPER, 48)):
        assert is_fresh(build, whole) and is_fresh(build, one_by_one)


@legacy("official")
def experts_on_blackwell():
    """Qwen3-30B-A3B has 192 and 96 on four and eight ranks."""
    for inner in (128, 192, 96):
        assert is_fresh(experts(BLACKWELL, inner), one_by_one)


def on_rocm():
    """vLLM leaves gaps between the rows of each weight."""
    import vllm.platforms

    type(vllm.platforms.current_platform).is_rocm = lambda platform: True
    mock.patch("torch.accelerator.empty_cache").start()


def shuffle(*weights):
    """In tiles of 16 rows by 32 columns, as AITER's own function does. That is not installed here."""
    tiles = (each.reshape(len(each), each.shape[1] // 16, 16, -1, 4, 8) for each in weights)
    return [each.permute(0, 1, 3, 4, 2, 5).reshape(old.shape) for each, old in zip(tiles, weights, strict=True)]


@legacy("official")
def experts_on_rocm():
    from vllm.model_executor.layers.fused_moe.oracle import unquantized

    builds = experts("AITER", 96), experts("AITER", 256), experts("TRITON", 256)
    unquantized.rocm_aiter_ops = mock.Mock(shuffle_weights=shuffle)
    on_rocm()
    assert all(is_fresh(build, one_by_one) for build in builds)


@legacy("new")
def experts_that_the_conversion_pads():
    """Earlier releases grew them after loading, and gave them a fourth axis."""
    import gpu_layers
    import torch

    def in_blocks(backend, moe_config, w13_weight, w2_weight, **unused):
        padded = (torch.nn.functional.pad(each, (0, 16, 0, 32)) for each in (w13_weight, w2_weight))
        return [each.unflatten(2, (-1, 16)).transpose(1, 2).contiguous() for each in padded]

    gpu_layers.method.convert_to_unquantized_kernel_format = in_blocks
    assert is_fresh(experts("TRITON"), one_by_one)


@current("official")
def linear_layers_on_rocm():
    import gpu_layers

    gpu_layers.HIDDEN, sys.modules["vllm.platforms.rocm"] = 1024, mock.Mock()  # The real one asks the device.

    on_rocm()
    assert not gpu_layers.started(gpu_layers.Linear).layer.weight.is_contiguous()
    assert is_fresh(gpu_layers.Linear, whole)


@legacy("official")
def part_of_an_expert():
    def update(model, weights):
        first, part = model.checkpoint(), [weights[4]]
        model.load_weights(first)
        model.load_weights(part)
        return first + part

    assert is_fresh(experts(BLACKWELL, 96), update)


@legacy("official")
def experts_in_inference_mode():
    import torch

    assert is_fresh(experts(), torch.inference_mode()(whole))


@legacy("official")
def a_model_that_copies_into_its_experts_itself():
    """As gpt-oss does."""
    import gpu_layers
    import torch

    class Model(gpu_layers.Experts):
        def checkpoint(self):
            return [("w13_weight", torch.randn(3, 256, 128)), ("w2_weight", torch.randn(3, 64, 256))]

        def load_weights(self, weights):
            for name, weight in weights:
                dict(self.named_parameters())[f"experts.routed_experts.{name}"].copy_(weight.permute(0, 2, 1))

    assert is_fresh(lambda: Model(HOPPER, 64), one_by_one)


@legacy("official")
def the_experts_loader_called_by_the_trainer():
    def update(model, weights):
        layer = model.experts.routed_experts
        for number, (name, weight) in enumerate(weights):
            shard = ("w1", "w3", "w2")[number % 3]
            layer.weight_loader(
                layer.w2_weight if shard == "w2" else layer.w13_weight, weight, name, shard, number // 3
            )

    assert is_fresh(experts(), update)


@current("official")
def padded_experts_that_the_trainer_converts_again():
    assert is_fresh(experts(BLACKWELL, 192), then_converted) and is_fresh(experts(), then_converted)


@ours("official")
def current_code_gets_the_loader_as_it_is():
    os.environ["ALIASING_WRITTEN_FOR"] = "current"
    assert not is_fresh(experts(), whole) and is_fresh(experts(), then_converted)


def assert_updates_and_reloads_mix():
    def update(first, second, model, weights):
        first(model, model.checkpoint())
        second(model, weights)

    for ways in ((whole, reloaded), (reloaded, whole), (reloaded, then_converted)):
        assert is_fresh(experts(), functools.partial(update, *ways))


@legacy("official")
def updates_between_layerwise_reloads():
    os.environ["VLLM_RELOAD_MODE"] = "layerwise"
    assert_updates_and_reloads_mix()


@legacy("official")
def updates_between_direct_reloads():
    os.environ["VLLM_RELOAD_MODE"] = "direct"
    assert_updates_and_reloads_mix()


@legacy("official")
def flashinfers_copy_of_the_sinks():
    import gpu_layers
    import torch
    from vllm.model_executor.layers.attention import attention
    from vllm.v1.attention.backends.flashinfer import FlashInferImpl

    class Model(gpu_layers.Linear):
        def __init__(self):
            super().__init__()
            self.sinks = torch.nn.Parameter(torch.zeros(2), False)
            self.attn = layer = object.__new__(attention.Attention)  # The constructors ask the device.
            torch.nn.Module.__init__(layer)
            attention.set_default_quant_scales(layer, register_buffer=True)
            layer.impl, layer.act_dtype, layer.quant_config = object.__new__(FlashInferImpl), torch.bfloat16, None
            layer.impl.sinks = layer.impl._sinks_source = self.sinks

        def checkpoint(self):
            return [*super().checkpoint(), ("sinks", torch.randn(2))]

    assert is_fresh(Model, one_by_one)


def with_hook(hook):
    import gpu_layers

    return type("Model", (gpu_layers.Linear,), {"process_weights_after_loading": hook})


@legacy("official")
def a_hook_that_no_release_has():
    assert is_fresh(with_hook(lambda model: setattr(model, "sums", model.layer.weight.sum(0))), whole)


@legacy("official")
def a_hook_that_reads_a_layer_that_lora_has_wrapped():
    import gpu_layers
    from vllm.lora.layers import RowParallelLinearWithLoRA

    model = gpu_layers.started(with_hook(lambda model: setattr(model, "sums", model.layer.weight.sum(0))))
    model.layer = RowParallelLinearWithLoRA(model.layer)
    for name in ("layer.weight", "layer.base_layer.weight"):
        ((_, weight),) = model.checkpoint()
        model.load_weights([(name, weight)])
        assert model.sums.equal(weight.sum(0))


@legacy("new", "official")
def two_gates_that_the_runner_joins():
    import gpu_layers
    import torch
    from vllm.model_executor.layers.linear import ReplicatedLinear

    gpu_layers.linear.UnquantizedLinearMethod.process_weights_after_loading = lambda method, layer: None  # No packing.

    class Model(gpu_layers.Experts):
        def __init__(self):
            sizes = {"gate": gpu_layers.EXPERTS, "shared_expert_gate": 1}
            gates = {name: ReplicatedLinear(gpu_layers.HIDDEN, size, bias=False) for name, size in sizes.items()}
            super().__init__("TRITON", 64, **gates)
            self.gates = torch.nn.ModuleDict(gates)

        def checkpoint(self):
            gates = [(f"gates.{name}.weight", torch.randn(each.weight.shape)) for name, each in self.gates.items()]
            return super().checkpoint() + gates

    model = gpu_layers.started(Model)
    getattr(model.experts, "_maybe_fuse_gate_weights", bool)()  # As its first step does, where no hook has.
    gates = model.checkpoint()[-2:]
    model.load_weights(gates)
    assert model.experts._combined_gate_weight.equal(torch.cat([each for _, each in gates]))


@ours("official")
def a_hook_that_changes_weights_in_place_is_not_repeated():
    build = with_hook(lambda model: model.layer.weight.mul_(2))
    assert is_fresh(build, then_converted)
    with raises(RuntimeError, "layer.weight", "reload_weights"):
        is_fresh(build, whole)


def fp8():
    """An FP8 checkpoint with one scale, for the kernel of CUTLASS, which takes the weight transposed."""
    import gpu_layers
    import torch
    from vllm import _custom_ops
    from vllm.model_executor.kernels import linear as kernels
    from vllm.model_executor.layers.quantization import fp8

    class Model(gpu_layers.Linear):
        def checkpoint(self):
            ((name, weight),) = super().checkpoint()
            return [(name, weight.to(torch.float8_e4m3fn)), ("layer.weight_scale", torch.rand(1).float())]

    _custom_ops.scaled_fp8_quant = lambda weight, scale: ((weight / scale).to(torch.float8_e4m3fn), scale)  # A kernel.
    kernel = kernels.CutlassFp8LinearKernel
    kernel.is_supported = classmethod(lambda *unused: (True, None))
    kernels.choose_scaled_mm_linear_kernel = lambda *unused, **also_unused: kernel
    return lambda: Model(quant_config=fp8.Fp8Config(is_checkpoint_fp8_serialized=True))


@ours("official")
def fp8_is_refused_until_it_is_converted_again():
    with raises(RuntimeError, "Fp8LinearMethod", "reload_weights"):
        is_fresh(fp8(), whole)


@ours("official")
def fp8_is_refused_at_once_to_a_trainer_that_knows_no_conversion():
    import gpu_layers

    os.environ["ALIASING_WRITTEN_FOR"] = "0.10.2"
    model = gpu_layers.started(fp8())
    weights = model.checkpoint()
    with raises(RuntimeError, "Fp8LinearMethod", "reload_weights"):
        model.load_weights(weights)
    reloaded(model, weights)
    model()


@current("official")
def fp8_through_vllms_own_reload():
    import gpu_layers
    from vllm.model_executor.model_loader import reload

    def between_start_and_finish(model, weights):
        reload.initialize_layerwise_reload(model)
        model.load_weights(weights)
        reload.finalize_layerwise_reload(model, gpu_layers.CONFIG.model_config)

    assert is_fresh(fp8(), reloaded) and is_fresh(fp8(), between_start_and_finish)


@current("official")
def a_parameter_with_no_shape_yet():
    """As GGUF's layers have."""
    import gpu_layers
    import torch

    os.environ["VLLM_RELOAD_MODE"] = "layerwise"
    model = gpu_layers.Linear()
    model.layer.later = torch.nn.UninitializedParameter()
    gpu_layers.convert(model)
    assert model.load_weights(model.checkpoint()) == {"layer.weight"}


def stacked(weights):
    """As the parameters were."""
    import torch

    gate, up, down = (torch.stack([each for _, each in weights[part::3]]) for part in range(3))
    return {"experts.w13_weight": torch.cat([gate, up], 1), "experts.w2_weight": down}


@legacy("official")
def a_trainer_that_copies_into_the_parameters():
    os.environ["ALIASING_WRITTEN_FOR"] = "0.13.0"

    def by_name(model, weights):
        for name, parameter in model.named_parameters():
            if name in stacked(weights):
                parameter.data.copy_(stacked(weights)[name])

    def expert_by_expert(model, weights):
        state = model.state_dict()
        for name, stack in stacked(weights).items():
            for number, expert in enumerate(stack):
                state[name][number] = expert / 2
            state[name].mul_(2)

    def as_a_state_dict(model, weights):
        model.load_state_dict(stacked(weights), strict=False)

    for build in (experts("TRITON", 64), experts(HOPPER, 64), experts(BLACKWELL, 128)):
        assert all(is_fresh(build, update) for update in (by_name, expert_by_expert, as_a_state_dict))


@legacy("official")
def a_trainer_that_reads_the_parameters():
    import gpu_layers
    import torch

    os.environ["ALIASING_WRITTEN_FOR"] = "0.13.0"
    build = experts(BLACKWELL, 128)
    weights = build().checkpoint()
    got = dict(gpu_layers.started(build, weights).named_parameters())
    assert all(torch.equal(got[name].cpu(), each) for name, each in stacked(weights).items())
    assert all(isinstance(each, torch.nn.Parameter) and each.weight_loader for each in got.values())


@ours("official")
def what_needs_the_storage_of_laid_out_experts_is_refused():
    import gpu_layers
    import torch

    os.environ["ALIASING_WRITTEN_FOR"] = "0.13.0"
    weight = gpu_layers.started(experts()).state_dict()["experts.w13_weight"]
    with raises(RuntimeError, "needs their storage", "moe_backend"):
        torch.distributed.broadcast(weight, 0)
    with raises(RuntimeError, "cannot be replaced"):
        weight.data = weight.clone()


@current("official")
def later_code_gets_the_parameters_themselves():
    import gpu_layers

    os.environ["ALIASING_WRITTEN_FOR"] = "0.24.0"
    model = gpu_layers.started(experts())
    assert (
        dict(model.named_parameters())["experts.routed_experts.w13_weight"] is model.experts.routed_experts.w13_weight
    )
