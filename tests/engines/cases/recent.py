"""What changed behind the same names from 0.14 on. test_recent.py has what needs a running engine."""

import json
import math
import types
from pathlib import Path
from unittest import mock

from . import current, legacy, ours, raises
from .settings import on_cpu, tiny_config
from .transformers5 import written_for

LATER = ("new", "official")
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 64}


def model_config(config=None, **options):
    from vllm.config import ModelConfig

    on_cpu()
    path = Path(tiny_config(), "config.json")
    path.write_text(json.dumps({**json.loads(path.read_text()), **(config or {})}))
    return ModelConfig(str(path.parent), skip_tokenizer_init=True, **options)


def _adapted_modules():
    import torch
    from vllm.lora.lora_model import LoRAModel
    from vllm.lora.peft_helper import PEFTHelper
    from vllm.model_executor.models.llama import LlamaForCausalLM

    name = "base_model.model.model.layers.0.self_attn.{}_proj.lora_{}.weight"
    tensors = {name.format(part, side): torch.ones(8, 8) for part in "qv" for side in "AB"}
    helper = PEFTHelper.from_dict({"r": 8, "lora_alpha": 8, "target_modules": ["q_proj", "v_proj"]})
    mapper = getattr(LlamaForCausalLM, "hf_to_vllm_mapper", None)
    adapter = LoRAModel.from_lora_tensors(1, tensors, helper, device="cpu", weights_mapper=mapper)
    return sorted(name.rpartition(".")[2] for name in adapter.loras)


@legacy("new", native=["mid"])
def an_adapter_keeps_q_and_v_apart():
    written_for("0.13.0")
    assert _adapted_modules() == ["q_proj", "v_proj"]


@current("new")
def a_current_mapper_stacks():
    written_for("0.32.0")
    assert _adapted_modules() == ["qkv_proj"]


@legacy(*LATER)
def the_unstacked_mapper():
    written_for("0.26.0")
    from vllm.model_executor.models.utils import WeightsMapper

    mapper = WeightsMapper(orig_to_new_stacked={".q_proj": (".qkv_proj", "q")}, orig_to_new_prefix={"a.": "b."})
    assert mapper.get_unstacked_mapper().apply_list(["a.0.q_proj"]) == ["b.0.q_proj"]


def _connector(**methods):
    from vllm.distributed.kv_transfer.kv_connector.v1.base import KVConnectorBase_V1

    cls = type(KVConnectorBase_V1)("Offload", (KVConnectorBase_V1,), {"__module__": __name__, **methods})
    cls.__abstractmethods__ = frozenset()
    connector = object.__new__(cls)
    connector._vllm_config = mock.Mock(**{"model_config.use_mla": False})
    return connector


def _blocks(self, kv_caches):
    return kv_caches["a"].shape[1]


@legacy(*LATER)
def a_connector_that_reads_the_cache_is_refused():
    written_for("0.13.0")
    import torch

    cache = torch.zeros(16, 1, 8, 128)
    context = types.SimpleNamespace(no_compile_layers={"a": types.SimpleNamespace(kv_cache=cache)})
    connector = _connector(
        register_kv_caches=_blocks,
        save_kv_layer=lambda self, layer_name, kv_layer, attn_metadata: torch.cat([kv_layer]),
        start_load_kv=lambda self, forward_context: forward_context.no_compile_layers["a"].kv_cache[0],
    )
    for use in (
        lambda: connector.register_kv_caches({"a": cache}),
        lambda: connector.save_kv_layer("a", cache, None),
        lambda: connector.start_load_kv(context),
    ):
        with raises(RuntimeError, "Offload was written for vLLM 0.13.0", "(16, 1, 8, 128)"):
            use()


