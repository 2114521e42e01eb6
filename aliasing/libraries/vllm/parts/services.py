"""The OpenAI server's classes, for programs that build a server of their own."""

from __future__ import annotations

import copy
import functools
import importlib
import sys
from collections.abc import Collection
from typing import Any

from aliasing.libraries import resolvers
from aliasing.libraries.vllm.configs import tasks_of
from aliasing.patching import members
from aliasing.patching.callees import accepted_keywords
from aliasing.patching.edits import Edits
from aliasing.patching.fixes import Fix
from aliasing.patching.members import Member
from aliasing.patching.wrappers import Function, intercept, wrapper_of
from aliasing.plan.change import Arguments, Derived
from aliasing.runtime import callers, notices

_PLAIN = {"request_logger": None, "chat_template": None, "chat_template_content_format": "auto"}
#: Each class had these of its own. They are now the renderer's, which all classes share.
TEMPLATE = (
    *("chat_template", "chat_template_content_format", "trust_request_chat_template"),
    *("default_chat_template_kwargs", "reasoning_effort_map"),
)
#: A class that no longer takes one of these finds it in the engine, or has left the logging to the app.
_UNNEEDED = frozenset(
    ("model_config", "vllm_config", "engine_client", "model_registry", "io_processor", "log_error_stack")
)
_BY_POSITION = ("engine_client", "model_config", "models")
_TEMPLATE_CONFIG = "vllm.entrypoints.chat_utils:ChatTemplateConfig"

