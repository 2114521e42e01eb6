"""Old flags, old variables and old rotary overrides, as far as the engine's configuration."""

import contextlib
import io
import os
import sys
import tempfile
from pathlib import Path

from . import ALL, NEWER, current, legacy, ours, raises
from .keywords import NEWEST, our_warnings

sys.path.append(str(Path(__file__).resolve().parents[1] / "programs"))


def tiny_config(name="qwen3", **more):
    import checkpoints

    return checkpoints.write_config(name, tempfile.mkdtemp(), **more)


def on_cpu():
    """The official build finds no device here, and its parser and its configuration need one."""
    import vllm.platforms

    if not vllm.platforms.current_platform.device_type:
        vllm.platforms.current_platform.device_type = "cpu"


def parser():
    from vllm import AsyncEngineArgs

    try:
        from vllm.utils.argparse_utils import FlexibleArgumentParser
    except ImportError:
        from vllm.utils import FlexibleArgumentParser
    on_cpu()
    return AsyncEngineArgs.add_cli_args(FlexibleArgumentParser())


def engine_config(**options):
    from vllm import EngineArgs

    on_cpu()
    return EngineArgs(model=tiny_config(), skip_tokenizer_init=True, **options).create_engine_config()


@legacy(*NEWER)
def old_flags():
    from vllm import AsyncEngineArgs

    line = """--model . --task embed --swap_space=2 --max-seq-len-to-capture 64 --disable-log-requests
        --rope-scaling {"rope_type":"linear","factor":2} --hf-overrides {"a":1} --guided-decoding-backend xgrammar
        --disable-frontend-multiprocessing
        --cuda-graph-sizes 4 2 --no-enable-lora-bias --compilation-config {"level":2,"use_cudagraph":false}"""
    arguments = AsyncEngineArgs.from_cli_args(parser().parse_args(line.split()))
    assert (arguments.runner, arguments.convert, arguments.enable_log_requests) == ("pooling", "embed", False)
    assert arguments.hf_overrides == {"a": 1, "rope_scaling": {"rope_type": "linear", "factor": 2}}
    assert arguments.structured_outputs_config.backend == "xgrammar" and arguments.cudagraph_capture_sizes == [2, 4]
    assert (arguments.compilation_config.mode, arguments.compilation_config.cudagraph_mode.name) == (2, "NONE")


@ours(*NEWEST)
def flags_in_conflict_or_refused_end_the_command():
    one = parser()
    for line, reason in (
        ("--task embed --runner generate", "conflict"),
        ("--cuda-graph-sizes 2 4 --cudagraph-capture-sizes 8", "conflict"),
        ("--enable-lora-bias", "no longer applied"),
    ):
        with contextlib.redirect_stderr(io.StringIO()) as said, raises(SystemExit, "2"):
            one.parse_args(line.split())
        assert reason in said.getvalue()
    assert one.parse_args([]).runner == "auto" and "--swap-space" not in one.format_help()


@current(*NEWER)
def a_program_may_have_flags_of_the_same_name():
    from vllm import AsyncEngineArgs

    own = parser()
    own.add_argument("--task")
    own.add_argument("--rope-theta")
    namespace = own.parse_args(["--model", ".", "--task", "embed", "--rope-theta", "3"])
    namespace.device = "tpu"
    arguments = AsyncEngineArgs.from_cli_args(namespace)
    assert (namespace.task, arguments.runner, arguments.hf_overrides) == ("embed", "auto", {})


@current(*NEWER)
def a_program_keeps_its_leftover_and_abbreviated_flags():
    own = parser()
    own.add_argument("--task-name")
    own.add_argument("--rope-theta-file")
    namespace = own.parse_args(["--task", "embed", "--rope-theta", "a"])
    assert (namespace.task_name, namespace.rope_theta_file, namespace.runner) == ("embed", "a", "auto")
    namespace, rest = parser().parse_known_args(["--task", "gsm8k", "--seed", "3"])
    assert (rest, namespace.runner, namespace.seed) == (["--task", "gsm8k"], "auto", 3)


@legacy(*NEWEST)
def old_flags_among_the_known_ones_still_take_effect():
    namespace, rest = parser().parse_known_args(["--task", "embed", "--rope-theta", "3", "--mine"])
    assert (namespace.runner, namespace.hf_overrides) == ("pooling", {"rope_theta": 3})
    assert rest == ["--task", "embed", "--mine"]  # A second parser may want a plain word too.


@ours(*NEWEST)
def no_flag_of_the_server_hides_an_old_one():
    from vllm.entrypoints.openai.cli_args import make_arg_parser

    from aliasing.libraries.vllm import engine_args
    from aliasing.libraries.vllm.parts import command_line
    from aliasing.patching.callees import planner_for
    from aliasing.plan.change import flag_of

    plain = parser()
    server = make_arg_parser(type(plain)())
    planner = planner_for(
        sys.modules["vllm"].AsyncEngineArgs, [*engine_args.args.changes, *engine_args.async_args.changes]
    )
    absent = [name for name in planner.lost if flag_of(name) not in server._option_string_actions]
    assert [name for name in absent if command_line._is_the_programs(server, name, planner)] == []
    assert server.parse_args(["--device", "auto", "--task", "embed"]).runner == "pooling"


@legacy(*NEWER)
def fields_assigned_to_a_namespace():
    from vllm import AsyncEngineArgs

    namespace = parser().parse_args(["--model", "."])
    namespace.task, namespace.rope_theta = "embed", 3.0
    arguments = AsyncEngineArgs.from_cli_args(namespace)
    assert (arguments.runner, arguments.hf_overrides) == ("pooling", {"rope_theta": 3.0})


