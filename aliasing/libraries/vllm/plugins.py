"""The classes that a plugin extends and vLLM calls, other than models."""

import inspect
import sys
from typing import Any

from aliasing.libraries import ON_DEMAND, declare, fix, since
from aliasing.libraries.vllm.parts import parsers
from aliasing.libraries.vllm.registries import MANAGERS
from aliasing.patching import members
from aliasing.patching.callees import accepted_keywords
from aliasing.patching.edits import Edits, Found
from aliasing.patching.fixes import CALLERS, PLUGINS
from aliasing.patching.wrappers import Function, on_subclass, wrap
from aliasing.runtime import notices
from aliasing.runtime.packages import PACKAGES

for path, method, name, last in (
    (
        "vllm.model_executor.layers.quantization.base_config:QuantizationConfig",
        "override_quantization_method",
        "hf_config",
        "0.19.1",
    ),
    ("vllm.multimodal.profiling:BaseDummyInputsBuilder", "get_dummy_mm_data", "mm_options", "0.11.0"),
    ("vllm.v1.metrics.loggers:StatLoggerBase", "record", "mm_cache_stats", "0.11.0"),
    ("vllm.v1.metrics.loggers:StatLoggerBase", "record", "engine_idx", "0.9.2"),
):
    declare(path, ON_DEMAND).method(method).offer(name, last)

_PROCESSORS = "vllm.v1.sample.logits_processor"
for path, last in since(
    f"""{_PROCESSORS}.interface:LogitsProcessor@0.33.0 {_PROCESSORS}.interface:BatchUpdate@0.33.0
    {_PROCESSORS}.interface:MoveDirectionality@0.33.0 {_PROCESSORS}:AdapterLogitsProcessor@0.33.0
    {_PROCESSORS}.builtin:process_dict_updates@0.33.0"""
):
    _why = "a stand-in runs such a processor on the second model runner"
    declare(path).stand_in(last, _why, "logits_processors")


@fix(
    "processors-of-the-first-runner",
    "vllm.v1.worker.gpu.sample.logits_processor.loader:_load_v2_logitsprocs",
    last="0.33.0",
    audience=PLUGINS,
    patch="plugins",
    example="LLM(model, logits_processors=[MyLogitsProcessor])",
)
def bridge_old_classes(wrapped: Function, /, *args: Any, **kwargs: Any) -> list[type]:
    """An engine's logits processors were told how the rows of its batch move."""
    classes, ours = wrapped(*args, **kwargs), sys.modules.get("aliasing.libraries.vllm.stand_ins.logits_processors")
    return [ours.bridged(each) if ours else each for each in classes]


def _needs_cache_config(found: Found) -> bool:
    parameter = inspect.signature(found.value.__init__).parameters.get("kv_cache_config")
    return parameter is not None and parameter.default is parameter.empty


@fix(
    "connector-with-two-arguments",
    "vllm.distributed.kv_transfer.kv_connector.v1.base:KVConnectorBase_V1",
    last="0.11.0",
    audience=PLUGINS,
    patch="plugins",
    example="def __init__(self, vllm_config, role): ...",
    needs=_needs_cache_config,
    setup=True,
)
def build_old_connectors(found: Found, edits: Edits) -> None:
    """A KV connector took only the configuration and its role. Its base class is given ``kv_cache_config`` for it."""

    def adapt(cls: Any) -> None:
        own = vars(cls).get("__init__")
        if own and cls.__module__.startswith("vllm.") and "kv_cache_config" in accepted_keywords(own):
            wrap(cls, "", _supply_cache_config, edits)
        elif (
            own
            and list(inspect.signature(own).parameters)[1:] == ["vllm_config", "role"]
            and not PACKAGES.of_class(cls).is_current()
        ):
            notices.legacy_use(f"{cls.__name__}.__init__(vllm_config, role)", "a third parameter, kv_cache_config")
            cls.__init__ = _keeping_cache_config(own)

    adapt(found.value)
    on_subclass(found.value, adapt, edits)


def _keeping_cache_config(init: Function) -> Function:
    """No wrapper, since vLLM must see the third parameter."""

    def __init__(self: Any, vllm_config: Any, role: Any, kv_cache_config: Any = None) -> None:
        vars(self).setdefault("_kv_cache_config", kv_cache_config)
        init(self, vllm_config, role)

    return __init__


def _supply_cache_config(wrapped: Function, connector: Any, /, *args: Any, **kwargs: Any) -> None:
    if len(args) < 3 and "_kv_cache_config" in vars(connector):
        kwargs.setdefault("kv_cache_config", connector._kv_cache_config)
    wrapped(connector, *args, **kwargs)


@fix(
    "reasoning-to-the-end",
    "vllm.parser.abstract_parser:Parser.__init__",
    last="0.11.0",
    audience=PLUGINS,
    patch="plugins",
    example="def extract_reasoning_content_streaming(self, previous_text, …): ...",
)
def stream_to_the_end(wrapped: Function, parser: Any, /, *args: Any, **kwargs: Any) -> None:
    """Where there was no tool parser, a reasoning parser was given the answer's deltas too."""
    wrapped(parser, *args, **kwargs)
    home = members.definer(type(getattr(parser, "_reasoning_parser", None)), "extract_reasoning_content_streaming")
    if home and not PACKAGES.of_class(home).is_current() and parser._tool_parser is None:
        parser._in_reasoning_phase = lambda state: True
        parser.extract_reasoning_streaming = parsers.with_all_before(parser.extract_reasoning_streaming)


@fix(
    "every-parser-listed",
    *MANAGERS,
    last="0.11.0",
    audience=CALLERS,
    patch="plugins",
    example='"hermes" in ToolParserManager.tool_parsers',
    setup=True,
)
def list_lazy_parsers(found: Found, edits: Edits) -> None:
    """A manager's table had every parser. vLLM's own are now imported when they are first asked for."""
    name = "tool_parsers" if found.name.startswith("Tool") else "reasoning_parsers"
    table, own = parsers.Table(found.value, list_lazy_parsers), getattr(found.value, name)
    table.update(own)
    edits.set(found.value, name, table)
    edits.on_undo(lambda: own.update(dict.items(table)))
