"""What current code does to the classes that we adapt: it compiles, inspects, mocks, subclasses and reloads them."""

import os
from types import SimpleNamespace

from . import NEWER, current, legacy, ours, raises
from .keywords import NEWEST, our_warnings
from .models import build, configure, legacy_llama
from .settings import on_cpu


def compiled(function, *arguments):
    import torch

    torch._dynamo.reset()
    return torch.compile(function, backend="eager", fullgraph=True)(*arguments)


@current(*NEWEST)
def probes_of_a_configuration_compile():
    import torch
    from vllm.config import CompilationConfig, LoRAConfig

    lora, compilation = LoRAConfig(), CompilationConfig()
    for probe in (
        lambda: getattr(lora, "lora_extra_vocab_size", 0),
        lambda: hasattr(compilation, "no_such_attribute") + getattr(compilation, "nor_this", 0),
        lambda: hasattr(compilation, "init_with_cudagraph_sizes"),
    ):
        assert compiled(lambda x, probe=probe: x + probe(), torch.zeros(1)).item() == 0


@ours(*NEWEST)
def every_lost_field_can_be_read_in_a_compiled_function():
    import torch
    from vllm import EngineArgs, PoolingParams, SamplingParams
    from vllm.config import CompilationConfig, LoRAConfig, PoolerConfig

    import aliasing

    names = [
        "lora_extra_vocab_size",
        "lora_vocab_padding_size",
        "level",
        "use_cudagraph",
        "normalize",
        "task",
        "rope_theta",
        "best_of",
    ]
    for config in (LoRAConfig(), CompilationConfig(), PoolerConfig(), EngineArgs(), PoolingParams(), SamplingParams()):
        for name in (name for name in names if hasattr(config, name) and not hasattr(config, "__struct_fields__")):
            read = compiled(lambda x, c=config, n=name: (x + 1, hasattr(c, n), getattr(c, n)), torch.zeros(1))
            assert read[1:] == (True, getattr(config, name)), name
    assert "CompilationConfig(level=)" in [use.name for use in aliasing.report().served]


@legacy(*NEWEST)
def a_legacy_call_of_compute_logits_compiles():
    import torch

    config = configure()
    for cls, extra in ((None, 0), (legacy_llama(), 1)):
        model, hidden, logits = build(config, cls)
        found = compiled(lambda states, model=model: model.compute_logits(states, None), hidden)
        assert torch.allclose(found, logits + extra, atol=1e-4)


@current(*NEWER)
def getfullargspec_sees_the_real_parameters():
    import inspect

    from vllm import LLM, EngineArgs, SamplingParams
    from vllm.model_executor.layers.logits_processor import LogitsProcessor
    from vllm.model_executor.layers.rotary_embedding import get_rope
    from vllm.model_executor.model_loader.utils import initialize_model
    from vllm.model_executor.models.llama import LlamaForCausalLM
    from vllm.v1.engine.async_llm import AsyncLLM

    for function, name in (
        (EngineArgs.__init__, "max_model_len"),
        (EngineArgs.create_engine_config, "usage_context"),
        (LLM.__init__, "model"),
        (LLM.generate, "prompts"),
        (AsyncLLM.generate, "request_id"),
        (SamplingParams.from_optional, "temperature"),
        (get_rope, "head_size"),
        (LlamaForCausalLM.compute_logits, "hidden_states"),
        (LogitsProcessor.forward, "lm_head"),
    ):
        assert name in inspect.getfullargspec(function).args, function
    assert "vllm_config" in inspect.signature(initialize_model).parameters


@current(*NEWER)
def mocks_and_walks_over_modules_are_no_legacy_use():
    import inspect
    import sys
    from unittest import mock

    from vllm import EngineArgs, SamplingParams, utils
    from vllm.config import CompilationConfig

    os.environ["ALIASING_WARN"] = "error"
    for thing in (EngineArgs(model="."), SamplingParams(), CompilationConfig(), EngineArgs, utils):
        assert mock.Mock(spec=thing) and mock.create_autospec(thing) and inspect.getmembers(thing)

    def walk(module):  # as freezegun does
        return [getattr(module, attribute, None) for attribute in dir(module)]

    for name in [name for name in sys.modules if name.startswith(("vllm.utils", "vllm.lora", "vllm.config"))]:
        assert walk(sys.modules[name])


