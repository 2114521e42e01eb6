"""What legacy model files and adapter loaders call, piece by piece."""

import inspect
import math
import os
from types import SimpleNamespace

from . import NEWER, current, legacy, ours, raises
from .keywords import NEWEST, our_warnings
from .settings import on_cpu, tiny_config


def _configured():
    from vllm.config import VllmConfig, set_current_vllm_config

    on_cpu()
    return set_current_vllm_config(VllmConfig())


def _angle(rope):
    """The base and the amplitude that a layer really uses, from its table's second row."""
    cos, sin = rope.cos_sin_cache[1].double().chunk(2)
    return round(math.atan2(sin[1], cos[1]) ** (-rope.rotary_dim / 2)), round(math.hypot(cos[0], sin[0]), 3)


@legacy(*NEWER, native=["old"])
def get_rope_in_its_old_forms():
    from vllm.model_executor.layers.rotary_embedding import get_rope

    with _configured():
        rope = get_rope(64, 32, 16, 500, False)
        assert (rope.rotary_dim, rope.max_position_embeddings, rope.is_neox_style) == (32, 16, False)
        assert _angle(rope) == (500, 1)
        assert get_rope(64, rotary_dim=64, max_position=16, base=5, partial_rotary_factor=0.25).rotary_dim == 16
        assert [get_rope(98, width, 4, 5).rotary_dim for width in range(2, 99, 2)] == [*range(2, 99, 2)]
        yarn = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 4096}
        amplitude = 0.1 * math.log(4) + 1
        for extra, expected in (({"attention_factor": 9.0}, amplitude), ({"attn_factor": 2.0}, 2 * amplitude)):
            assert _angle(get_rope(64, 64, 16, 500, rope_scaling={**yarn, **extra})) == (500, round(expected, 3))


@legacy(*NEWER)
def get_rope_trusts_the_dict_over_a_default_base():
    from vllm.model_executor.layers.rotary_embedding import get_rope

    settings = {"rope_type": "default", "rope_theta": 500, "partial_rotary_factor": 0.5}
    with _configured():
        rope = get_rope(64, rotary_dim=64, max_position=16, base=10000, rope_scaling=settings)
        assert (rope.rotary_dim, _angle(rope)) == (32, (500, 1))
        assert get_rope(64, 64, 16, True, settings) is rope  # as in 0.12
        with raises(TypeError, "several kinds of layer"):
            get_rope(64, 64, 16, 10000, rope_scaling={"full_attention": settings})


@ours(*NEWEST)
def a_doubtful_base_outside_a_registered_model_warns():
    from vllm.config import get_current_vllm_config
    from vllm.model_executor.layers.rotary_embedding import get_rope

    with _configured(), our_warnings() as caught:
        config = get_current_vllm_config()
        config.model_config = SimpleNamespace(hf_text_config=SimpleNamespace(rope_parameters={"rope_theta": 500}))
        get_rope(64, 64, 16, 10000)
        config.model_config = None
    assert len(caught) == 1 and "say 500" in str(caught[0].message)


@current(*NEWER)
def get_rope_in_its_current_form():
    from vllm.model_executor.layers.rotary_embedding import get_rope

    with _configured():
        rope = get_rope(64, 16, False, {"rope_theta": 500})
    assert (rope.rotary_dim, rope.max_position_embeddings, _angle(rope)) == (64, 16, (500, 1))


@ours(*NEWEST)
def experts_are_what_they_were_in_the_callers_release():
    def served(package):
        exec("from vllm.model_executor.layers.fused_moe import FusedMoE", scope := {"__name__": package})
        return scope["FusedMoE"]

    os.environ["ALIASING_WRITTEN_FOR"] = "before=0.23.0,after=0.24.0"
    assert isinstance(served("before"), type) and isinstance(served("undated"), type)
    assert served("after").__name__ == "FusedMoEFactory"


def _registered(cls):
    from vllm import ModelRegistry

    ModelRegistry.register_model(cls.__name__, cls)
    return ModelRegistry.models[cls.__name__].inspect_model_cls()


@legacy(*NEWER, native=["old"])
def an_old_class_generates_and_reads_the_old_config():
    import torch
    from transformers import AutoConfig

    class Old(torch.nn.Module):
        def __init__(self, *, vllm_config, prefix=""):
            super().__init__()
            self.seen = getattr(vllm_config, "rope_theta", 10000), vllm_config.rope_scaling

        def get_input_embeddings(self, input_ids):
            return input_ids + 1

        def forward(self, input_ids, positions): ...

        def compute_logits(self, hidden_states, sampling_metadata): ...

    assert _registered(Old).is_text_generation_model
    config = AutoConfig.from_pretrained(tiny_config())
    before = config.to_dict(), config.rope_scaling, hasattr(config, "rope_theta")
    model = Old(vllm_config=config)
    assert model.seen == (500, None) and getattr(model, "embed_input_ids", model.get_input_embeddings)(1) == 2
    assert (config.to_dict(), config.rope_scaling, hasattr(config, "rope_theta")) == before


