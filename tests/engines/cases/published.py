"""Kinds of use that published plugins showed: layers with a state, patches of a model file, and a server's flags."""

import argparse
import types

from . import current, legacy, ours, raises
from .general import run
from .transformers5 import written_for

LAYER = """
    import torch
    from vllm.model_executor.layers.mamba.abstract import MambaBase

    class Layer(MambaBase, torch.nn.Module):
        mamba_type = property(lambda self: "short_conv")
        get_state_shape = get_state_dtype = None

    layer, states = Layer(), (torch.zeros(2), torch.ones(2))
    layer.kv_cache = states
"""


def context():
    from vllm.forward_context import ForwardContext

    return object.__new__(ForwardContext)


@legacy("new", "official")
def a_layer_names_its_kind_of_state():
    written_for("0.16.0")
    layer = run(LAYER, "0.16.0").layer
    assert layer.get_attn_backend().__name__ == "ShortConvAttentionBackend"
    assert layer.mamba_type == "short_conv"


@legacy("new", "official")
def a_layer_finds_its_states_by_the_virtual_engine():
    file = run(LAYER, "0.16.0")
    engine = context().virtual_engine
    assert file.layer.kv_cache[engine][1] is file.layer.kv_cache[1] is file.states[1]
    for misuse in (lambda: file.states[engine], lambda: engine == 0):
        with raises(TypeError, "virtual_engine was last in release 0.18.1"):
            misuse()


@current("new")
def a_current_layer_is_left_alone():
    file = run(LAYER, "0.16.0,trainer=current,cases=current")
    assert file.layer.kv_cache is file.states and not hasattr(context(), "virtual_engine")
    with raises(AssertionError):
        file.layer.get_attn_backend()


@legacy("new", "official")
def the_indices_of_the_states_are_one_tensor():
    written_for("0.16.0")
    import torch
    from vllm.v1.attention.backends.short_conv_attn import ShortConvAttentionMetadata

    metadata = object.__new__(ShortConvAttentionMetadata)
    metadata.state_indices_tensor_d, metadata.state_indices_tensor_p = torch.tensor([[4], [2]]), torch.tensor([7])
    assert metadata.state_indices_tensor.tolist() == [4, 2, 7]


def caches_prefixes(release, **given):
    from vllm import EngineArgs

    hybrid = run("class Hybrid: ...", release).Hybrid
    registry = types.SimpleNamespace(models={"Own": types.SimpleNamespace(model_cls=hybrid)})
    flags = dict.fromkeys(("is_hybrid", "is_chunked_prefill_supported", "is_prefix_caching_supported"), True)
    model = types.SimpleNamespace(registry=registry, architecture="Own", runner_type="generate", **flags)
    arguments = EngineArgs(**given)
    arguments._set_default_chunked_prefill_and_prefix_caching_args(model)
    return arguments.enable_prefix_caching


@legacy("new")
def an_old_hybrid_caches_prefixes_only_if_it_is_asked_to():
    assert not caches_prefixes("0.27.1")
    assert caches_prefixes("0.27.1", enable_prefix_caching=True)


@current("new")
def a_later_hybrid_caches_prefixes():
    assert caches_prefixes("0.28.0")


@legacy("official")
def a_patch_of_what_a_model_file_imported():
    written_for("0.21.0")
    from vllm.model_executor.models import qwen3_5

    qwen3_5.GatedDeltaNetAttention = own = type("Own", (qwen3_5.GatedDeltaNetAttention,), {})
    assert qwen3_5.QwenGatedDeltaNetAttention is own


@legacy("official")
def a_flag_that_vllm_has_added_too_is_named_with_its_release():
    run("import vllm", "0.10.2")
    from vllm.entrypoints.common.cli_args import FrontendArgs
    from vllm.utils.argparse_utils import FlexibleArgumentParser

    parser = FrontendArgs.add_cli_args(FlexibleArgumentParser())
    with raises(argparse.ArgumentError, "its own --grpc-port after release 0.31.0"):
        parser.add_argument("--grpc-port")


@legacy("new", "official")
def an_override_of_the_processing():
    written_for("0.26.0")
    from vllm.multimodal.processing.processor import BaseMultiModalProcessor, MultiModalProcessingInfo

    record = MultiModalProcessingInfo(prompt_ids=[1], kwargs={}, hashes={}, prompt_updates={})

    class Passing(BaseMultiModalProcessor):
        def _cached_apply_hf_processor(self, inputs, timing_ctx):
            return record

    class Unpacking(Passing):
        def _cached_apply_hf_processor(self, inputs, timing_ctx):
            prompt_ids, info, _ = Passing._cached_apply_hf_processor(self, inputs, timing_ctx)
            return prompt_ids, info, True

    assert Passing._cached_apply_hf_processor(None, None, None) is record
    with raises(TypeError, "is_update_applied) until release 0.28.0"):
        Unpacking._cached_apply_hf_processor(None, None, None)
    with raises(TypeError, "prompt_ids became required after release 0.30.0"):
        MultiModalProcessingInfo(kwargs={}, hashes={}, prompt_updates={})


@ours("official")
def the_spec_of_full_attention_is_refused():
    with raises(ImportError, "was last in vLLM 0.34.0", "sliding-window layers now have too"):
        from vllm.v1.kv_cache_interface import FullAttentionSpec  # noqa: F401


@legacy("official", native=["new"])
def a_hybrid_reads_the_mode_of_its_cache():
    file = run(
        """
        from vllm.config import CacheConfig

        mode = CacheConfig(enable_prefix_caching=False).mamba_cache_mode
        """,
        "0.30.0",
    )
    assert file.mode == "none"
