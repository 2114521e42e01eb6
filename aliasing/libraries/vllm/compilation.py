"""``CompilationConfig``."""

import dataclasses
import sys
from collections.abc import Callable
from typing import Any

from aliasing.libraries import declare, fix, since
from aliasing.libraries.vllm import configs
from aliasing.patching.callees import carry_out, fields_of, planner_for
from aliasing.patching.fixes import WORK, always
from aliasing.patching.wrappers import Function
from aliasing.plan.arguments import default_of
from aliasing.plan.change import Arguments
from aliasing.runtime import callers


def _has_mode(config: Any, name: str) -> bool:
    return getattr(config.cudagraph_mode, "name", None) == name


def _graphs(mode: str) -> Callable[[Any, Arguments], Arguments]:
    return lambda value, given: {"cudagraph_mode": sys.modules["vllm.config"].CUDAGraphMode[mode]}


def _pass_settings(settings: dict[str, Any], given: Arguments) -> Arguments:
    planner = planner_for(sys.modules["vllm.config"].PassConfig, configs.passes.changes)
    return {"pass_config": carry_out(planner.plan((), settings), shows_age=False).kwargs}


def translate(settings: dict[str, Any], shows_age: bool = True) -> dict[str, Any]:
    """For the places where vLLM takes the fields as a dict, and never calls the class."""
    asker = callers.behind()
    changes = (each for each in config.changes if not each.method and asker.may_use(each.last))
    planner = planner_for(sys.modules["vllm.config"].CompilationConfig, changes)
    current = carry_out(planner.plan((), settings), shows_age).kwargs
    if "level" not in current and settings.get("level") in (0, 1, 2):  # A command line's author is never dated.
        current.setdefault("cudagraph_mode", sys.modules["vllm.config"].CUDAGraphMode.NONE)
    return current


level = declare("vllm.config.compilation:CompilationLevel")
level.stand_in("0.11.0", "its members stand for CompilationMode's", "compilation_level")

config = declare("vllm.compilation.config:CompilationConfig", "engine_args", entries=("",))
config.translate("level", "0.17.1", "mode", None)
config.translate(
    "use_inductor",
    "0.11.2",
    'backend="inductor" or "eager"',
    None,
    convert=lambda value, given: {"backend": "inductor" if value else "eager"},
    read=lambda config: config.backend == "inductor",
)
config.translate(
    "use_cudagraph",
    "0.11.0",
    'cudagraph_mode="NONE" for False',
    True,
    adapter=_graphs("NONE"),
    read=lambda config: not _has_mode(config, "NONE"),
    example="False",
)
config.translate(
    "full_cuda_graph",
    "0.11.0",
    'cudagraph_mode="FULL" for True',
    False,
    None,
    adapter=_graphs("FULL"),
    read=lambda config: _has_mode(config, "FULL"),
)
config.translate("candidate_compile_sizes", "0.6.6.post1", "compile_sizes", None, example="[8]")
config.translate("capture_sizes", "0.6.6.post1", "cudagraph_capture_sizes", None, example="[8]")
config.translate("max_capture_size", "0.11.0", "max_cudagraph_capture_size", None)
config.translate("compile_ranges_split_points", "0.17.1", "compile_ranges_endpoints", None, example="[8]")
config.translate("encoder_cudagraph_max_images_per_batch", "0.19.1", "encoder_cudagraph_max_vision_items_per_batch", 0)
config.value(
    "pass_config",
    "0.12.0",
    "a dict is read as PassConfig's keywords are",
    lambda value: isinstance(value, dict) and any(each.name in value for each in configs.passes.changes),
    adapter=_pass_settings,
    example="{'enable_noop': True}",
)
config.note_positions("0.33.0", 0)

_STEP = "it was a step of vLLM's own set-up"

member = config.of("attribute")
member.refuse("bs_to_padded_graph_size", "0.14.1", "the CUDA graph dispatcher pads batches")
member.refuse("inductor_hash_cache", "0.6.6.post1", "vLLM computes it")
member.refuse("PassConfig", "0.8.5.post1", "it is no longer nested", use="vllm.config.PassConfig")
member.refuse("from_cli", "0.10.0", "the parser builds it", use="CompilationConfig(**json.loads(text))")
member.refuse("compute_hash", "0.33.0", "a configuration now lists its factors", use="compile_factors")
member.refuse("init_with_cudagraph_sizes", "0.11.0", _STEP, use="cudagraph_capture_sizes")
for name, last in since(
    """model_post_init@0.8.5.post1 compute_bs_to_padded_graph_size@0.14.1 adjust_cudagraph_sizes_for_spec_decode@0.33.0
    set_splitting_ops_for_inductor_graph_partition@0.12.0 adjust_cudagraph_sizes_for_mamba_cache@0.19.1
    init_during_runtime@0.6.4.post1 select_and_init_config@0.6.4.post1"""
):
    member.refuse(name, last, _STEP)

# In 0.6.4 the class was internal, and was read from a file.
for name in ("inductor_specialize_for_cudagraph_no_more_than", "inductor_compile_sizes", "non_cudagraph_ops"):
    config.refuse(name, "0.6.4.post1", "it was rewritten", use="compile_sizes and splitting_ops")
for name in ("dump_graph_stages", "dump_graph_dir", "enable_fusion"):
    config.refuse(name, "0.6.4.post1", "the passes have a configuration of their own", use="pass_config")

resolve = config.method("resolve_cudagraph_mode_and_sizes")
resolve.refuse("tensor_parallel_size", "0.31.0", "it no longer rounds sizes for sequence parallelism", 1, example="2")
resolve.drop("use_v2_model_runner", "0.33.0", "there is one model runner", False)
resolve.note_positions("0.33.0", 3)
config.method("set_splitting_ops_for_v1").note_default("all2all_backend", "0.13.0", "it is required")


@fix(
    "compilation-settings-as-a-dict",
    "vllm.entrypoints.llm:LLM.__init__",
    last="0.19.1",
    audience=WORK,
    patch="llm",
    example='LLM(model, compilation_config={"level": 3})',
    early=True,
    needs=always,
)
def take_old_keys(wrapped: Function, /, *args: Any, **kwargs: Any) -> None:
    """A dict of settings could have the lost fields. ``LLM`` now sifts those out before the class sees them."""
    if isinstance(kwargs.get("compilation_config"), dict):
        kwargs["compilation_config"] = translate(kwargs["compilation_config"])
    wrapped(*args, **kwargs)


@fix(
    "compilation-defaults-passed-back",
    f"{config.path}.__init__",
    last="0.34.0",
    audience=WORK,
    patch="engine_args",
    example="CompilationConfig(**dataclasses.asdict(config))",
    early=True,
    needs=lambda found: dataclasses.is_dataclass(found.value),
)
def take_own_defaults(wrapped: Function, own: Any, /, *args: Any, **kwargs: Any) -> None:
    """It took each of its own defaults. Some are now None, which the field does not take."""
    is_whole = len(kwargs) > len(dataclasses.fields(own)) / 2
    wrapped(own, *args, **(_without_defaults(type(own), kwargs) if is_whole else kwargs))


def _without_defaults(cls: Any, settings: dict[str, Any]) -> dict[str, Any]:
    fields = fields_of(cls)
    kept = {key: value for key, value in settings.items() if key not in fields or fields[key].init}
    kept = {key: value for key, value in kept.items() if value is not None or default_of(cls, key) is not None}
    if isinstance(kept.get("pass_config"), dict):
        kept["pass_config"] = _without_defaults(sys.modules["vllm.config"].PassConfig, kept["pass_config"])
    return kept
