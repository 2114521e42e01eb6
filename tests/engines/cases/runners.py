"""CUDA graphs, the compile cache, the choice of a model runner and of a front end, on vLLM's real classes."""

import os
import sys
import tempfile
from pathlib import Path
from unittest import mock

from . import current, legacy, models, ours, raises
from .keywords import NEWEST

SWITCH = "VLLM_USE_V2_MODEL_RUNNER"


def _written_for(release):
    os.environ["ALIASING_WRITTEN_FOR"] = release


def _graphs_as_on_cuda(settings):
    from vllm.config import DeviceConfig, VllmConfig
    from vllm.platforms import current_platform

    model = models.configure().model_config
    model.enforce_eager = False
    with (
        mock.patch.object(type(current_platform), "support_static_graph_mode", return_value=True),
        mock.patch.object(type(current_platform), "check_and_update_config"),
    ):
        config = VllmConfig(model_config=model, device_config=DeviceConfig("cpu"), compilation_config=settings)
    return config.compilation_config.cudagraph_mode.name


@legacy(*NEWEST)
def no_compiling_means_no_graphs():
    _written_for("0.13.0")
    from vllm.config import CompilationConfig

    assert _graphs_as_on_cuda(CompilationConfig(mode=0)) == "NONE"


@legacy(*NEWEST)
def level_0_means_no_graphs_with_no_setting():
    from vllm.config import CompilationConfig

    assert _graphs_as_on_cuda(CompilationConfig(level=0)) == "NONE"


@legacy("new")
def level_0_on_a_command_line():
    from vllm import EngineArgs
    from vllm.utils.argparse_utils import FlexibleArgumentParser

    parser = EngineArgs.add_cli_args(FlexibleArgumentParser(exit_on_error=False))
    settings = parser.parse_args(["--compilation-config", '{"level": 0}']).compilation_config
    assert (settings.mode, settings.cudagraph_mode.name) == (0, "NONE")


@current(*NEWEST)
def full_graphs_that_were_asked_for_stay():
    _written_for("0.13.0")
    from vllm.config import CompilationConfig

    assert _graphs_as_on_cuda(CompilationConfig(mode=0, cudagraph_mode="FULL_DECODE_ONLY")) == "FULL_DECODE_ONLY"


@current(*NEWEST)
def later_code_gets_graphs_without_compiling():
    _written_for("0.30.0")
    from vllm.config import CompilationConfig

    assert _graphs_as_on_cuda(CompilationConfig(mode=0)) == "FULL_DECODE_ONLY"


def _graphs_after_building():
    """For vLLM's Llama, a plugin that has it compiled, and one that has not."""
    from vllm.config import CUDAGraphMode

    class Compiled(models.llama()):
        def __init__(self, *, vllm_config, prefix=""):
            super().__init__(vllm_config=vllm_config, prefix=prefix)
            self.model.do_not_compile = False

    class Eager(models.llama()):
        pass

    config, found = models.configure(), []
    for cls in (None, Compiled, Eager):
        config.compilation_config.cudagraph_mode = CUDAGraphMode.FULL_AND_PIECEWISE
        models.build(config, cls)
        found.append(config.compilation_config.cudagraph_mode.name)
    return found


@legacy(*NEWEST)
def an_old_model_is_captured_only_where_it_is_compiled():
    _written_for("0.10.2")
    assert _graphs_after_building() == ["FULL_AND_PIECEWISE", "PIECEWISE", "NONE"]


@current(*NEWEST)
def a_later_model_is_captured_whole():
    _written_for("0.11.0")
    assert _graphs_after_building() == ["FULL_AND_PIECEWISE"] * 3


@legacy(*NEWEST)
def each_release_has_its_own_compiled_graphs():
    from vllm.compilation.caching import aot_compile_hash_factors

    config, keys = models.configure(), []
    for release in ("0.10.2", "0.13.0", "0.10.2"):
        _written_for(release)
        models.build(config)
        keys.append(aot_compile_hash_factors(config))
    assert keys[0] == keys[2] != keys[1]


@ours("new")
def so_has_a_package_that_is_dated_by_its_code():
    from vllm import envs

    import aliasing

    aliasing.verify("compile_cache")
    before = envs.compile_factors()
    _package("dated_by_code", "from vllm.lora.models import LoRAModel")
    assert envs.compile_factors() != before