@current(*NEWER)
def a_subclass_keeps_its_own_fields():
    import dataclasses

    from vllm import EngineArgs

    @dataclasses.dataclass(kw_only=True)
    class Declared(EngineArgs):
        task: str
        device: str

    class Plain(EngineArgs):
        def __init__(self):
            super().__init__(model=".")
            self.task = "gsm8k"

    own = Declared(model=".", task="embed", device="tpu")
    assert (own.task, own.device, own.runner, Plain().task) == ("embed", "tpu", "auto", "gsm8k")
    with raises(TypeError, "task"):
        Declared(model=".", device="tpu")


def _activation(task, params, config):
    """Whether vLLM would apply it, for a request with these parameters to an engine with this configuration."""
    import copy
    import pickle

    from vllm import PoolingParams
    from vllm.config import PoolerConfig

    request = PoolingParams(**params).clone()
    model_config = SimpleNamespace(pooler_config=pickle.loads(pickle.dumps(copy.deepcopy(PoolerConfig(**config)))))
    if "softmax" in request.__struct_fields__:
        request.verify({"token_classify": "encode"}.get(task, task), model_config)
        return getattr(request, {"embed": "normalize", "classify": "activation", "token_classify": "softmax"}[task])
    request.task = task
    request.verify(model_config=model_config)
    return request.use_activation


@legacy(*NEWEST, native=["old"])
def each_pooling_switch_applies_to_its_own_task():
    switches = {"embed": "normalize", "classify": "activation", "token_classify": "softmax"}
    for task, own in switches.items():
        assert _activation(task, {own: False}, {}) is False and _activation(task, {own: True}, {own: False}) is True
        for name in switches.values():
            assert _activation(task, {}, {name: False}) is (name != own), (task, name)
            if name != own:
                with raises(ValueError, name):
                    _activation(task, {name: False}, {})
    assert _activation("embed", {}, {"normalize": True, "softmax": False}) is True


@legacy("mid")
def activation_is_not_taken_for_true_where_vllm_has_both_spellings():
    from vllm import PoolingParams
    from vllm.config import PoolerConfig

    for value in (False, True):
        for spelling in ("activation", "use_activation"):
            (params := PoolingParams(**{spelling: value})).verify("classify")
            assert params.use_activation is PoolerConfig(**{spelling: value}).use_activation is value


@ours(*NEWEST)
def a_switch_that_an_older_classifier_obeyed_warns():
    with our_warnings() as caught:
        assert _activation("classify", {}, {"softmax": False}) is True
    assert ["activation" in str(each.message) for each in caught] == [True]


@legacy(*NEWEST)
def the_old_router_has_the_old_routes():
    from vllm.entrypoints.openai.api_server import router

    paths = {route.path for route in router.routes}
    assert paths >= {"/v1/chat/completions", "/v1/completions", "/v1/models", "/health"}, paths


@legacy("official", native=["mid", "new"])
def get_rope_takes_no_dual_chunk_configuration():
    from vllm.config import VllmConfig, set_current_vllm_config
    from vllm.model_executor.layers.rotary_embedding import get_rope

    on_cpu()
    with set_current_vllm_config(VllmConfig()):
        settings = {"rope_type": "default", "rope_theta": 500}
        assert get_rope(64, max_position=16, rope_parameters=settings, dual_chunk_attention_config=None).base == 500


