"""The registries through which vLLM gets a plugin's models and parsers. A plugin may first show its age there."""

from typing import Any

from aliasing.libraries import declare, fix
from aliasing.patching.edits import Edits, Found
from aliasing.patching.fixes import PLUGINS
from aliasing.patching.wrappers import Function, wrap
from aliasing.runtime.packages import PACKAGES

_REGISTRY = "vllm.model_executor.models.registry"
MANAGERS = (
    "vllm.entrypoints.openai.tool_parsers.abstract_tool_parser:ToolParserManager",
    "vllm.reasoning.abs_reasoning_parsers:ReasoningParserManager",
)


@fix(
    "model-classes",
    f"{_REGISTRY}:_LazyRegisteredModel",
    last="0.11.0",
    audience=PLUGINS,
    patch="model_files",
    example='ModelRegistry.register_model("MyForCausalLM", MyForCausalLM)',
    early=True,
    setup=True,
)
def adapt_models(found: Found, edits: Edits) -> None:
    """A model's class had the methods and the constructor of its release. Each is adapted as the registry meets it."""

    def adapted(cls: type) -> type:
        if not PACKAGES.of_class(cls).is_current():
            from aliasing.libraries.vllm.parts.model_classes import adapt_class

            adapt_class(cls, edits)
        return cls

    def without_rejections(wrapped: Function, model: Any, /, *args: Any, **kwargs: Any) -> Any:
        """The registry caches its verdict on a file, and may have reached it in a run without aliasing."""
        info = wrapped(model, *args, **kwargs)
        is_usable = info is None or info.is_text_generation_model or info.is_pooling_model
        return info if is_usable or model.module_name.startswith("vllm.") else None

    wrap(found.module._ModelInfo, "from_model_cls", lambda wrapped, model: wrapped(adapted(model)), edits)
    wrap(found.value, "load_model_cls", lambda wrapped, model: adapted(wrapped(model)), edits)
    wrap(found.value, "_load_modelinfo_from_cache", without_rejections, edits)


_parser = declare(MANAGERS[0], "plugins")
_example = "def __init__(self, tokenizer): ..."
CONSTRUCTOR = _parser.behaviour(
    "a parser's __init__(tokenizer)", "0.18.1", "it is given no more than that", _example, for_all=True
)
_why, _example = (
    "the base class's is called after it, to constrain a chosen tool",
    "def adjust_request(self, request): return request",
)
ADJUST = _parser.behaviour("adjust_request without super()", "0.11.0", _why, _example, for_all=True)
_why = "its call is plain JSON, which vLLM reads"
JSON_CALLS = _parser.behaviour(
    "a chosen tool in a plugin's parser", "0.23.0", _why, "vllm serve MODEL --tool-parser-plugin own.py"
)


@fix(
    "parser-classes",
    *MANAGERS,
    last="0.23.0",
    audience=PLUGINS,
    patch="plugins",
    example='ToolParserManager.register_module("own", module=OwnParser)',
    early=True,
    needs=lambda found: hasattr(found.value, "lazy_parsers"),
    setup=True,
)
def adapt_parsers(found: Found, edits: Edits) -> None:
    """A parser's class had the constructor and the duties of its release. It is adapted as it is handed out."""
    kind = "tool" if found.name.startswith("Tool") else "reasoning"

    def get_parser(wrapped: Function, /, *args: Any, **kwargs: Any) -> Any:
        cls = wrapped(*args, **kwargs)
        if "_aliasing_parser" not in vars(cls) and not PACKAGES.of_class(cls).is_current():
            from aliasing.libraries.vllm.parts import parsers

            edits.set(cls, "_aliasing_parser", True)
            parsers.adapt(cls, kind, edits)
        return cls

    wrap(found.value, f"get_{kind}_parser", get_parser, edits)