#: For each class of a pooling endpoint: its old methods, with the model that each returned.
POOLING = {
    "embed.serving:ServingEmbedding": {"create_embedding": "EmbeddingResponse"},
    "classify.serving:ServingClassification": {"create_classify": "ClassificationResponse"},
    "pooling.serving:ServingPooling": {"create_pooling": "PoolingResponse"},
    "scoring.serving:ServingScores": {"create_score": "ScoreResponse", "do_rerank": "RerankResponse"},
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
    wanted = {*accepted_keywords(cls), *TEMPLATE}  # The rest are for the class itself.
    return build(cls, cls, {key: value for key, value in settings.items() if key in wanted})


def build(cls: Function, call: Function, settings: Arguments) -> Any:
    """Call with the settings that ``cls`` takes. One that it has no place for is refused."""
    accepted = accepted_keywords(cls)
    if (
        "renderer" in accepted
        and "chat_template" not in accepted
        and hasattr(settings["renderer"], "chat_template_config")
    ):
        settings = {**_without(settings, TEMPLATE), "renderer": _with_template(settings["renderer"], settings)}
    _require_taken(cls, settings.keys() - {*accepted, *_UNNEEDED})
    return call(**{key: value for key, value in settings.items() if key in accepted})


def _require_taken(cls: Function, left: Collection[str]) -> None:
    if left:
        from vllm import __version__

        owner = cls.__qualname__.removesuffix(".__init__")
        raise TypeError(f"{owner} of vLLM {__version__} has no place for {', '.join(sorted(left))}")


def _without(settings: Arguments, names: Collection[str]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key not in names}


def _template_config(settings: Arguments) -> Any:
    return resolvers.fetch(_TEMPLATE_CONFIG)(**{key: settings[key] for key in TEMPLATE if key in settings})


def _with_template(renderer: Any, settings: Arguments) -> Any:
    """The same renderer, with its caches and its threads, but for the template. Others keep their own."""
    config = _template_config(settings)
    kind = type(type(renderer).__name__, (type(renderer),), {"chat_template_config": property(lambda own: config)})
    view: Any = object.__new__(kind)
    object.__setattr__(view, "__dict__", vars(renderer))
    return view


def template_of_a_renderer(template: str | None, given: Arguments) -> Arguments:
    return {"renderer": Derived(_with_template(given["renderer"], given))} if "renderer" in given else {}


def template_of_a_service(template: str | None, given: Arguments) -> Arguments:
    """It reads the template's defaults itself. The renderer that it is given, or that is built, renders."""
    return {"self.renderer": _with_template(given["engine_client"].renderer, given)} if "engine_client" in given else {}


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
        respond = getattr(service, "create_error_response", None)
        return (respond or resolvers.fetch("vllm.entrypoints.utils:create_error_response"))(error)


def init_tokenization(init: Function, service: Any, /, *args: Any, **kwargs: Any) -> Any:
    accepted = accepted_keywords(init)
    renderers = [each for each in (online_renderer, openai_serving_render) if each.__name__ in accepted]
    if "engine_client" not in accepted:
        is_old = "engine_client" in kwargs or any(hasattr(each, "generate") for each in args[:1])
    else:
        is_old = _has_config(args, kwargs) or any(len(args) < 3 and each.__name__ not in kwargs for each in renderers)
    has_template = "chat_template" in kwargs and "chat_template" not in accepted
    if not (is_old or has_template):
        return init(service, *args, **kwargs)
    notices.legacy_use(
        f"OpenAIServingTokenization({'engine_client' if is_old else 'chat_template'}=)", "online_renderer"
    )
    given = {**_PLAIN, **kwargs}
    if is_old:
        given["engine_client"] = kwargs.get("engine_client") or args[0]
        given["models"] = _models_in(args, kwargs)
        for renderer in renderers:
            given |= renderer(None, given)
    else:
        given |= dict(zip(("models", "online_renderer"), args, strict=False))
    if "openai_serving_render" not in accepted and (older := given.pop("openai_serving_render", None)):
        given.setdefault("online_renderer", older)
    if "chat_template" not in accepted:
        own = given["online_renderer"] = copy.copy(given["online_renderer"])
        own.renderer, given = _with_template(own.renderer, given), _without(given, TEMPLATE)
    return build(init, functools.partial(init, service), given)


def _models_in(args: tuple[Any, ...], kwargs: Arguments) -> Any:
    """Their position has changed."""
    models = kwargs.get("models") or next((each for each in args if hasattr(each, "base_model_paths")), None)
    if models is None:
        raise TypeError("missing the required argument 'models'")
    return models


def adapt_pooling(cls: Any, own: Fix, edits: Edits) -> None:
    methods = next(each for path, each in POOLING.items() if path.endswith(f":{cls.__name__}"))
    lost = {name: reply for name, reply in methods.items() if not members.definer(cls, name)}
    takes_one_template = any("chat_template_config" in accepted_keywords(base) for base in cls.__mro__[:-1])

    def init(wrapped: Function, service: Any, /, *args: Any, **kwargs: Any) -> Any:
        is_old = "chat_template_config" not in kwargs if takes_one_template else _has_config(args, kwargs)
        if not is_old or not own.is_asked_for():
            return wrapped(service, *args, **kwargs)
        notices.legacy_use(f"the old arguments of {cls.__name__}", "those of today")
        engine = args[0] if args else kwargs["engine_client"]
        if lost and engine.model_config.pooler_config is None:  # Servers built every class, whatever the model.
            return None
        settings = _pooling_settings(wrapped, engine, kwargs) if takes_one_template else kwargs
        return wrapped(service, engine, _models_in(args, kwargs), **_without(settings, _BY_POSITION))

    intercept(cls, "__init__", init, edits)
    for name, reply in lost.items():
        members.add(cls, Member(name, own.change.last, _answering(cls.__module__, reply).__get__), edits)


def _has_config(args: tuple[Any, ...], kwargs: Arguments) -> bool:
    """Whether the model's config comes after the engine."""
    return "model_config" in kwargs or any(hasattr(each, "hf_config") for each in args[1:2])


def _pooling_settings(init: Function, engine: Any, kwargs: dict[str, Any]) -> dict[str, Any]:
    given = {"request_logger": None, "chat_template": kwargs.pop("score_template", None), **kwargs}
    settings = _without(given, (*TEMPLATE, *_UNNEEDED, "openai_serving_render", "supported_tasks"))
    settings["chat_template_config"] = _template_config(given)
    if "supported_tasks" in accepted_keywords(init):
        settings["supported_tasks"] = kwargs.get("supported_tasks") or tuple(tasks_of(engine.model_config))
    settings.pop("use_gpu_for_pooling_score", None)  # It chose where the same scores were computed.
    return settings


def _answering(module: str, reply: str) -> Any:
    async def answer(service: Any, request: Any, raw_request: Any = None) -> Any:
        if not hasattr(service, "engine_client"):
            raise ValueError('This engine generates. For this endpoint, start one with runner="pooling".')
        response = await service(request, raw_request)
        model = getattr(importlib.import_module(module.replace(".serving", ".protocol")), reply)
        return model.model_validate_json(response.body) if hasattr(response, "body") else response

    return wrapper_of(answer, returning_errors)