@legacy("official", native=["new"])
def an_unset_setting_is_none():
    _written_for("0.13.0")
    from vllm.config import CompilationConfig

    settings = CompilationConfig()
    assert (settings.mode, settings.cudagraph_mode, settings.pass_config.fuse_norm_quant) == (None, None, None)
    settings.mode, settings.cudagraph_mode = 3, None
    assert _graphs_as_on_cuda(settings) == "FULL_AND_PIECEWISE"


@legacy("official")
def an_unset_level_is_none_with_no_setting():
    from vllm.config import CompilationConfig

    assert CompilationConfig().level is None


@current("official")
def current_code_gets_the_mark_for_unset():
    _written_for("earlier=0.13.0,current")
    _package("earlier", "from vllm.config import CompilationConfig\nmode = CompilationConfig().mode")
    from vllm.config import CompilationConfig
    from vllm.config.utils import is_runtime_default

    assert is_runtime_default(CompilationConfig().mode)


def _package(name, text):
    folder = tempfile.mkdtemp()
    Path(folder, f"{name}.py").write_text(text)
    sys.path.append(folder)
    return __import__(name)


def _switch_after_configuring(**options):
    from vllm import EngineArgs

    folder = models.configure().model_config.model
    EngineArgs(folder, skip_tokenizer_init=True, max_model_len=64, **options).create_engine_config()
    return os.environ.get(SWITCH)


_SAMPLER = "from vllm.v1.sample.sampler import Sampler\n"
_PATCH = _SAMPLER + "import functools\nSampler.forward = functools.wraps(Sampler.forward)(lambda *args: None)\n"


@legacy("new")
def an_undated_patch_gets_the_first_runner():
    _package("patcher", _PATCH)
    assert _switch_after_configuring() == "0"


@legacy("new")
def so_does_a_subclass():
    _package("extender", "from vllm.v1.worker import gpu_model_runner as m\nclass Own(m.GPUModelRunner): ...")
    assert _switch_after_configuring() == "0"


@legacy("new")
def so_does_old_code_that_patches_later():
    _written_for("late=0.13.0")
    _package("late", f"def patch():\n    {_SAMPLER}    Sampler.forward = None")
    assert _switch_after_configuring() == "0"


@legacy("new")
def so_does_a_processor_that_is_given_by_name():
    _package("named", "from vllm.v1.sample.logits_processor import LogitsProcessor\nclass Own(LogitsProcessor): ...")
    assert _switch_after_configuring(logits_processors=["named:Own"]) == "0"


@current("new")
def other_code_keeps_vllms_choice():
    _written_for("today=current")
    second = "from vllm.v1.worker.gpu.sample import sampler\nsampler.Sampler.sample = lambda *args: None\n"
    for name, text in {"today": _PATCH, "reader": _SAMPLER, "aware": _PATCH + second}.items():
        _package(name, text)
    assert _switch_after_configuring() is None


def _start_rust():
    from vllm.v1.utils import RustFrontendProcessManager

    RustFrontendProcessManager()


@legacy(*NEWEST)
def the_rust_front_end_is_refused_for_old_code():
    _written_for("0.10.2")
    models.llama()
    with raises(RuntimeError, "VLLM_USE_RUST_FRONTEND", "ALIASING_EXCLUDE=python_front_end"):
        _start_rust()


@legacy(*NEWEST)
def a_result_that_an_override_drops_is_returned():
    _written_for("0.13.0")
    from vllm.v1.core.sched.scheduler import Scheduler
    from vllm.v1.request import RequestStatus
    from vllm.v1.worker.worker_base import CompilationTimes, WorkerBase

    class OwnScheduler(Scheduler):
        def finish_requests(self, request_ids, finished_status) -> None:
            super().finish_requests(request_ids, finished_status)

    class OwnWorker(WorkerBase):
        def compile_or_warm_up_model(self) -> None: ...

    scheduler = mock.MagicMock(spec=OwnScheduler, requests={})
    assert OwnScheduler.finish_requests(scheduler, [], RequestStatus.FINISHED_ABORTED) == []
    assert object.__new__(OwnWorker).compile_or_warm_up_model() == CompilationTimes(0, 0)
