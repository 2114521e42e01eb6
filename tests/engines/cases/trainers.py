"""What trainers call beside the engine, and the layouts of GPU kernels, by vLLM's own code for them."""

import os
import types
from unittest import mock

from . import current, legacy, ours, raises
from .settings import engine_config, on_cpu


def assert_layout_is_learned(name, inner):
    import torch
    from vllm.model_executor.layers.fused_moe.activation import MoEActivation
    from vllm.model_executor.layers.fused_moe.oracle import unquantized

    from aliasing.libraries.vllm.parts import expert_layouts as layouts

    class Method:
        def process_weights_after_loading(self, layer):
            backend = unquantized.UnquantizedMoeBackend[name]
            weights = layer.w13_weight.data, layer.w2_weight.data
            converted = unquantized.convert_to_unquantized_kernel_format(backend, layer.moe_config, *weights)
            layer.w13_weight.data, layer.w2_weight.data = converted

    def layer_of(w13, w2):
        layer = torch.nn.Module()
        layer.w13_weight, layer.w2_weight = (torch.nn.Parameter(each.clone(), False) for each in (w13, w2))
        sizes = {"intermediate_size_per_partition": inner, "intermediate_size_per_partition_unpadded": inner}
        layer.moe_config = types.SimpleNamespace(is_act_and_mul=True, activation=MoEActivation.SILU, **sizes)
        layer.moe_config.intermediate_size, layer.moe_config.tp_size = inner, 1
        layer.quant_method = Method()
        return layer

    w13, w2 = (torch.randn(3, *shape).bfloat16() for shape in ((2 * inner, 256), (256, inner)))
    wanted, live = layer_of(w13, w2), layer_of(w13 * 0, w2 * 0)
    twin = layouts.stand_in(live)
    for layer in (wanted, live):
        layer.quant_method.process_weights_after_loading(layer)
    assert not torch.equal(wanted.w13_weight.flatten()[: w13.numel()], w13.flatten())
    shards = layouts.learn(twin, live)
    for expert in range(3):
        shards["w1"].write(live.w13_weight, expert, w13[expert, :inner])
        shards["w3"].write(live.w13_weight, expert, w13[expert, inner:])
        shards["w2"].write(live.w2_weight, expert, w2[expert])
    assert torch.equal(live.w13_weight, wanted.w13_weight) and torch.equal(live.w2_weight, wanted.w2_weight)


@ours("official")
def the_layouts_of_hopper():
    assert_layout_is_learned("FLASHINFER_CUTLASS", 128)
    assert_layout_is_learned("FLASHINFER_CUTEDSL", 128)


@ours("official")
def the_layout_of_blackwell():
    assert_layout_is_learned("FLASHINFER_TRTLLM", 128)
    assert_layout_is_learned("FLASHINFER_TRTLLM", 96)


@legacy("new", native=["old", "mid"])
def model_parallelism_without_a_configuration():
    import tempfile

    from vllm.distributed import parallel_state

    parallel_state.init_distributed_environment(1, 0, f"file://{tempfile.mkdtemp()}/store", 0, "gloo")
    parallel_state.initialize_model_parallel(tensor_model_parallel_size=1)
    assert parallel_state.get_tp_group().world_size == 1


@ours("new")
def replicas_of_a_dense_model_are_refused_with_advice():
    os.environ.update(VLLM_DP_SIZE="2", VLLM_DP_RANK="1")
    with raises(ValueError, "--tensor_parallel_size"):
        engine_config()


@current("new")
def chunking_stays_off_where_a_prompt_fits():
    assert engine_config(enable_chunked_prefill=False).scheduler_config.enable_chunked_prefill is False
    assert "VLLM_ENABLE_V1_MULTIPROCESSING" not in os.environ


def register(*paths):
    from vllm.lora.request import LoRARequest
    from vllm.v1.engine.llm_engine import LLMEngine

    on_cpu()
    engine = mock.Mock(_lora_adapters={})
    for path in paths:
        LLMEngine._register_lora(engine, LoRARequest("a", 1, path))


@legacy("official")
def an_adapter_with_two_stub_paths():
    register("stub", "/no/such/stub")


@current("official")
def two_real_adapters_may_not_share_an_id():
    with raises(Exception, "already used"):
        register("/usr", "/etc")
