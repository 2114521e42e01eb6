"""The OpenAI server's classes, for programs that build a server of their own."""

from __future__ import annotations

import functools
import importlib
import sys
from typing import Any

from aliasing.libraries import resolvers
from aliasing.libraries.vllm.configs import tasks_of
from aliasing.patching import members
from aliasing.patching.callees import accepted_keywords
from aliasing.patching.edits import Edits
from aliasing.patching.fixes import Fix
from aliasing.patching.members import Member
from aliasing.patching.wrappers import Function, intercept, wrapper_of
from aliasing.plan.change import Arguments
from aliasing.runtime import callers, notices

_PLAIN = {"request_logger": None, "chat_template": None, "chat_template_content_format": "auto"}

#: For each class of a pooling endpoint: its old methods, with the model that each returned.
_POOLING = {
    "ServingEmbedding": {"create_embedding": "EmbeddingResponse"},
    "ServingClassification": {"create_classify": "ClassificationResponse"},
    "ServingPooling": {"create_pooling": "PoolingResponse"},
    "ServingScores": {"create_score": "ScoreResponse", "do_rerank": "RerankResponse"},
}


def openai_serving_render(value: None, given: Arguments) -> Arguments:
    cls = resolvers.fetch("vllm.entrypoints.serve.render.serving:OpenAIServingRender")
    return {"openai_serving_render": _renderer(cls, given)}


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


def build(cls: Function, call: Function, settings: Arguments) -> Any:
    return call(**{key: value for key, value in settings.items() if key in accepted_keywords(cls)})


async def returning_errors(create: Function, service: Any, /, *args: Any, **kwargs: Any) -> Any:
    """An error that comes out of a subclass's own code is a bug there, and no bad request."""
    refusals: tuple[type[Exception], ...] = (
        ValueError,
        getattr(sys.modules.get("vllm.exceptions"), "VLLMClientError", ValueError),
    )
    try:
        return await create(service, *args, **kwargs)
    except refusals as error:
        if type(error).__module__.partition(".")[0] != "vllm" and callers.is_raised_by_client(error):
            raise
        return service.create_error_response(error)


def init_tokenization(init: Function, service: Any, /, *args: Any, **kwargs: Any) -> Any:
    accepted = accepted_keywords(init)
    renderers = [each for each in (online_renderer, openai_serving_render) if each.__name__ in accepted]
    if "engine_client" not in accepted:
        is_old = "engine_client" in kwargs or any(hasattr(each, "generate") for each in args[:1])
    else:
        has_config = "model_config" in kwargs or any(hasattr(each, "max_model_len") for each in args[1:2])
        is_old = has_config or any(len(args) < 3 and each.__name__ not in kwargs for each in renderers)
    if not is_old:
        return init(service, *args, **kwargs)
    notices.legacy_use("OpenAIServingTokenization(engine_client=)", "online_renderer")
    models = kwargs.get("models") or next(each for each in args if hasattr(each, "base_model_paths"))
    given = {**_PLAIN, **kwargs, "engine_client": kwargs.get("engine_client") or args[0], "models": models}
    for renderer in renderers:
        given |= renderer(None, given)
    return build(init, functools.partial(init, service), given)


def adapt_pooling(cls: Any, own: Fix, edits: Edits) -> None:
    if not cls.__module__.startswith("vllm.") or cls.__name__ not in _POOLING:
        return

    def init(wrapped: Function, /, *args: Any, **kwargs: Any) -> Any:
        is_old = "chat_template_config" not in kwargs and own.is_asked_for()
        return _init_pooling(wrapped, *args, **kwargs) if is_old else wrapped(*args, **kwargs)

    intercept(cls, "__init__", init, edits)
    for name, reply in _POOLING[cls.__name__].items():
        members.add(cls, Member(name, own.change.last, _answering(cls.__module__, reply).__get__), edits)


def _init_pooling(init: Function, service: Any, /, *args: Any, **kwargs: Any) -> Any:
    from vllm.entrypoints.chat_utils import ChatTemplateConfig

    notices.legacy_use(f"{type(service).__name__} without chat_template_config", "chat_template_config")
    engine = args[0] if args else kwargs["engine_client"]
    if engine.model_config.pooler_config is None:  # Servers built every class, whatever the model.
        return None
    template = {"chat_template": kwargs.get("score_template"), **kwargs}
    settings = {"chat_template_config": build(ChatTemplateConfig, ChatTemplateConfig, template)}
    if "supported_tasks" in accepted_keywords(init):
        settings["supported_tasks"] = kwargs.get("supported_tasks") or tuple(tasks_of(engine.model_config))
    models = kwargs.get("models") or args[-1]
    return init(service, engine, models, request_logger=kwargs.get("request_logger"), **settings)


def _answering(module: str, reply: str) -> Any:
    async def answer(service: Any, request: Any, raw_request: Any = None) -> Any:
        if not hasattr(service, "engine_client"):
            raise ValueError('This engine generates. For this endpoint, start one with runner="pooling".')
        response = await service(request, raw_request)
        model = getattr(importlib.import_module(module.replace(".serving", ".protocol")), reply)
        return model.model_validate_json(response.body) if hasattr(response, "body") else response

    return wrapper_of(answer, returning_errors)
