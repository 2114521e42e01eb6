"""How a program starts an engine: its command line, and the arguments that are settled on the way."""

import dataclasses
import os
from typing import Any

from aliasing.libraries import fix
from aliasing.libraries.vllm import engine_args
from aliasing.patching.callees import planner_for
from aliasing.patching.edits import Edits, Found
from aliasing.patching.fixes import CALLERS, PLUGINS, REQUESTS, WORK, always
from aliasing.patching.wrappers import Function, wrap
from aliasing.plan.change import Change
from aliasing.runtime import callers, notices
from aliasing.runtime.packages import PACKAGES

_ARGS, _ASYNC_ARGS = engine_args.PATH, engine_args.async_args.path


def _flags_of(owner: str) -> list[Change]:
    """The declarations that the command line shares with the class of that name. A flag often outlasts its field."""
    own = engine_args.async_args.changes if owner != "EngineArgs" else ()
    return [each for each in (*engine_args.args.changes, *own) if not each.method]


@fix(
    "old-flags",
    _ARGS,
    _ASYNC_ARGS,
    last="0.34.0",
    audience=WORK,
    patch="engine_args",
    example="vllm serve MODEL --task embed",
    early=True,
    needs=always,
    setup=True,
)
def take_old_flags(found: Found, edits: Edits) -> None:
    """Each lost field was a flag too."""
    cls = found.value

    def add_cli_args(wrapped: Function, /, *args: Any, **kwargs: Any) -> Any:
        parser = wrapped(*args, **kwargs)
        if take_old_flags.is_asked_for():
            from aliasing.libraries.vllm.parts import command_line

            command_line.accept_old_flags(parser, planner_for(cls, _flags_of(cls.__name__)))
        return parser

    wrap(cls, "add_cli_args", add_cli_args, edits)


@fix(
    "fields-on-a-namespace",
    f"{_ARGS}.from_cli_args",
    last="0.34.0",
    audience=WORK,
    patch="engine_args",
    example='args.task = "embed"; EngineArgs.from_cli_args(args)',
    early=True,
    needs=always,
)
def take_assigned_fields(wrapped: Function, cls: type, args: Any) -> Any:
    """A lost field that a program assigned to its parsed arguments was read from there."""
    from aliasing.libraries.vllm.parts import command_line

    built = wrapped(cls, args)
    for name, value in command_line.assigned(args, planner_for(cls, _flags_of("AsyncEngineArgs"))).items():
        if hasattr(built, name):
            setattr(built, name, value)
    return built


@fix(
    "defaults-as-dicts",
    f"{_ARGS}.__post_init__",
    last="0.34.0",
    audience=WORK,
    patch="engine_args",
    example="LLM(**dataclasses.asdict(EngineArgs(model)))",
    early=True,
    needs=always,
)
def take_defaults_as_dicts(wrapped: Function, arguments: Any) -> None:
    """A default that ``dataclasses.asdict`` has made a dict is still the default.

    vLLM takes some dicts to turn their feature on.
    """
    for field in (each for each in dataclasses.fields(arguments) if type(vars(arguments).get(each.name)) is dict):
        default: Any = field.default_factory() if callable(field.default_factory) else None
        if dataclasses.is_dataclass(default) and getattr(arguments, field.name) == dataclasses.asdict(default):  # type: ignore[arg-type]
            setattr(arguments, field.name, default)
    wrapped(arguments)


_CREATE = f"{_ARGS}.create_model_config"


@fix(
    "no-seed",
    _CREATE,
    last="0.12.0",
    audience=WORK,
    patch="engine_args",
    example="LLM(model, seed=None)",
    early=True,
    needs=lambda found: found.value.seed is not None,
)
def settle_seed(wrapped: Function, arguments: Any) -> Any:
    """A seed of None was taken, and the V1 engine made it 0."""
    if arguments.seed is None:
        arguments.seed = 0
    return wrapped(arguments)