@ours(*NEWER)
def adapters_hold_after_a_reload():
    import importlib

    import vllm.engine.arg_utils
    import vllm.sampling_params
    from vllm import EngineArgs, SamplingParams

    import aliasing

    for module in (vllm.engine.arg_utils, vllm.sampling_params):
        importlib.reload(module)
    aliasing.verify("engine_args", "request_params")
    assert vllm.engine.arg_utils.EngineArgs is not EngineArgs
    for cls in (EngineArgs, vllm.engine.arg_utils.EngineArgs):
        assert cls(model=".", task="embed").runner == "pooling"
    for cls in (SamplingParams, vllm.sampling_params.SamplingParams):
        assert cls(best_of=1).n == 1
    aliasing.uninstall()
    assert not hasattr(EngineArgs, "task")


@current(*NEWEST)
def msgspec_encodes_a_dataclass_that_shows_old_code_its_lost_fields():
    import msgspec
    from vllm.v1.engine.utils import EngineHandshakeMetadata

    os.environ["ALIASING_WRITTEN_FOR"] = "0.10.2"
    message = EngineHandshakeMetadata(addresses=None, parallel_config={})
    assert msgspec.msgpack.decode(msgspec.msgpack.encode(message)) == {"addresses": None, "parallel_config": {}}


def _script(code, name="__main__"):
    """Runs it as a file, which is read before it runs."""
    import runpy
    import tempfile
    from textwrap import dedent

    with tempfile.NamedTemporaryFile("w", suffix=".py") as file:
        file.write(dedent(code))
        file.flush()
        return runpy.run_path(file.name, run_name=name)


@current(*NEWEST)
def the_globals_of_a_script_are_let_go():
    import gc
    import weakref

    class Engine:
        pass

    scope = {"__name__": "script", "engine": Engine()}
    engine = weakref.ref(scope["engine"])
    exec("from vllm import EngineArgs, SamplingParams\nSamplingParams(n=1), EngineArgs(model='.')", scope)
    del scope
    gc.collect()
    assert engine() is None


@current(*NEWEST)
def a_scripts_subclass_of_sampling_params_can_be_cloudpickled():
    import cloudpickle
    from vllm import SamplingParams

    class Own(SamplingParams):
        weight: float = 1.0

    copy = cloudpickle.loads(cloudpickle.dumps(Own(n=2, weight=3.0)))
    assert (copy.n, copy.weight) == (2, 3.0) and isinstance(copy, SamplingParams)


@ours(*NEWEST)
def a_fork_during_another_threads_first_legacy_call_does_not_hang():
    import signal
    import threading
    import time

    from vllm import SamplingParams

    thread = threading.Thread(target=lambda: SamplingParams(best_of=2))
    thread.start()
    children = []
    while thread.is_alive() and len(children) < 5:
        if (child := os.fork()) == 0:
            signal.alarm(120)
            os._exit(SamplingParams(best_of=3).best_of)
        children.append(child)
        time.sleep(0.02)
    assert children and {os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) for child in children} == {3}


@legacy(*NEWEST, native=["old"])
def a_pooler_configs_old_switch_outlasts_replace():
    import dataclasses

    from vllm.config import PoolerConfig

    assert dataclasses.replace(PoolerConfig(normalize=False), pooling_type="MEAN").normalize is False


@legacy(*NEWEST, native=["old"])
def a_decoder_keeps_a_lost_keyword():
    _script("""
        import msgspec
        from vllm import SamplingParams
        params = msgspec.json.Decoder(SamplingParams).decode(b'{"guided_decoding": {"regex": "a"}}')
        assert getattr(params, "structured_outputs" if "structured_outputs" in dir(params) else "guided_decoding")
    """)


@legacy(*NEWEST, native=["old"])
def a_script_is_dated_by_its_last_line_too():
    found = _script("""
        from vllm import SamplingParams
        params = SamplingParams(1, None, None, 0.5)
        from vllm.worker.worker_base import WorkerBase
    """)
    assert found["params"].presence_penalty == 0.5


@ours(*NEWEST)
def a_name_that_had_gone_by_a_packages_release_says_how_that_was_dated():
    os.environ["ALIASING_WRITTEN_FOR"] = "recent=0.20.0"
    with raises(ImportError, "was last in vLLM 0.12.0", "written for vllm 0.20.0", "ALIASING_WRITTEN_FOR=recent="):
        _script("import vllm.lora.models", "recent")