@legacy(*NEWER)
def an_old_override_of_a_renamed_method_is_still_called():
    import torch
    from vllm.model_executor.models.llama import LlamaForCausalLM

    class Doubled(LlamaForCausalLM):
        def __init__(self, *, vllm_config, prefix=""):
            torch.nn.Module.__init__(self)
            self.model = SimpleNamespace(embed_input_ids=lambda input_ids: input_ids + 1)

        def get_input_embeddings(self, input_ids):
            return 2 * super().get_input_embeddings(input_ids)

    _registered(Doubled)
    assert Doubled(vllm_config=None).embed_input_ids(1) == 4


@legacy(*NEWEST, native=["old", "mid"])
def the_loader_skips_by_mapped_name():
    import torch
    from vllm.model_executor.models.utils import AutoWeightsLoader, WeightsMapper

    model = torch.nn.ModuleDict({name: torch.nn.Linear(1, 1, bias=False) for name in ("kept", "head")})
    names = ("old.kept.weight", "old.head.weight", "old.kept.unused.weight")
    loader = AutoWeightsLoader(model, skip_prefixes=["head."], skip_substrs=["unused"])
    weights = [(name, torch.full((1, 1), 7.0)) for name in names]
    assert loader.load_weights(weights, mapper=WeightsMapper(orig_to_new_prefix={"old.": ""})) == {"kept.weight"}
    assert model["kept"].weight == 7 != model["head"].weight


@legacy(*NEWEST, native=["old", "mid"])
def cache_scales_and_expert_names():
    from vllm.model_executor.layers.fused_moe import FusedMoE
    from vllm.model_executor.layers.quantization.fp8 import Fp8Config

    config = Fp8Config(is_checkpoint_fp8_serialized=True)
    assert config.get_cache_scale("layers.0.self_attn.k_proj.output_scale") == "layers.0.self_attn.attn.k_scale"
    assert config.get_cache_scale("layers.0.self_attn.k_proj.weight") is None
    mapping = FusedMoE.make_expert_params_mapping(
        ckpt_gate_proj_name="w1", ckpt_down_proj_name="w2", ckpt_up_proj_name="w3", num_experts=2
    )
    assert [row[1:] for row in mapping] == [(f"experts.{n}.{w}.", n, w) for n in (0, 1) for w in ("w1", "w2", "w3")]


@legacy(*NEWER, native=["old"])
def lora_tensors_keep_one_adapter_for_each_projection():
    import torch
    from vllm.config import LoRAConfig
    from vllm.lora.models import LoRAModel
    from vllm.lora.peft_helper import PEFTHelper
    from vllm.model_executor.models.llama import LlamaForCausalLM

    modules = [f"model.layers.0.self_attn.{each}_proj" for each in "qkv"]
    tensors = {f"base_model.model.{name}.lora_{half}.weight": torch.ones(8, 8) for name in modules for half in "AB"}
    lora = LoRAModel.from_lora_tensors(
        lora_model_id=1,
        tensors=tensors,
        peft_helper=PEFTHelper.from_dict({"r": 8, "lora_alpha": 8, "target_modules": ["q_proj"]}),
        device="meta",  # On "cpu", the official build pins the memory, which takes a GPU.
        embeddings=None,
        target_embedding_padding=512 + LoRAConfig().lora_extra_vocab_size,
        embedding_modules={},
        embedding_padding_modules=[],
        weights_mapper=getattr(LlamaForCausalLM, "hf_to_vllm_mapper", None),
    )
    assert sorted(lora.loras) == sorted(modules) and lora.extra_vocab_size == 0


@legacy(*NEWER, native=["old"])
def guided_fields_of_a_request():
    from vllm.entrypoints.openai.protocol import ChatCompletionRequest, CompletionRequest

    for request in (
        ChatCompletionRequest(messages=[{"role": "user", "content": "?"}], guided_choice=["a", "b"]),
        CompletionRequest(prompt="?", guided_choice=["a", "b"]),
    ):
        given = {"max_tokens": 4, "logits_processor_pattern": None, "default_sampling_params": {}}
        taken = inspect.signature(request.to_sampling_params).parameters
        params = request.to_sampling_params(**{name: value for name, value in given.items() if name in taken})
        rule = params.structured_outputs if "structured_outputs" in params.__struct_fields__ else params.guided_decoding
        assert rule.choice == ["a", "b"]


@legacy(*NEWER, native=["old"])
def the_v0_callback_can_be_replaced():
    from vllm.engine import async_llm_engine

    async_llm_engine.saved = async_llm_engine._log_task_completion  # as ms-swift does
    async_llm_engine._log_task_completion = print
    assert callable(async_llm_engine.saved) and async_llm_engine._log_task_completion is print
