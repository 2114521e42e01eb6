"""The general rules. Each snippet is the code of a package, since the rules go by what a package mentions."""

import contextlib
import os
import sys
import warnings
from textwrap import dedent
from types import ModuleType

from . import NEWER, current, legacy, ours, raises
from .harm import compiled
from .keywords import NEWEST
from .settings import on_cpu


def run(code, release=None, package="trainer"):
    if release:
        os.environ["ALIASING_WRITTEN_FOR"] = release
    module = sys.modules.setdefault(package, ModuleType(package))
    vars(module).update(raises=raises, compiled=compiled)
    exec(dedent(code), vars(module))
    return module


@contextlib.contextmanager
def warns(*parts):
    """With no parts, that aliasing does not warn."""
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        yield
    said = [str(each.message) for each in seen if each.category.__name__ == "LegacyWarning"]
    assert any(all(part in each for part in parts) for each in said) if parts else not said, said


# Keywords and members, with no setting.


@legacy(*NEWER, native=["old"])
def a_lost_keyword_with_its_old_default_is_dropped():
    with warns():
        run("""
            from vllm.v1.metrics.stats import SchedulerStats
            assert SchedulerStats(num_running_reqs=2, num_corrupted_reqs=0).num_running_reqs == 2
        """)


@legacy(*NEWEST)
def a_lost_keyword_is_swallowed_by_nothing():
    run("""
        import json, msgspec
        from vllm import RequestOutput, SamplingParams
        from vllm.config import SchedulerConfig
        from vllm.entrypoints.openai.completion.protocol import CompletionRequest

        with raises(TypeError, "multi_modal_placeholders", "0.16.0"):
            RequestOutput("a", "", [], None, [], True, multi_modal_placeholders={"image": []})
        with raises(TypeError, "delay_factor", "0.10.2"):
            SchedulerConfig(max_model_len=8, is_encoder_decoder=False, delay_factor=0.5)
        body = {"prompt": "a", "logits_processors": ["a.b"]}
        for build in (lambda: CompletionRequest(**body), lambda: CompletionRequest.model_validate(body),
                      lambda: CompletionRequest.model_validate_json(json.dumps(body))):
            with raises(ValueError, "logits_processors", "was last in"):
                build()
        assert CompletionRequest.model_validate({"prompt": "a", "mine": 1}).model_extra == {"mine": 1}
        assert msgspec.json.decode(b'[{"best_of": 3}]', type=list[SamplingParams])[0].best_of == 3
        params = msgspec.convert({"guided_decoding": {"regex": "a+"}, "junk": 1}, SamplingParams)
        assert params.structured_outputs.regex == "a+"
    """)


@legacy(*NEWEST)
def a_lost_field_is_never_just_stored():
    on_cpu()
    run("""
        import dataclasses
        from vllm.config import SchedulerConfig, VllmConfig, StructuredOutputsConfig
        from vllm.entrypoints.openai.completion.protocol import CompletionRequest

        config = VllmConfig()
        with raises(TypeError, "SchedulerConfig.delay_factor", "0.10.2"):
            config.scheduler_config.delay_factor = 0.5
        config.scheduler_config.delay_factor = 0.0
        assert "delay_factor" not in vars(config.scheduler_config)
        request = CompletionRequest(prompt="a")
        request.best_of = 3
        assert request.to_sampling_params(8, {}).best_of == 3
        config.decoding_config = StructuredOutputsConfig(backend="guidance")
        config.compilation_config.pass_config.enable_attn_fusion = True
        assert config.structured_outputs_config.backend == "guidance"
        assert config.compilation_config.pass_config.fuse_attn_quant
    """)
    for value in (False, True):
        run(f"config.scheduler_config.chunked_prefill_enabled = {value}")
        run(f"assert config.scheduler_config.enable_chunked_prefill is {value}")


@current(*NEWEST)
def a_subclass_may_have_a_lost_name_for_its_own_use():
    with warns():
        run("""
            import copy, dataclasses, pickle
            from vllm.entrypoints.openai.completion.protocol import CompletionRequest
            from vllm.v1.engine.llm_engine import LLMEngine
            from vllm.v1.metrics.stats import SchedulerStats

            @dataclasses.dataclass
            class Stats(SchedulerStats):
                num_corrupted_reqs: int = dataclasses.field(default_factory=int)
            class Request(CompletionRequest):
                best_of: int
            class Mixin:
                validate_outputs = "mine"
            class Engine(LLMEngine, Mixin):
                def __del__(self): ...

            assert pickle.loads(pickle.dumps(Stats(num_corrupted_reqs=3))).num_corrupted_reqs == 3
            request = Request(prompt="a", best_of=3)
            request.best_of += 1
            assert copy.deepcopy(request).model_dump()["best_of"] == 4 and Request.model_fields["best_of"].is_required()
            assert Engine.__new__(Engine).validate_outputs == "mine"
        """)