@ours("new")
def a_connector_may_hand_the_cache_on_to_vllm():
    written_for("0.13.0")
    import torch
    from vllm.v1.kv_cache_interface import group_kernel_blocks

    cache = torch.zeros(16, 1, 8, 128)
    connector = _connector(register_kv_caches=lambda self, kv_caches: group_kernel_blocks(kv_caches["a"], 8))
    assert connector.register_kv_caches({"a": cache}).data_ptr() == cache.data_ptr()


@current("mid", *LATER)
def a_connector_reads_the_layout_that_it_knows():
    import torch

    written_for("0.13.0")
    assert _connector(register_kv_caches=_blocks).register_kv_caches({"a": torch.zeros(2, 16, 8, 1, 64)}) == 16
    written_for("0.26.0")
    assert _connector(register_kv_caches=_blocks).register_kv_caches({"a": torch.zeros(16, 1, 8, 128)}) == 1


def _reasoning_in_the_template(key):
    try:
        from vllm.renderers.chat_utils import parse_chat_messages
    except ImportError:
        from vllm.entrypoints.chat_utils import parse_chat_messages

    message = {"role": "assistant", key: "plan", "content": "green"}
    conversation, *_ = parse_chat_messages([message], model_config(), content_format="string")
    return conversation[0].get("reasoning_content")


@legacy("new", native=["mid"])
def reasoning_content_reaches_the_template():
    written_for("0.13.0")
    assert _reasoning_in_the_template("reasoning_content") == "plan"


@legacy("mid", "new")
def no_reasoning_reached_it_before():
    written_for("0.10.2")
    assert _reasoning_in_the_template("reasoning") is None


@current("new")
def current_reasoning():
    written_for("0.26.0")
    assert [_reasoning_in_the_template(key) for key in ("reasoning", "reasoning_content")] == ["plan", None]


def _thinking(**more):
    from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
    from vllm.renderers.base import BaseRenderer

    request = ChatCompletionRequest(messages=[], reasoning_effort="low", **more)
    if hasattr(BaseRenderer, "resolve_chat_params"):
        params = BaseRenderer.resolve_chat_params(mock.Mock(chat_template_config=None), request.build_chat_params())
    else:
        params = request.build_chat_params(None, "auto")
    assert params.chat_template_kwargs["reasoning_effort"] == "low"
    return params.chat_template_kwargs.get("enable_thinking")


@legacy(*LATER)
def an_effort_leaves_thinking_alone():
    written_for("0.19.1")
    assert (_thinking(), _thinking(chat_template_kwargs={"enable_thinking": True})) == (None, True)


def _most_tokens():
    from vllm.entrypoints.serve.utils.api_utils import get_max_tokens

    return [get_max_tokens(100, asked, 10, {"max_tokens": 20}) for asked in (5, 50, None)]


@legacy(*LATER)
def the_generation_config_is_a_cap():
    written_for("0.16.0")
    assert _most_tokens() == [5, 20, 20]


@current(*LATER)
def later_servers_keep_their_behaviour():
    written_for("0.26.0")
    assert (_thinking(), _most_tokens()) == (True, [5, 50, 20])


def _length_under_yarn():
    return model_config({"max_position_embeddings": 64, "rope_scaling": YARN, "rope_parameters": YARN}).max_model_len


@legacy(*LATER, native=["mid"])
def yarn_stretches_the_length():
    written_for("0.13.0")
    assert _length_under_yarn() == 256


def _scale_of_yarn(**more):
    from vllm.config import VllmConfig, set_current_vllm_config
    from vllm.model_executor.layers.rotary_embedding import get_rope

    with set_current_vllm_config(VllmConfig()):
        return get_rope(64, max_position=256, rope_parameters={**YARN, **more}).mscale


@legacy("new", native=["mid"])
def yarn_reads_its_old_factor():
    written_for("0.26.0")
    assert math.isclose(_scale_of_yarn(attn_factor=0.8), 0.8 * (1 + 0.1 * math.log(4)))
    assert _scale_of_yarn(apply_yarn_scaling=False) == 1


