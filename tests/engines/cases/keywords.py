"""Old keywords and attributes on vLLM's real classes."""

import contextlib
import json
import os
import warnings
from pathlib import Path
from types import SimpleNamespace

from . import ALL, NEWER, current, legacy, ours, raises

NEWEST = ("new", "official")
CASES = json.loads((Path(__file__).resolve().parents[2] / "data" / "cases.json").read_text())


@contextlib.contextmanager
def our_warnings():
    found = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield found
    found += [each for each in caught if each.category.__name__ == "LegacyWarning"]


@legacy(*NEWEST)
def reported_keyword_breakages():
    cases = [case for case in CASES if case["kind"] == "signature" or "Params(" in case["legacy"]]
    cases += [case for case in CASES if "CompilationLevel" in case["legacy"]]
    assert len(cases) >= 11
    for case in cases:
        if "error" in case:
            with raises(TypeError, *case["message_names"]):
                exec(case["legacy"], {})
        else:
            exec(f"{case['legacy']}\n{case['check']}", {})


@legacy(*NEWER, native=["old"])
def guided_decoding_is_never_silently_ignored():
    from vllm import SamplingParams, sampling_params

    rule = getattr(sampling_params, "StructuredOutputsParams", None) or sampling_params.GuidedDecodingParams
    (field,) = {"structured_outputs", "guided_decoding"}.intersection(SamplingParams.__struct_fields__)
    params = SamplingParams()
    params.guided_decoding = rule(regex="a+")
    assert getattr(params.clone(), field).regex == "a+"
    params.guided_decoding = None
    assert getattr(params, field) is None


@legacy(*NEWER, native=["old"])
def guided_decoding_params_keep_their_old_forms():
    import pydantic
    from vllm import SamplingParams
    from vllm.sampling_params import GuidedDecodingParams

    class Answer(pydantic.BaseModel):
        city: str

    rule = GuidedDecodingParams(backend="outlines", regex="a+")  # as in trl
    assert isinstance(rule, GuidedDecodingParams) and SamplingParams(guided_decoding=rule).guided_decoding.regex == "a+"
    assert GuidedDecodingParams.from_optional(backend="xgrammar") is None
    assert GuidedDecodingParams.from_optional(Answer).json == Answer.model_json_schema()
    assert GuidedDecodingParams(None, None, ["x"]).choice == ["x"]
    empty = GuidedDecodingParams()
    assert (empty.json, empty.regex, empty.json_object) == (None, None, None)
    assert SamplingParams.from_optional(guided_decoding=rule, best_of=1).guided_decoding.regex == "a+"


@current(*ALL)
def from_optional_builds_the_class_that_its_module_has():
    from unittest import mock

    from vllm import SamplingParams

    params = SamplingParams.from_optional(2, top_p=None, logit_bias={"5": 200.0}, max_tokens=3)
    assert type(params) is SamplingParams and params == SamplingParams(n=2, logit_bias={5: 100.0}, max_tokens=3)
    with mock.patch("vllm.sampling_params.SamplingParams") as other:
        assert SamplingParams.from_optional() is other.return_value


@ours(*NEWER)
def both_spellings_in_conflict_are_an_error():
    from vllm import AsyncEngineArgs, EngineArgs, SamplingParams
    from vllm.sampling_params import StructuredOutputsParams

    one, other = StructuredOutputsParams(regex="a"), StructuredOutputsParams(regex="b")
    assert SamplingParams(guided_decoding=one, structured_outputs=one).structured_outputs is one
    assert SamplingParams(guided_decoding=None, structured_outputs=one).structured_outputs is one
    for conflict in (
        lambda: SamplingParams(guided_decoding=one, structured_outputs=other),
        lambda: EngineArgs(model=".", task="embed", runner="generate"),
        lambda: EngineArgs(model=".", rope_theta=5.0, hf_overrides={"rope_theta": 6.0}),
        lambda: AsyncEngineArgs(model=".", disable_log_requests=False, enable_log_requests=False),
    ):
        with raises(TypeError, "conflict"):
            conflict()
    with raises(TypeError, "rope_theta", "function"):
        EngineArgs(model=".", rope_theta=5.0, hf_overrides=lambda config: config)