@legacy(*NEWEST)
def a_lost_member_says_what_became_of_it():
    run("""
        from vllm import AsyncLLMEngine
        from vllm.model_executor.layers.linear import LinearBase
        from vllm.model_executor.models.llama import LlamaForCausalLM
        from vllm.platforms import PlatformEnum, current_platform
        from vllm.v1.request import Request

        for read, parts in (
            (lambda: object.__new__(AsyncLLMEngine).engine, ("AsyncLLM.engine", "0.10.2")),
            (lambda: Request.get_num_encoder_tokens, ("get_num_encoder_embeds",)),
            (lambda: object.__new__(LlamaForCausalLM).sampler, ("sampler", "0.8.4")),
            (lambda: PlatformEnum.NEURON, ("NEURON", "0.10.1.1")),
            (lambda: current_platform.supports_v1, ("supports_v1", "0.10.2")),
        ):
            with raises(AttributeError, "was last in release", *parts):
                read()
    """)


@current(*NEWEST)
def probes_for_lost_members_answer_as_before_and_compile():
    run("""
        import torch
        from vllm.forward_context import ForwardContext
        from vllm.model_executor.models.llama import LlamaForCausalLM

        context, model = object.__new__(ForwardContext), object.__new__(LlamaForCausalLM)
        torch.nn.Module.__init__(model)
        model.scale = torch.nn.Parameter(torch.ones(1))
        for probe in (
            lambda: getattr(context, "virtual_engine", 1),
            lambda: 1 + hasattr(context, "virtual_engine"),
            lambda: model.scale + hasattr(model, "sampler"),
            lambda: model.scale * getattr(model, "unpadded_vocab_size", 1),
        ):
            assert probe() == compiled(lambda x: x + probe(), torch.zeros(1)).item() == 1
    """)


# Overrides.


@legacy(*NEWER, native=["old"])
def a_renamed_method_is_bridged_both_ways():
    run("""
        from unittest import mock
        import cloudpickle
        from vllm.reasoning.deepseek_r1_reasoning_parser import DeepSeekR1ReasoningParser as Base

        class Old(Base):
            def extract_reasoning_content(self, model_output, request):
                return "old", super().extract_reasoning_content(model_output, request)
        class Both(Old):
            def extract_reasoning_content(self, model_output, request): return "both"
            extract_reasoning = lambda self, model_output, request: "both"

        tokenizer = mock.Mock(get_vocab=lambda: {"<think>": 1, "</think>": 2})
        name = "extract_reasoning" if hasattr(Base, "extract_reasoning") else "extract_reasoning_content"
        assert Base(tokenizer).extract_reasoning_content("a</think>b", None) == ("a", "b")
        assert getattr(Old(tokenizer), name)("a</think>b", None) == ("old", ("a", "b"))
        assert getattr(Both(tokenizer), name)("", None) == "both"
        Old.__module__ = "__main__"
        assert getattr(cloudpickle.loads(cloudpickle.dumps(Old))(tokenizer), name)("a</think>b", None)[0] == "old"
    """)


@legacy(*NEWEST)
def an_override_with_another_contract_is_refused_once_it_is_used():
    with warns():
        run("""
            from vllm.compilation.passes.inductor_pass import InductorPass
            class Old(InductorPass):
                def is_applicable_for_shape(self, shape): return False
                def __call__(self, graph): ...
            class Both(Old):
                def is_applicable_for_range(self, compile_range): return False
            with raises(TypeError, "Old.is_applicable_for_shape", "0.11.0", "is_applicable_for_range"):
                Old()
            assert Both().is_applicable_for_range(None) is False
        """)


@legacy(*NEWEST)
def an_override_of_what_has_no_successor_gets_a_warning():
    with warns("Own.supports_v1", "never calls it"):
        run("""
            from vllm.platforms import Platform
            class Own(Platform):
                @classmethod
                def supports_v1(cls, model_config): return False
        """)
    with warns():
        run("""
            class Calling(Platform):
                def supports_v1(self): return True
                def check(self): return self.supports_v1()
        """)


@legacy(*NEWEST)
def an_override_is_called_without_the_parameters_that_it_lacks():
    run("""
        from vllm.v1.core.sched.scheduler import Scheduler
        class Own(Scheduler):
            def reset_prefix_cache(self): return "own"
        own = object.__new__(Own)
        assert own.reset_prefix_cache() == own.reset_prefix_cache(False, reset_connector=False) == "own"
        with raises(TypeError, "does not take reset_running_requests", "after release"):
            own.reset_prefix_cache(True, False)
    """)


# Exceptions.


