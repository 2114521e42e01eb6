"""What the model files of 0.11 and later build: experts, the layers of vLLM's other models, and their configs."""

import types

from . import current, legacy, ours, raises
from .general import run
from .keywords import NEWEST
from .layers import _angle
from .models import configure
from .transformers5 import on_5, written_for

SIZES = {"num_experts": 4, "top_k": 2, "hidden_size": 64, "intermediate_size": 32}


def _experts(**options):
    from vllm.model_executor.layers.fused_moe import FusedMoE

    configure()
    return FusedMoE(**{**SIZES, "prefix": "model.layers.0.experts", **options})


@legacy("newest")
def the_scale_goes_to_the_output():
    written_for("0.30.0")
    from vllm.model_executor.layers.fused_moe import FusedMoEFactory

    configure()
    runner = FusedMoEFactory(**SIZES, prefix="layers.0", routed_scaling_factor=2.5, apply_routed_scale_to_output=True)
    assert (runner.routed_scaling_factor, runner.routed_scale_mode.name) == (2.5, "OUTPUT_FP16_GUARD")


@legacy("new")
def a_runner_says_whether_it_has_the_gate():
    written_for("0.26.0")
    import torch

    assert _experts(gate=torch.nn.Linear(64, 4)).is_internal_router is True


@legacy("new")
def the_mapping_has_the_names_of_the_layer():
    written_for("0.22.1")
    import torch
    from vllm.model_executor.layers.fused_moe import fused_moe_make_expert_params_mapping

    model = torch.nn.ModuleDict({"experts": _experts()})
    names = {row[0] + "weight" for row in fused_moe_make_expert_params_mapping(model, "w1", "w2", "w3", 4)}
    assert names == {"experts.w13_weight", "experts.w2_weight"} <= dict(model.named_parameters()).keys()


@ours("new")
def a_bias_brings_the_scale_with_it():
    written_for("0.13.0")
    import torch

    assert _experts(routed_scaling_factor=2.5, e_score_correction_bias=torch.zeros(4)).routed_scaling_factor == 2.5


@ours("new")
def it_did_not_before():
    written_for("0.10.2")
    import torch

    assert _experts(routed_scaling_factor=2.5, e_score_correction_bias=torch.zeros(4)).routed_scaling_factor == 1


@ours("new")
def a_layer_that_scales_its_output_keeps_the_scale():
    written_for("0.22.1")
    assert _experts(routed_scaling_factor=2.5, apply_routed_scale_to_output=True).runner.routed_scaling_factor == 2.5


@ours("new")
def experts_that_compute_nothing_are_refused():
    written_for("0.13.0")
    with raises(TypeError, "zero_expert_num", "0.13.0"):
        _experts(zero_expert_num=2, zero_expert_type="identity")


@legacy("official")
def helpers_of_deepseeks_files():
    from vllm.model_executor.layers.fused_moe.utils import is_model_fused_shared_expert_compatible as is_fused
    from vllm.model_executor.model_loader.mtp_validation import is_mtp_completeness_check_enabled

    block = types.SimpleNamespace
    fused, plain = (block(mlp=block(is_fused_shared_expert_enabled=each)) for each in (True, False))
    assert [is_fused(layers, block, "mlp") for layers in ([fused, None], [plain], [])] == [True, False, False]
    with raises(NotImplementedError):
        is_fused([fused, plain], block, "mlp")
    assert is_mtp_completeness_check_enabled()


@legacy("new")
def the_layers_of_any_model_take_their_old_arguments():
    config = configure().model_config.hf_config
    file = run(
        """
        from transformers import GraniteMoeConfig
        from vllm.model_executor.models.granitemoe import GraniteMoeDecoderLayer
        from vllm.model_executor.models.mixtral import MixtralAttention
        from vllm.model_executor.models.qwen2_moe import Qwen2MoeAttention

        def attentions(config):
            yield MixtralAttention(config, 64, 1, 1, max_position=16, rope_theta=300, prefix="layers.0")
            yield Qwen2MoeAttention(64, 1, 1, rope_theta=300, rope_scaling=None, prefix="layers.1")

        def layer():
            config = GraniteMoeConfig(hidden_size=128, intermediate_size=32, num_attention_heads=2)
            return GraniteMoeDecoderLayer(config=config, cache_config=None, quant_config=None, prefix="layers.2")
        """,
        "0.10.2",
    )
    assert [_angle(each.rotary_emb)[0] for each in file.attentions(config)] == [300, 300]
    assert file.layer().hidden_size == 128