@ours(*NEWEST)
def refusals_give_the_reason_and_the_replacement():
    from vllm import LLM, EngineArgs, SamplingParams

    for name, value in {"best_of": 2, "logits_processors": [print], "truncate_prompt_tokens": 3}.items():
        params = SamplingParams()
        assert getattr(params, name) is None
        setattr(params, name, value)
        assert getattr(params, name) == value and params == SamplingParams(**{name: value})
    with raises(TypeError, "enable_lora_bias"):
        EngineArgs(model=".", enable_lora_bias=True)
    with raises(TypeError, "not on tpu"):
        EngineArgs(model=".", device="tpu")
    with raises(AttributeError, "0.12.0", "LLM(tokenizer="):
        object.__new__(LLM).set_tokenizer  # noqa: B018
    with raises(TypeError, "no_such_keyword"):
        SamplingParams(no_such_keyword=1, best_of=1)


@ours(*NEWEST)
def a_dropped_argument_warns_once_and_its_default_never():
    from vllm import EngineArgs

    with our_warnings() as silent:
        EngineArgs(model=".", swap_space=4, max_seq_len_to_capture=8192, task="generate")
    with our_warnings() as loud:
        for _ in range(2):
            EngineArgs(model=".", swap_space=16)
    assert silent == [] and [(each.filename, "swap_space" in str(each.message)) for each in loud] == [
        (our_warnings.__wrapped__.__code__.co_filename, True)
    ]


@legacy(*NEWER)
def engine_arguments_reach_their_new_places():
    from vllm import EngineArgs

    overrides = {"architectures": ["X"]}
    arguments = EngineArgs(
        model=".",
        hf_overrides=overrides,
        rope_theta=5.0,
        guided_decoding_backend="xgrammar:disable-any-whitespace",
        num_redundant_experts=2,
        cuda_graph_sizes=[8],
        disable_mm_preprocessor_cache=True,
        override_pooler_config={"pooling_type": "MEAN", "normalize": False},
        speculative_model="[ngram]",
        num_speculative_tokens=3,
    )
    assert arguments.hf_overrides == {"architectures": ["X"], "rope_theta": 5.0} and overrides == {
        "architectures": ["X"]
    }
    structured = arguments.structured_outputs_config
    assert (structured.backend, structured.disable_any_whitespace) == ("xgrammar", True)
    assert arguments.eplb_config.num_redundant_experts == 2 and arguments.max_cudagraph_capture_size == 8
    assert arguments.mm_processor_cache_gb == 0 and arguments.pooler_config.normalize is False
    assert arguments.speculative_config == {"model": "ngram", "num_speculative_tokens": 3}
    assert EngineArgs(model=".").structured_outputs_config.backend == "auto"


@legacy(*NEWER)
def engine_arguments_can_be_assigned_and_put_back():
    from vllm import AsyncEngineArgs

    arguments, fresh = AsyncEngineArgs(model="."), AsyncEngineArgs(model=".")
    arguments.task, arguments.rope_theta, arguments.disable_log_requests = "embed", 5.0, False
    assert (arguments.runner, arguments.convert, arguments.hf_overrides) == ("pooling", "embed", {"rope_theta": 5.0})
    assert arguments.enable_log_requests and (arguments.task, arguments.rope_theta) == ("embed", 5.0)
    arguments.task = "generate"
    assert (arguments.runner, arguments.convert) == ("generate", "auto")
    arguments.task, arguments.rope_theta, arguments.disable_log_requests = "auto", None, True
    assert (arguments.runner, arguments.convert, arguments.hf_overrides) == (fresh.runner, fresh.convert, {})
    assert not arguments.enable_log_requests


@legacy(*NEWER)
def compilation_settings():
    from vllm import LLM, EngineArgs
    from vllm.config import CompilationConfig, CompilationLevel, CompilationMode, CUDAGraphMode
    from vllm.entrypoints import llm

    config = CompilationConfig(level=CompilationLevel.PIECEWISE, use_cudagraph=False, use_inductor=False)
    assert (config.mode, config.cudagraph_mode) == (CompilationMode.VLLM_COMPILE, CUDAGraphMode.NONE)
    assert config.backend == "eager" and config.level == 3
    assert EngineArgs(model=".", compilation_config={"level": 2}).compilation_config.mode == 2

    def stop(engine_args, **options):
        raise InterruptedError(f"mode {int(engine_args.compilation_config.mode)} {engine_args.tokenizer}")

    llm.LLMEngine.from_engine_args = stop
    with raises(InterruptedError, "mode 1 mine"):  # LLM would sift the key out.
        LLM(".", "mine", compilation_config={"level": 1})


