"""The OpenAI server's classes, for programs that build a server of their own.

Their constructors and ``init_app_state`` lost the configuration, their second argument, in vLLM 0.11.1. Since 0.18 the
chat and completion classes need a renderer. Since 0.12 a request's ``guided_*`` fields are accepted and ignored.
"""

from __future__ import annotations

import functools
import importlib
import sys
from types import ModuleType
from typing import Any

from aliasing import notices
from aliasing.compat import classes
from aliasing.patching import calls
from aliasing.patching.edits import Edits
from aliasing.patching.keywords import accepted_keywords

_CLASSES = ("OpenAIServingModels", "OpenAIServingChat", "OpenAIServingCompletion")
_RENDERERS = {
    "online_renderer": ("vllm.renderers.online_renderer", "OnlineRenderer"),
    "openai_serving_render": ("vllm.entrypoints.serve.render.serving", "OpenAIServingRender"),
}
_GUIDED = frozenset({"guided_json", "guided_regex", "guided_choice", "guided_grammar"})


def adapt(module: ModuleType, edits: Edits) -> None:
    own = {name: value for name, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__}
    for name in own.keys() & _CLASSES:
        calls.wrap_method(own[name], "__init__", edits, functools.partial(_constructor, name))
    if "init_app_state" in own and "vllm_config" not in accepted_keywords(own["init_app_state"]):
        edits.rebind(module, "init_app_state", calls.rewriting(own["init_app_state"], ["vllm_config"], _state, 1))
    for name in own.keys() & {"ChatCompletionRequest", "CompletionRequest"}:
        if "guided_json" not in own[name].model_fields:
            calls.wrap_method(own[name], "to_sampling_params", edits, _with_guidance)
    classes.require_edits(edits)


def _state(args: tuple[Any, ...], kwargs: dict[str, Any]) -> calls.Arguments:
    return _without("init_app_state", "vllm_config", 1, args, kwargs)


def _without(call: str, name: str, place: int, args: tuple[Any, ...], kwargs: dict[str, Any]) -> calls.Arguments:
    """The engine supplies its configuration now."""
    configs = sys.modules["vllm.config"]
    if len(args) > place and isinstance(args[place], configs.ModelConfig | configs.VllmConfig):
        args = args[:place] + args[place + 1 :]
    elif kwargs.pop(name, None) is None:
        return args, kwargs
    notices.legacy_use(f"{call}({name}=)", message=f"{call} no longer takes {name}; the engine's own is used")
    return args, kwargs


def _constructor(name: str, init: calls.Function) -> calls.Function | None:
    accepted = accepted_keywords(init)
    if "model_config" in accepted:
        return None

    @functools.wraps(init)
    def wrapper(*args: Any, **kwargs: Any) -> None:
        args, kwargs = _without(name, "model_config", 2, args, kwargs)
        for keyword in _RENDERERS.keys() & set(accepted) - kwargs.keys():
            args, kwargs = calls.name_arguments(init, args, kwargs)
            kwargs[keyword] = _renderer(keyword, kwargs)
            notices.legacy_use(f"{name}({keyword}=)", message=f"{name} now needs {keyword}; one is built for it")
        if "log_error_stack" not in accepted:  # It is the renderer's.
            kwargs.pop("log_error_stack", None)
        init(*args, **kwargs)

    return wrapper


def _renderer(keyword: str, given: dict[str, Any]) -> Any:
    """As ``init_app_state`` builds it, from the same settings as the class is given."""
    module, name = _RENDERERS[keyword]
    cls = getattr(importlib.import_module(module), name)
    engine = given["engine_client"]
    settings = {"request_logger": None, "chat_template": None, "chat_template_content_format": "auto", **given}
    settings["model_registry"] = getattr(given["models"], "registry", None)
    settings |= {part: getattr(engine, part, None) for part in ("model_config", "renderer", "io_processor")}
    return cls(**{key: value for key, value in settings.items() if key in accepted_keywords(cls)})


def _with_guidance(to_sampling_params: calls.Function) -> calls.Function:
    @functools.wraps(to_sampling_params)
    def wrapper(self: Any, *args: Any, **kwargs: Any) -> Any:
        params = to_sampling_params(self, *args, **kwargs)
        extra = self.__pydantic_extra__
        if extra and any(extra.get(name) is not None for name in _GUIDED):
            from aliasing.compat.guided import constrain

            notices.legacy_use(f"{type(self).__name__}(guided_*=)", "structured_outputs")
            if params.structured_outputs is not None:
                raise ValueError("A request may have only one of guided_*, structured_outputs and response_format.")
            names = (*_GUIDED, "guided_whitespace_pattern")
            return constrain(params, {name: extra.get(name) for name in names})
        return params

    return wrapper