@on_5
def fields_of_modernbert_and_lfm2():
    from transformers import Lfm2Config, ModernBertConfig

    config = ModernBertConfig(global_rope_theta=300.0, local_rope_theta=40.0)
    assert (config.global_rope_theta, config.local_rope_theta) == (300, 40)
    config = Lfm2Config(block_ff_dim=48, tie_embedding=False)
    assert (config.block_ff_dim, config.tie_embedding) == (48, False)


def _fused_names(**options):
    import torch
    from vllm.model_executor.models.utils import maybe_fuse_shared_experts

    weights = [("layers.3.mlp.shared_experts.up_proj.weight", torch.zeros(2, 2))]
    return [name for name, _ in maybe_fuse_shared_experts(weights, n_routed_experts=4, n_shared_experts=1, **options)]


@legacy("newest", native=["new"])
def shared_experts_are_fused_in_all_layers_or_none():
    written_for("0.30.0")
    assert _fused_names() == _fused_names(enabled=False) == ["layers.3.mlp.shared_experts.up_proj.weight"]
    assert _fused_names(enabled=True) == ["layers.3.mlp.experts.4.up_proj.weight"]


@ours("new")
def shared_experts_are_never_left_out():
    written_for("0.26.0")
    from vllm._aiter_ops import rocm_aiter_ops

    rocm_aiter_ops.is_fusion_moe_shared_experts_enabled = lambda: True
    with raises(TypeError, "0.28.0", "fuse_shared_experts"):
        _experts(n_shared_experts=1, shared_experts=None)


@legacy("0.19.1", "0.26.0")
def the_kind_of_routing_is_worked_out():
    written_for("0.13.0")
    assert _experts(routing_method_type=1).moe_config.experts_per_token == 2


@legacy("0.26.0")
def shared_experts_where_the_factory_has_the_old_name():
    written_for("0.13.0")
    from vllm.model_executor.layers.fused_moe import SharedFusedMoE

    configure()
    assert SharedFusedMoE(**SIZES, prefix="model.layers.0.experts").w13_weight.shape == (4, 64, 64)


def _error_of_a_short_call(release):
    code = """
    from vllm.model_executor.layers.fused_moe.oracle.nvfp4 import make_nvfp4_moe_kernel

    try:
        make_nvfp4_moe_kernel(moe_quant_config=None, moe_config=None, experts_cls=None)
    except TypeError as error:
        text = str(error)
    """
    return run(code, release).text


@legacy("new")
def a_parameter_that_became_required_is_named_with_its_release():
    assert "backend became required after release 0.24.0" in _error_of_a_short_call("0.22.1")


@current("new")
def current_code_gets_pythons_own_error():
    assert _error_of_a_short_call("current").endswith("'backend'")


def _read_by_a_model(release, config, expression):
    """As its constructor would, once the registry has met its class."""
    configure().model_config.hf_text_config = config
    code = f"""
    import torch
    from vllm import ModelRegistry

    class Model(torch.nn.Module):
        def __init__(self, vllm_config, prefix=""):
            super().__init__()
            config = vllm_config
            self.read = {expression}

        def embed_input_ids(self, input_ids): ...
        def forward(self, input_ids, positions): ...
        def compute_logits(self, hidden_states): ...

    ModelRegistry.register_model("Own", Model)
    """
    return run(code, release).Model(config).read


@legacy("new", "official")
def the_sizes_of_gemma_4s_heads():
    from transformers import Gemma4TextConfig

    config = Gemma4TextConfig(head_dim=32, global_head_dim=64)
    assert _read_by_a_model("0.22.1", config, "config.global_head_dim, config.head_dim") == (64, 32)


def _base_of_olmo_3(release):
    from transformers import Olmo3Config

    return _read_by_a_model(release, Olmo3Config(), "config.rope_parameters.get('rope_theta')")


@legacy("new", "official")
def olmo_3_has_one_rope():
    assert _base_of_olmo_3("0.22.1") == 500000


@current("new")
def a_later_file_finds_one_for_each_kind_of_layer():
    assert _base_of_olmo_3("0.26.0") is None