@legacy(*NEWEST, native=["old", "mid"])
def lora_request_and_its_subclasses():
    import pickle

    from vllm.lora.request import LoRARequest

    class WithTensors(LoRARequest):
        tensors: dict = None

    request = LoRARequest("a", 1, lora_local_path="/x")
    assert request.lora_path == request.local_path == "/x" and pickle.loads(pickle.dumps(request)).lora_path == "/x"
    assert request == LoRARequest("a", 1, "/y") and len({request, LoRARequest("a", 1, "/y")}) == 1
    assert WithTensors("a", 1, lora_local_path="/x", tensors={}).lora_path == "/x"


@legacy(*ALL)
def token_ids_and_guidance_by_keyword():
    from vllm import LLM, SamplingParams

    class Seen(Exception):
        pass

    def stop(*args, prompts, params, **options):
        raise Seen(prompts, params)

    def sent(*args, **kwargs):
        llm = object.__new__(LLM)
        llm.model_config = SimpleNamespace(runner_type="generate")
        llm.llm_engine = SimpleNamespace(model_config=llm.model_config)
        llm._run_completion = llm._validate_and_add_requests = stop
        llm._get_modality_specific_lora_reqs = lambda *args: None
        try:
            llm.generate(*args, **kwargs)
        except Seen as seen:
            return seen.args

    params = SamplingParams()
    assert sent(None, params, prompt_token_ids=[[1], [2, 3]])[0] == [{"prompt_token_ids": ids} for ids in ([1], [2, 3])]
    assert sent(None, params, [1, 2], False)[0] == [{"prompt_token_ids": [1, 2]}]
    with raises(TypeError, "conflict"):
        sent("text", params, prompt_token_ids=[1])
    guided = sent("text", params, guided_options_request={"guided_choice": ["a"]})[1]
    assert guided.guided_decoding.choice == ["a"] and params.guided_decoding is None


@legacy(*NEWER, native=["old"])
def async_llm_getters():
    import asyncio

    from vllm.v1.engine.async_llm import AsyncLLM

    class Tokenizer(str):
        decode = str

    class Engine(AsyncLLM):
        renderer = SimpleNamespace(get_tokenizer=lambda: Tokenizer("tokenizer"))
        tokenizer = SimpleNamespace(get_lora_tokenizer=lambda request: "tokenizer")

        def __init__(self):
            self.model_config, self.vllm_config = "model", "vllm"

        def __del__(self):
            pass

    async def read(engine):
        return await engine.get_model_config(), await engine.get_vllm_config(), await engine.get_tokenizer()

    assert asyncio.run(read(Engine())) in [("model", "vllm", each) for each in ("tokenizer", Engine.tokenizer)]


@current(*NEWEST)
def get_tokenizer_stays_a_plain_method():
    from vllm.v1.engine.async_llm import AsyncLLM

    assert AsyncLLM.get_tokenizer(SimpleNamespace(renderer=SimpleNamespace(get_tokenizer=lambda: 7))) == 7


@current(*ALL)
def adapted_classes_are_still_one_class_that_encodes():
    import copy
    import pickle
    import sys

    import msgspec
    import pydantic
    import vllm
    from vllm.lora.request import LoRARequest

    values = [vllm.SamplingParams(n=2, stop=["x"]), vllm.PoolingParams(dimensions=3), LoRARequest("a", 1, "/x")]
    for value in values:
        cls = type(value)
        holders = [module for name, module in sys.modules.copy().items() if name.startswith("vllm") and module]
        bound = [vars(module).get(cls.__name__) for module in holders]
        assert {each for each in bound if hasattr(each, "__struct_fields__")} == {cls}
        decoded = msgspec.msgpack.decode(msgspec.msgpack.encode(value), type=cls)
        for twin in (pickle.loads(pickle.dumps(value)), copy.deepcopy(value), decoded, msgspec.structs.replace(value)):
            assert type(twin) is cls and msgspec.structs.asdict(twin) == msgspec.structs.asdict(value)
        assert cls.__doc__ and set(cls.__struct_fields__) <= set(cls.__annotations__)
    assert values[0].clone() == values[0] and "temperature=1.0" in repr(values[0])
    if hasattr(vllm.SamplingParams, "__get_pydantic_core_schema__"):
        assert pydantic.TypeAdapter(vllm.SamplingParams).validate_python({"n": 2}) == vllm.SamplingParams(n=2)
    config = pydantic.TypeAdapter(vllm.config.CompilationConfig).validate_python({"cache_dir": "/x"})
    assert pickle.loads(pickle.dumps(config)).cache_dir == copy.deepcopy(config).cache_dir == "/x"
    arguments = vllm.AsyncEngineArgs(model=".", seed=3)
    assert pickle.loads(pickle.dumps(arguments)).seed == 3


