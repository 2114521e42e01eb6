"""Names of the server that are gone, made of what took their place."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable
from typing import Any

from aliasing.libraries.resolvers import fetch
from aliasing.libraries.vllm.parts.services import build
from aliasing.libraries.vllm.stand_ins.writes import StandIn

_POOLING = {
    "OpenAIServingEmbedding": ("embed", "ServingEmbedding"),
    "OpenAIServingPooling": ("pooling", "ServingPooling"),
    "ServingScores": ("scoring", "ServingScores"),
}
#: One from each module that now has a router of its own.
_ROUTES = (
    *("health", "show_version", "show_available_models", "tokenize", "create_chat_completion", "create_completion"),
    *("create_embedding", "create_pooling", "create_score"),
)
#: By its id, each route that the router started with, and the router that vLLM has it on.
_sources: dict[int, tuple[Any, Any]] = {}


def __getattr__(name: str) -> Any:
    """Each imports a part of the server, so only what is asked for is made."""
    if name in _POOLING:
        folder, new = _POOLING[name]
        value = getattr(importlib.import_module(f"vllm.entrypoints.pooling.{folder}.serving"), new)
    elif name == "ScoreRequest":
        protocol = sys.modules[fetch("vllm.entrypoints.pooling.score.protocol:ScoreResponse").__module__]
        value = vars(protocol).get("ScoreTextRequest") or protocol.ScoreRequest
    elif name in ("router", "OpenAIServingRender"):
        value = _router() if name == "router" else _render()
    else:
        raise AttributeError(name)
    return globals().setdefault(name, value)


def _router() -> Any:
    """It holds vLLM's own route objects. What is added to it or taken from it is carried over when an app is built."""
    from fastapi import APIRouter

    router = APIRouter()
    for name in _ROUTES:
        source = sys.modules[fetch(f"vllm.entrypoints.openai.api_server:{name}").__module__].router
        _sources.update({id(route): (route, source) for route in source.routes})
    router.routes.extend(route for route, _ in _sources.values())
    return router


def with_changed_routes(build_app: Callable[[], Any]) -> Any:
    from fastapi import APIRouter

    routes = globals()["router"].routes
    kept = set(map(id, routes))
    for route, source in (each for key, each in _sources.items() if key not in kept):
        source.routes[:] = [each for each in source.routes if each is not route]
    app = build_app()
    app.include_router(APIRouter(routes=[route for route in routes if id(route) not in _sources]))
    return app


def _render() -> type:
    from vllm.renderers.online_renderer import OnlineRenderer

    class OpenAIServingRender(OnlineRenderer, metaclass=StandIn):  # type: ignore[misc]
        def __init__(self, model_config: Any, renderer: Any, *args: Any, **settings: Any) -> None:
            build(OnlineRenderer, super().__init__, {"model_config": model_config, "renderer": renderer, **settings})

    return OpenAIServingRender