@fix(
    "v0-in-this-process",
    _CREATE,
    last="0.11.0",
    audience=WORK,
    patch="engine_args",
    example="VLLM_USE_V1=0",
    early=True,
)
def keep_in_process(wrapped: Function, arguments: Any) -> Any:
    """The V0 engine ran in its caller's process, where programs reach ``llm_engine.model_executor``."""
    if os.environ.get("VLLM_USE_V1") == "0":
        os.environ.setdefault("VLLM_ENABLE_V1_MULTIPROCESSING", "0")
    return wrapped(arguments)


@fix(
    "prefills-always-chunked",
    _CREATE,
    last="0.11.0",
    audience=WORK,
    patch="engine_args",
    example="LLM(model, enable_chunked_prefill=False, max_num_batched_tokens=512)",
    early=True,
)
def chunk_if_needed(wrapped: Function, arguments: Any) -> Any:
    """The V1 engine chunked prefills whatever it was told. Only what vLLM would now reject is changed."""
    model = wrapped(arguments)
    is_too_small = (arguments.max_num_batched_tokens or model.max_model_len) < model.max_model_len
    if arguments.enable_chunked_prefill is False and is_too_small and getattr(model, "is_chunked_prefill_supported", 0):
        message = "enable_chunked_prefill=False is ignored, as it was until vLLM 0.11: a prompt may not fit in a batch."
        notices.legacy_use("EngineArgs(enable_chunked_prefill=False)", message=message, always_warn=True)
        arguments.enable_chunked_prefill = True
    return model


@fix(
    "replicas-of-a-dense-model",
    _CREATE,
    last="0.13.0",
    audience=WORK,
    patch="engine_args",
    example="VLLM_DP_SIZE=2",
    early=True,
)
def refuse_replicas(wrapped: Function, arguments: Any) -> Any:
    """Any model could run offline in replicas. That is now refused, with what to do."""
    from vllm import envs

    model = wrapped(arguments)
    is_offline = envs.VLLM_DP_SIZE > 1 and arguments.data_parallel_size == 1 and arguments.data_parallel_size_local != 0
    if is_offline and not model.is_moe:
        raise ValueError(
            f"VLLM_DP_SIZE is {envs.VLLM_DP_SIZE}, which vLLM now takes only for a model with experts. Give the "
            "devices to tensor parallelism instead (for trl vllm-serve: --data_parallel_size 1 --tensor_parallel_size "
            "N), or start separate engines without VLLM_DP_*, each with its own CUDA_VISIBLE_DEVICES."
        )
    return model


@fix(
    "an-engines-processes",
    f"{_ARGS}.create_engine_config",
    last="0.34.0",
    audience=REQUESTS,
    patch="engine_args",
    example='LLM(model, distributed_executor_backend="mp")',
    early=True,
    needs=always,
)
def hand_down(wrapped: Function, /, *args: Any, **kwargs: Any) -> Any:
    """The processes of an engine inherit the release of the code that built it, and a key to check its pickles by."""
    from aliasing.libraries.vllm.parts import signatures

    signatures.make_key()
    config = wrapped(*args, **kwargs)
    PACKAGES.hand_down(callers.behind())
    return config


@fix(
    "the-first-runner",
    f"{_ARGS}.create_engine_config",
    last="0.21.0",
    audience=PLUGINS,
    patch="first_runner",
    example="vllm.v1.sample.sampler.Sampler.forward = forward",
    early=True,
)
def choose_runner(wrapped: Function, arguments: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A GPU took the first model runner. While vLLM has both, code that patches or extends that one gets it."""
    from aliasing.libraries.vllm.parts import first_runner

    with first_runner.chosen_for(arguments):
        return wrapped(arguments, *args, **kwargs)


@fix(
    "parallel-state-with-no-config",
    "vllm.distributed.parallel_state:initialize_model_parallel",
    last="0.16.0",
    audience=CALLERS,
    patch="engine_args",
    example="initialize_model_parallel(1, 1)",
    needs=always,
)
def default_config(wrapped: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Outside a configuration's context, the default one was used."""
    from vllm import config

    if getattr(config, "get_current_vllm_config_or_none", object)() is not None:
        return wrapped(*args, **kwargs)
    notices.legacy_use("initialize_model_parallel without a configuration", "a call in set_current_vllm_config")
    with config.set_current_vllm_config(config.VllmConfig()):
        return wrapped(*args, **kwargs)