@legacy(*NEWER)
def lost_variables_can_be_read():
    from vllm import envs

    assert envs.VLLM_USE_V1 is True and envs.VLLM_ATTENTION_BACKEND is None
    os.environ.update(VLLM_USE_V1="0", VLLM_RPC_TIMEOUT="5")
    envs.enable_envs_cache()
    assert envs.VLLM_USE_V1 is True and envs.VLLM_RPC_TIMEOUT == 5
    with raises(AttributeError, "0.8.1", "plugin"):
        envs.VLLM_OPENVINO_DEVICE  # noqa: B018


@current(*NEWER)
def the_variables_module_is_as_it_was():
    import types

    from vllm import envs

    assert type(envs) is types.ModuleType and "VLLM_USE_V1" not in {*dir(envs), *envs.environment_variables}
    assert not hasattr(envs, "VLLM_NEVER_EXISTED") and not hasattr(envs, "VLLM_OPENVINO_DEVICE")
    os.environ["VLLM_PORT"] = "1234"
    assert envs.VLLM_PORT == 1234
    envs.enable_envs_cache()
    os.environ["VLLM_PORT"] = "4321"
    assert envs.VLLM_PORT == 1234


@legacy("new", native=["mid"])
def a_variable_that_is_set_becomes_its_argument():
    folder = tempfile.mkdtemp()
    os.environ.update(VLLM_ATTENTION_BACKEND="FLEX_ATTENTION", VLLM_TORCH_PROFILER_DIR=folder)
    os.environ.update(VLLM_TORCH_PROFILER_WITH_STACK="0", VLLM_FLASH_ATTN_VERSION="3")
    config = engine_config()
    assert (config.attention_config.backend.name, config.attention_config.flash_attn_version) == ("FLEX_ATTENTION", 3)
    profiler = config.profiler_config
    assert (profiler.profiler, profiler.torch_profiler_dir, profiler.torch_profiler_with_stack) == (
        "torch",
        folder,
        False,
    )


@ours("new")
def a_variable_that_cannot_be_honoured_only_warns():
    os.environ["VLLM_USE_V1"] = "1"
    with our_warnings() as silent:
        engine_config()
    os.environ.update(VLLM_USE_V1="0", VLLM_ATTENTION_BACKEND="XFORMERS", VLLM_FLASH_ATTN_VERSION="9")
    with our_warnings() as loud:
        assert engine_config().attention_config.backend is None
    names = sorted(str(each.message).split()[0] for each in loud)
    assert silent == [] and names == ["VLLM_ATTENTION_BACKEND", "VLLM_FLASH_ATTN_VERSION", "VLLM_USE_V1"]


@current("new")
def an_argument_wins_over_a_variable_that_was_left_set():
    os.environ.update(
        VLLM_ATTENTION_BACKEND="FLASH_ATTN_VLLM_V1", VLLM_TORCH_PROFILER_DIR="/x", VLLM_MM_INPUT_CACHE_GIB="1"
    )
    for option in ({"attention_backend": "FLEX_ATTENTION"}, {"attention_config": {"backend": "FLEX_ATTENTION"}}):
        config = engine_config(**option, profiler_config={"profiler": "cuda"})
        assert (config.attention_config.backend.name, config.profiler_config.profiler) == ("FLEX_ATTENTION", "cuda")


@legacy(*NEWEST)
def settings_of_one_object_go_in_together():
    from vllm import EngineArgs

    config = engine_config(
        guided_decoding_disable_any_whitespace=True, guided_decoding_backend="xgrammar", eplb_window_size=50
    )
    assert (
        config.structured_outputs_config.disable_any_whitespace and config.parallel_config.eplb_config.window_size == 50
    )
    arguments = EngineArgs(model=".")
    arguments.guided_decoding_disable_any_whitespace, arguments.guided_decoding_backend = True, "xgrammar"
    assert (
        arguments.structured_outputs_config
        == EngineArgs(
            model=".",
            structured_outputs_config=type(config.structured_outputs_config)("xgrammar", disable_any_whitespace=True),
        ).structured_outputs_config
    )


def _rotary_settings(**options):
    from vllm import EngineArgs

    on_cpu()
    config = EngineArgs(model=tiny_config(), skip_tokenizer_init=True, **options).create_model_config().hf_config
    settings = getattr(config, "rope_parameters", None) or {
        **(config.rope_scaling or {}),
        "rope_theta": config.rope_theta,
    }
    return settings["rope_theta"], settings.get("rope_type", "default"), settings.get("factor")


@legacy(*NEWER, native=["old"])
def rotary_overrides_take_effect_and_keep_the_base():
    scaling = {"rope_type": "linear", "factor": 2.0}
    assert _rotary_settings(hf_overrides={"rope_scaling": scaling}) == (500, "linear", 2)
    assert _rotary_settings(hf_overrides={"rope_theta": 7.0}) == (7, "default", None)
    assert _rotary_settings(hf_overrides={"rope_scaling": None}) == (500, "default", None)
    assert _rotary_settings(rope_scaling={"type": "linear", "factor": 2.0}, rope_theta=7.0) == (7, "linear", 2)
    assert scaling == {"rope_type": "linear", "factor": 2.0}


@current(*ALL)
def rotary_settings_without_an_override():
    assert _rotary_settings() == (500, "default", None)


@legacy(*NEWEST, native=["old"])
def a_flag_and_a_property_that_outlasted_their_keyword():
    from vllm import AsyncEngineArgs

    os.environ["ALIASING_WRITTEN_FOR"] = "0.10.2"
    arguments = AsyncEngineArgs(model=".")
    arguments.disable_log_requests = False
    assert arguments.enable_log_requests is True
    assert parser().parse_args(["--disable-log-requests"]).disable_log_requests is True