@current("new")
def current_yarn():
    written_for("0.30.0")
    assert _length_under_yarn() == 64 and _scale_of_yarn(attn_factor=0.8) == _scale_of_yarn()


GPTQ = {"quantization_config": {"quant_method": "gptq", "bits": 4, "group_size": 32, "desc_act": False, "sym": True}}


def _names_of_gptq(**options):
    from vllm.model_executor.layers.quantization import get_quantization_config

    config = model_config(GPTQ, dtype="float16", **options)
    return config.quantization, get_quantization_config("gptq").get_name(), vars(config)["quantization"]


@legacy("new")
def a_method_has_its_old_name():
    written_for("0.13.0")
    assert _names_of_gptq() == ("gptq", "gptq", "auto_gptq")
    assert _names_of_gptq(quantization="gptq_marlin")[0] == "gptq_marlin"


@current("new")
def a_method_has_its_current_name():
    written_for("0.26.0")
    assert _names_of_gptq() == ("auto_gptq",) * 3


@legacy("new")
def a_lost_method_is_translated_or_explained():
    assert vars(model_config(GPTQ, dtype="float16", quantization="cpu_gptq"))["quantization"] == "auto_gptq"
    with raises(ValueError, "hqq was last in vLLM 0.14.1"):
        model_config({"quantization_config": {"quant_method": "hqq"}})
    with raises(ValueError, "0.27.1", "vllm-bnb-plugin"):
        model_config(quantization="bitsandbytes")


@legacy(*LATER)
def a_builder_makes_its_own_dummy_inputs():
    written_for("0.13.0")
    import numpy
    from vllm.multimodal.processing import BaseMultiModalProcessor
    from vllm.multimodal.profiling import BaseDummyInputsBuilder, ProcessorInputs

    class Builder(BaseDummyInputsBuilder):
        get_dummy_text = get_dummy_mm_data = None

        def get_dummy_processor_inputs(self, seq_len, mm_counts):
            return ProcessorInputs(prompt="<audio>", mm_data={"audio": [numpy.zeros(seq_len)] * mm_counts["audio"]})

    assert Builder(None).get_dummy_processor_inputs(160, {"audio": 2}).mm_data_items["audio"].get_count() == 2
    info = mock.Mock(**{"ctx.tokenizer.encode": lambda text: [len(text)]})
    info.parse_mm_data = lambda data, validate: len(data["audio"][0])
    processor = types.SimpleNamespace(dummy_inputs=Builder(info), info=info)
    made = BaseMultiModalProcessor.get_dummy_inputs(processor, 160, {"audio": 1}, {})
    assert (made.prompt, made.mm_data_items) == ([7], 160)


@legacy("new")
def a_builder_extends_the_dummy_inputs():
    written_for("0.26.0")
    from vllm.multimodal.processing import BaseDummyInputsBuilder

    class Builder(BaseDummyInputsBuilder):
        get_dummy_text = get_dummy_mm_data = lambda self, *arguments: ""

        def get_dummy_processor_inputs(self, seq_len, mm_counts, mm_options):
            return super().get_dummy_processor_inputs(seq_len, mm_counts, mm_options)

    info = mock.Mock(**{"ctx.tokenizer": None, "parse_mm_data.return_value": "parsed"})
    assert Builder(info).get_dummy_processor_inputs(8, {}, {}).mm_data_items == "parsed"


@legacy("new")
def the_status_of_an_offloaded_block():
    written_for("0.26.0")
    from vllm.v1.kv_offload.cpu.policies.base import BlockStatus

    status = BlockStatus(3)
    assert (status.block_id, status.is_ready) == (3, False)


@legacy("official", native=["new"])
def no_cached_request_is_resumed():
    written_for("0.26.0")
    from vllm.v1.core.sched.output import CachedRequestData

    assert CachedRequestData.make_empty().resumed_req_ids == set()