def _name_a_layer(release, *, is_first):
    """0.22.1's model file had this layer. vLLM's own has moved to where other files load it too."""
    theirs = "from vllm.model_executor.layers.mamba.linear import bailing_linear_attn"
    code = f"""
        from vllm.model_executor.custom_op import PluggableLayer
        {"" if is_first else theirs}
        @PluggableLayer.register("bailing_moe_linear_attention")
        class Own(PluggableLayer): ...
        {theirs}
        assert Own.name == bailing_linear_attn.BailingMoELinearAttention.name
    """
    return run(code, release)


@legacy(*NEWEST)
def a_layer_keeps_a_name_that_vllm_has_taken():
    _name_a_layer("0.22.1", is_first=False)


@legacy(*NEWEST)
def or_that_vllm_takes_later():
    _name_a_layer("0.22.1", is_first=True)


@current(*NEWEST)
def current_code_cannot_share_a_name():
    with raises(AssertionError, "Duplicate op name"):
        _name_a_layer("0.22.1,trainer=current", is_first=False)


@legacy("new")
def a_layer_that_now_takes_a_config_is_built_without():
    configure()
    code = """
        from vllm.model_executor.models.granitemoe import GraniteMoeAttention
        rope = {"rope_type": "default", "rope_theta": 300}
        layer = GraniteMoeAttention(64, 1, 1, max_position=16, rope_parameters=rope, prefix="layers.0")
    """
    layer = run(code, "0.26.0").layer
    assert (_angle(layer.rotary_emb)[0], layer.sinks, layer.attn.sliding_window) == (300, None, None)


@legacy("newest")  # The CPU build of 0.32.0 has no such experts.
def experts_with_no_gate():
    from vllm.model_executor.layers.fused_moe import FusedMoE

    configure()
    for index, options in enumerate(
        (
            {"activation": "relu2", "is_act_and_mul": False, "reduce_results": False},
            {"activation": "relu2_no_mul", "is_act_and_mul": False, "apply_routed_scale_to_output": True},
            {"activation": "relu2_no_mul", "ckpt_names": ("up_proj", "down_proj", "")},
        )
    ):
        layer = FusedMoE(**SIZES, **options, prefix=f"model.layers.{index}.experts")
        weights = {name.rpartition(".")[2]: each.shape for name, each in layer.named_parameters()}
        assert (layer.moe_config.activation.value, weights["w13_weight"]) == ("relu2_no_mul", (4, 32, 64))


@legacy(*NEWEST)
def a_helper_of_qwens_files():
    from vllm.model_executor.models.qwen3_next import _is_shared_expert_fse_compatible as may_fuse

    quark = (types.SimpleNamespace(quant_config={"exclude": [name]}) for name in ("lm_head", "mlp.shared_expert.up"))
    assert [may_fuse(each) for each in (None, *quark)] == [True, True, False]


@legacy("new")
def a_field_of_vllms_own_config_is_explained():
    from transformers import LagunaConfig

    with raises(AttributeError, "qkv_bias", "vLLM had a class of that name until release 0.30.0"):
        _read_by_a_model("0.26.0", LagunaConfig(), "config.qkv_bias")


@legacy(*NEWEST)
def an_interface_that_changed_is_refused_only_where_vllm_uses_it():
    code = """
        import torch
        from vllm.model_executor.models.interfaces import SupportsEncoderCudaGraph

        class Model(torch.nn.Module, SupportsEncoderCudaGraph):
            def get_encoder_cudagraph_num_items(self, mm_kwargs):
                return len(mm_kwargs)
    """
    model = run(code, "0.20.2").Model()
    with raises(TypeError, "get_encoder_cudagraph_num_items", "0.21.0"):
        model.get_encoder_cudagraph_item_specs({})


@legacy(*NEWEST, native=["old"])
def a_stand_ins_own_call_is_in_todays_order():
    code = """
        import torch
        from vllm.model_executor.models.utils import _merge_multimodal_embeddings, merge_multimodal_embeddings

        merged = merge_multimodal_embeddings(torch.tensor([1, 9]), torch.zeros(2, 2), [torch.ones(1, 2)], 9)
        by_mask = _merge_multimodal_embeddings(torch.zeros(2, 2), torch.tensor([False, True]), [torch.ones(1, 2)])
    """
    file = run(code, "0.10.2")
    assert file.merged.tolist() == file.by_mask.tolist() == [[0, 0], [1, 1]]
