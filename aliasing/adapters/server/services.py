"""The OpenAI server's classes, for programs that build a server of their own."""

from __future__ import annotations

import contextlib
import functools
import importlib
from importlib.util import find_spec
from typing import Any

from aliasing.patching.callees import accepted_keywords
from aliasing.patching.edits import Edits, Found, NotNeeded
from aliasing.patching.wrappers import Function, wrap_method, wraps
from aliasing.plan.change import Arguments
from aliasing.runtime import notices

_PLAIN = {"request_logger": None, "chat_template": None, "chat_template_content_format": "auto"}

#: For each class of a pooling endpoint: its old methods, with the model that each returned.
_POOLING = {
    "ServingEmbedding": {"create_embedding": "EmbeddingResponse"},
    "ServingClassification": {"create_classify": "ClassificationResponse"},
    "ServingPooling": {"create_pooling": "PoolingResponse"},
    "ServingScores": {"create_score": "ScoreResponse", "do_rerank": "RerankResponse"},
}


def openai_serving_render(value: None, given: Arguments) -> Arguments:
    from vllm.entrypoints.serve.render.serving import OpenAIServingRender

    return {"openai_serving_render": _renderer(OpenAIServingRender, given)}


def online_renderer(value: None, given: Arguments) -> Arguments:
    from vllm.renderers.online_renderer import OnlineRenderer

    return {"online_renderer": given.get("openai_serving_render") or _renderer(OnlineRenderer, given)}


def _renderer(cls: type, given: Arguments) -> Any:
    """As ``init_app_state`` builds it, from the same settings as the class is given."""
    if missing := {"engine_client", "models"} - given.keys():
        raise TypeError(f"missing the required argument {min(missing)!r}")
    settings = {**_PLAIN, **given}
    settings["model_registry"] = getattr(given["models"], "registry", None)
    for part in ("model_config", "renderer", "io_processor"):
        settings[part] = getattr(given["engine_client"], part, None)
    return build(cls, cls, settings)


def build(cls: type, call: Function, settings: Arguments) -> Any:
    return call(**{key: value for key, value in settings.items() if key in accepted_keywords(cls)})


def return_errors(found: Found, edits: Edits) -> None:
    """A bad request gave an ErrorResponse. It now raises, and only vLLM's own app makes a 400 of that."""
    if not find_spec("vllm.exceptions"):
        raise NotNeeded("this vLLM still returns its errors")
    for name in {"create_chat_completion", "create_completion", "create_tokenize"} & vars(found.value).keys():
        wrap_method(found.value, name, edits, _returning_errors)


def _returning_errors(create: Function) -> Function:
    @wraps(create)
    async def wrapper(self: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return await create(self, *args, **kwargs)
        except _client_errors() as error:
            return self.create_error_response(error)

    return wrapper


def _client_errors() -> tuple[type[Exception], ...]:
    return ValueError, getattr(importlib.import_module("vllm.exceptions"), "VLLMClientError", ValueError)


def adapt_tokenization(found: Found, edits: Edits) -> None:
    """It took the engine, its config and the models. It lost the config, gained a renderer, and lost the engine."""
    accepted = accepted_keywords(found.value)
    if "model_config" in accepted:
        raise NotNeeded("this vLLM's class still takes a model config")
    renderers = [each for each in (online_renderer, openai_serving_render) if each.__name__ in accepted]

    def is_old(args: tuple[Any, ...], kwargs: Arguments) -> bool:
        if "engine_client" not in accepted:
            return "engine_client" in kwargs or any(hasattr(each, "generate") for each in args[:1])
        has_config = "model_config" in kwargs or any(hasattr(each, "max_model_len") for each in args[1:2])
        return has_config or any(len(args) < 3 and each.__name__ not in kwargs for each in renderers)

    def wrap(init: Function) -> Function:
        @wraps(init)
        def __init__(self: Any, *args: Any, **kwargs: Any) -> Any:
            if not is_old(args, kwargs):
                return init(self, *args, **kwargs)
            notices.legacy_use("OpenAIServingTokenization(engine_client=)", "online_renderer")
            models = kwargs.get("models") or next(each for each in args if hasattr(each, "base_model_paths"))
            given = {**_PLAIN, **kwargs, "engine_client": kwargs.get("engine_client") or args[0], "models": models}
            for renderer in renderers:
                given |= renderer(None, given)
            return build(found.value, functools.partial(init, self), given)

        return __init__

    wrap_method(found.value, "__init__", edits, wrap)
    with contextlib.suppress(NotNeeded):
        return_errors(found, edits)


def adapt_pooling(found: Found, edits: Edits) -> None:
    """``found`` is the base of their classes, which are defined after it."""
    if "chat_template_config" not in accepted_keywords(found.value):
        raise NotNeeded("this vLLM's pooling classes still take a chat template")

    def __init_subclass__(cls: Any, /, **kwargs: Any) -> None:
        super(found.value, cls).__init_subclass__(**kwargs)
        if cls.__module__.startswith("vllm.") and cls.__name__ in _POOLING:
            edits.set(cls, "__init__", _taking_old_settings(cls.__init__))
            for name, reply in _POOLING[cls.__name__].items():
                edits.set(cls, name, _returning_errors(_answering(cls.__module__, reply)))

    edits.set(found.value, "__init_subclass__", classmethod(__init_subclass__))


def _taking_old_settings(init: Function) -> Function:
    @wraps(init)
    def __init__(self: Any, *args: Any, **kwargs: Any) -> Any:
        if "chat_template_config" in kwargs:
            return init(self, *args, **kwargs)
        from vllm.entrypoints.chat_utils import ChatTemplateConfig

        notices.legacy_use(f"{type(self).__name__} without chat_template_config", "chat_template_config")
        engine = args[0] if args else kwargs["engine_client"]
        if engine.model_config.pooler_config is None:  # Servers built every class, whatever the model.
            return None
        template = {"chat_template": kwargs.get("score_template"), **kwargs}
        settings = {"chat_template_config": build(ChatTemplateConfig, ChatTemplateConfig, template)}
        if "supported_tasks" in accepted_keywords(init):
            settings["supported_tasks"] = kwargs.get("supported_tasks") or tuple(engine.model_config.supported_tasks)
        models = kwargs.get("models") or args[-1]
        return init(self, engine, models, request_logger=kwargs.get("request_logger"), **settings)

    return __init__


def _answering(module: str, reply: str) -> Function:
    async def method(self: Any, request: Any, raw_request: Any = None) -> Any:
        if not hasattr(self, "engine_client"):
            raise ValueError('This engine generates. For this endpoint, start one with runner="pooling".')
        response = await self(request, raw_request)
        model = getattr(importlib.import_module(module.replace(".serving", ".protocol")), reply)
        return model.model_validate_json(response.body) if hasattr(response, "body") else response

    return method