@legacy(*NEWEST, native=["old", "mid"])
def except_value_error_catches_what_it_did():
    run("""
        import concurrent.futures, pickle
        from vllm import SamplingParams
        with raises(ValueError, "temperature"):
            SamplingParams(temperature=-1)
        error = concurrent.futures.ThreadPoolExecutor().submit(SamplingParams, top_p=2).exception()
        assert isinstance(error, ValueError) and str(pickle.loads(pickle.dumps(error))) == str(error)
    """)


@current(*NEWEST)
def vllms_own_handlers_are_unmoved():
    import tempfile

    with tempfile.NamedTemporaryFile("w", suffix=".py") as file:
        file.write(
            "def handle(call):\n try:\n  call()\n except ValueError:\n  return 400\n except Exception:\n  return 500\n"
        )
        file.flush()
        inside = {"__name__": "vllm.handling"}
        with open(file.name) as source:
            exec(compile(source.read(), file.name, "exec"), inside)
        module = run("""
            from vllm import SamplingParams
            from vllm.entrypoints.openai.completion.protocol import CompletionRequest
            from vllm.exceptions import VLLMValidationError
            build = lambda: SamplingParams(temperature=-1)
            try:
                CompletionRequest(prompt="a", stream_options={"include_usage": True})
            except (VLLMValidationError, ValueError) as error:
                assert isinstance(error, VLLMValidationError), repr(error)
        """)
        run("""
            def expect():
                with raises(VLLMValidationError):
                    CompletionRequest(prompt="a", stream_options={"include_usage": True})
            try:
                expect()
            except ValueError as error:
                raise AssertionError from error
        """)
        assert inside["handle"](module.build) == 500


# The release that code was written for.

_POSITIONS = """
    from vllm import SamplingParams
    from vllm.model_executor.models.utils import WeightsMapper
    from vllm.v1.metrics.stats import SchedulerStats
    stats, params = SchedulerStats(1, 2, 3, 4, 0.5), SamplingParams.from_optional(1, None, 0.5, 0.25)
    result = stats.step_counter, stats.kv_cache_usage, params.presence_penalty, SamplingParams(1, 1).presence_penalty
"""


@legacy(*NEWEST, native=["old"])
def positions_defaults_and_results_are_those_of_the_release():
    with warns():
        assert run(_POSITIONS, "0.10.2").result == (3, 0.5, 0.5, 0)
        run("""
            import base64
            from PIL import Image
            from vllm.lora.utils import parse_fine_tuned_lora_name
            from vllm.multimodal.utils import encode_image_base64
            assert base64.b64decode(encode_image_base64(Image.new("RGB", (4, 4))))[:2] == b"\\xff\\xd8"
            assert parse_fine_tuned_lora_name("base_model.model.q.lora_A.weight") == ("q", True, False)
        """)


@ours(*NEWEST)
def each_package_has_its_own_release_and_the_report_shows_it():
    import aliasing

    old = run(_POSITIONS, "old=0.10.2,new=current", "old").result
    with warns():
        assert run(_POSITIONS, package="new").result == run(_POSITIONS, package="other").result != old
    found = {each.package: each for each in aliasing.report().packages}
    assert [found[name].release for name in ("old", "new", "other")] == ["0.10.2", "current", ""]
    assert (
        "SamplingParams(positional arguments)" in found["old"].restored
        and "ALIASING_WRITTEN_FOR" in found["old"].source
    )


@ours(*NEWEST)
def a_package_that_imports_an_old_name_is_that_old():
    with warns():
        assert run(_POSITIONS, package="other").result != (3, 0.5, 0.5, 0)
        assert run(f"    import vllm.worker.worker_base\n{_POSITIONS}").result == (3, 0.5, 0.5, 0)


@current(*NEWEST)
def what_vllm_and_pickle_call_is_left_alone():
    module = run(
        """
        import copy, dataclasses, pickle
        from vllm.v1.metrics.stats import SchedulerStats
        class Passing(SchedulerStats):
            def __init__(self, *args, **kwargs):
                super().__init__(*args, **kwargs)
        stats = SchedulerStats(step_counter=3, kv_cache_usage=0.5)
        assert pickle.loads(pickle.dumps(stats)) == copy.deepcopy(stats) == dataclasses.replace(stats)
        """,
        "0.10.2",
    )
    third = list(module.SchedulerStats.__dataclass_fields__)[2]
    for cls in (module.SchedulerStats, module.Passing):
        assert (
            getattr(eval("cls(1, 2, 3)", {"__name__": "vllm.calling", "cls": cls}), third) == 3
            and third != "step_counter"
        )