@current(*NEWER)
def signatures_fields_and_kinds_are_unchanged():
    import dataclasses
    import inspect

    from vllm import LLM, AsyncEngineArgs, SamplingParams
    from vllm.config import CompilationConfig
    from vllm.v1.engine.async_llm import AsyncLLM

    for target, new, old in (
        (SamplingParams, "structured_outputs", "guided_decoding"),
        (SamplingParams.from_optional, "structured_outputs", "best_of"),
        (AsyncEngineArgs, "enable_log_requests", "task"),
        (CompilationConfig, "mode", "use_cudagraph"),
        (LLM, "runner", "task"),
        (LLM.generate, "prompts", "prompt_token_ids"),
    ):
        parameters = inspect.signature(target).parameters
        assert new in parameters and old not in parameters, target
    assert [field.name for field in dataclasses.fields(AsyncEngineArgs)] == [
        *inspect.signature(AsyncEngineArgs).parameters
    ]
    assert dataclasses.replace(AsyncEngineArgs(model="."), seed=5).seed == 5
    assert inspect.isasyncgenfunction(AsyncLLM.generate) and inspect.iscoroutinefunction(AsyncLLM.add_request)
    assert all(getattr(LLM, name) is not NotImplemented for name in dir(LLM))


@ours(*ALL)
def everything_holds_and_can_be_undone():
    import pickle

    import vllm
    from vllm import EngineArgs, SamplingParams

    import aliasing

    aliasing.verify()
    params = SamplingParams(n=2)
    assert EngineArgs(model=".", num_scheduler_steps=1)
    aliasing.uninstall()
    with raises(TypeError, "num_scheduler_steps"):
        EngineArgs(model=".", num_scheduler_steps=1)
    assert not hasattr(EngineArgs, "num_scheduler_steps") and not hasattr(vllm.envs, "VLLM_NO_DEPRECATION_WARNING")
    assert pickle.loads(pickle.dumps(params)) == vllm.SamplingParams(n=2)
    if "best_of" not in SamplingParams.__struct_fields__:
        with raises(TypeError, "best_of"):
            SamplingParams(best_of=1)
    aliasing.install()
    aliasing.verify()
    assert SamplingParams(best_of=1).n == 1


@ours("old")
def nothing_is_adapted_that_still_takes_the_old_form():
    from vllm import EngineArgs, SamplingParams
    from vllm.sampling_params import GuidedDecodingParams

    import aliasing

    aliasing.verify()
    params = SamplingParams(best_of=2, guided_decoding=GuidedDecodingParams(regex="a"))
    assert params.extra_args is None and EngineArgs(model=".", task="embed").runner == "auto"
    report = aliasing.report()
    assert not report.served and {each.state for each in report.patches if each.name == "compute_logits"} == {
        "not needed"
    }


@ours(*NEWEST)
def strict_mode_stops_at_a_legacy_keyword():
    from vllm import EngineArgs, SamplingParams

    import aliasing

    os.environ["ALIASING_WARN"] = "error"
    assert EngineArgs(model=".", runner="generate") and SamplingParams(n=2).clone()
    with raises(aliasing.LegacyWarning, "task", "runner"):
        EngineArgs(model=".", task="generate")


@current(*NEWER)
def activation_after_the_import():
    """In the run without aliasing, this is where it is first imported."""
    import pickle
    import sys

    import vllm
    from vllm import EngineArgs, SamplingParams

    late = "aliasing" not in sys.modules
    from vllm.sampling_params import StructuredOutputsParams

    import aliasing

    params = SamplingParams()
    params.guided_decoding = StructuredOutputsParams(regex="a")
    assert pickle.loads(pickle.dumps(params)).structured_outputs.regex == "a"
    assert vllm.sampling_params.SamplingParams is SamplingParams
    assert EngineArgs(model=".", task="embed").runner == "pooling" and vllm.envs.VLLM_USE_V1
    records = [each for each in aliasing.report().patches if each.module == "vllm.sampling_params"]
    reasons = [each.reason for each in records if each.state == "failed"]
    assert records and len(reasons) == late
    assert all("imported before aliasing" in each for each in reasons)
    if late:
        with raises(TypeError, "guided_decoding"):
            SamplingParams(guided_decoding=None)