@legacy(*NEWER, native=["old"])
def an_old_order_is_restored_in_a_compiled_function():
    run(
        """
        import torch
        from vllm.model_executor.layers.fused_moe.fused_moe import get_config_dtype_str
        assert compiled(lambda x: x + (get_config_dtype_str(x.dtype, True) == "int4_w4a16"), torch.zeros(1)) == 1
        assert compiled(lambda x: x + (get_config_dtype_str(dtype=x.dtype) == "float32"), torch.zeros(1)) == 1
        """,
        "0.10.2",
    )


@legacy(*NEWEST, native=["old"])
def a_command_line_means_what_it_did():
    on_cpu()
    run(
        """
        from vllm import AsyncEngineArgs
        from vllm.utils import FlexibleArgumentParser
        parsed = AsyncEngineArgs.add_cli_args(FlexibleArgumentParser()).parse_args(["-O1", "--swap-space", "8"])
        assert (parsed.swap_space, parsed.max_seq_len_to_capture, parsed.model) == (8, 8192, "Qwen/Qwen3-0.6B")
        assert AsyncEngineArgs.from_cli_args(parsed).compilation_config.level == 1 and AsyncEngineArgs().seed is None
        """,
        "0.10.2",
    )


@legacy(*NEWEST)
def the_models_own_sampling_defaults_are_not_used_before_0_8():
    on_cpu()
    run(
        """
        from unittest import mock
        from vllm import LLM, EngineArgs
        from vllm.engine.arg_utils import FlexibleArgumentParser
        assert EngineArgs().generation_config == "vllm"
        assert EngineArgs(generation_config="auto").generation_config == "auto"
        assert EngineArgs.add_cli_args(FlexibleArgumentParser()).parse_args([]).generation_config == "vllm"
        stopping = mock.patch("vllm.v1.engine.llm_engine.LLMEngine.from_engine_args", side_effect=KeyError)
        with stopping as start, raises(KeyError):
            LLM("model")
        given = start.call_args.kwargs["engine_args"]
        assert given.generation_config == "vllm" and given.gpu_memory_utilization != 0.9
        """,
        "0.7.3",
    )


@legacy(*NEWEST, native=["old"])
def libraries_that_sift_keywords_find_the_old_names():
    on_cpu()
    run(
        """
        import dataclasses, inspect
        from vllm import EngineArgs, SamplingParams
        assert "guided_decoding" in SamplingParams.__annotations__
        assert "guided_decoding" in inspect.signature(SamplingParams).parameters
        assert "guided_decoding" in inspect.signature(SamplingParams.from_optional).parameters
        assert "swap_space" in EngineArgs.__dataclass_fields__
        assert "swap_space" in inspect.signature(EngineArgs).parameters
        assert "swap_space" in [field.name for field in dataclasses.fields(EngineArgs)]
        assert dataclasses.replace(EngineArgs(), seed=3).seed == 3 and SamplingParams().guided_decoding is None
        """,
        "0.10.2",
    )


@current(*NEWEST)
def vllm_sees_only_its_own_fields():
    on_cpu()
    module = run("import dataclasses\nfrom vllm import EngineArgs\nfound = dataclasses.asdict(EngineArgs())", "0.10.2")
    inside = eval("dataclasses.fields(EngineArgs)", {**vars(module), "__name__": "vllm.looking"})
    assert "swap_space" not in [*module.found, *(field.name for field in inside)]


@legacy("old", native=["mid"])
def later_names_are_served_by_their_predecessors():
    run(
        """
        from vllm.sampling_params import StructuredOutputsParams
        from vllm.utils.argparse_utils import FlexibleArgumentParser
        from vllm.lora.lora_model import LoRAModel
        from vllm import EngineArgs
        assert FlexibleArgumentParser().parse_args([]) and StructuredOutputsParams(regex="a").regex == "a"
        assert EngineArgs(kv_offloading_size=None).model
        """,
        "trainer=0.13.0",
    )


@ours("old")
def later_names_are_missing_for_other_code_and_say_when_they_came():
    run("from vllm.utils.argparse_utils import FlexibleArgumentParser", "trainer=0.13.0")
    run(
        """
        from vllm import EngineArgs
        with raises(ImportError, "came in vLLM 0.11.0"):
            from vllm.distributed.kv_transfer.kv_connector.v1.metrics import KVConnectorStats
        with raises(TypeError, "kv_offloading_size", "later release, 0.11.1"):
            EngineArgs(kv_offloading_size=4)
        """
    )
    run(
        """
        import importlib.util, vllm.sampling_params
        assert not hasattr(vllm.sampling_params, "StructuredOutputsParams")
        assert not importlib.util.find_spec("vllm.utils.network_utils")
        with raises(ImportError, "came in vLLM 0.11.1"):
            from vllm.utils.argparse_utils import FlexibleArgumentParser
        """,
        package="other",
    )
