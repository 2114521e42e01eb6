"""The OpenAI server's classes, for programs that build a server of their own.

Since 0.18 the chat and completion classes need a renderer. Since 0.12 a request's ``guided_*`` fields are accepted and
ignored.
"""

from __future__ import annotations

from typing import Any

from aliasing import notices
from aliasing.changes.serving import GUIDED
from aliasing.patching.callees import accepted_keywords
from aliasing.patching.edits import Edits, Found
from aliasing.patching.wrappers import Function, wrap_method, wraps
from aliasing.plan.change import Arguments


def openai_serving_render(value: None, given: Arguments) -> Arguments:
    from vllm.entrypoints.serve.render.serving import OpenAIServingRender

    return {"openai_serving_render": _renderer(OpenAIServingRender, given)}


def online_renderer(value: None, given: Arguments) -> Arguments:
    from vllm.renderers.online_renderer import OnlineRenderer

    return {"online_renderer": _renderer(OnlineRenderer, given)}


def _renderer(cls: type, given: Arguments) -> Any:
    """As ``init_app_state`` builds it, from the same settings as the class is given."""
    if missing := {"engine_client", "models"} - given.keys():
        raise TypeError(f"missing the required argument {min(missing)!r}")
    settings = {"request_logger": None, "chat_template": None, "chat_template_content_format": "auto", **given}
    settings["model_registry"] = getattr(given["models"], "registry", None)
    for part in ("model_config", "renderer", "io_processor"):
        settings[part] = getattr(given["engine_client"], part, None)
    return cls(**{key: value for key, value in settings.items() if key in accepted_keywords(cls)})


def adapt_request(found: Found, edits: Edits) -> None:
    if "guided_json" not in found.value.model_fields:
        wrap_method(found.value, "to_sampling_params", edits, _with_guidance)


def _with_guidance(to_sampling_params: Function) -> Function:
    @wraps(to_sampling_params)
    def wrapper(self: Any, *args: Any, **kwargs: Any) -> Any:
        params = to_sampling_params(self, *args, **kwargs)
        extra = self.__pydantic_extra__
        if extra and any(extra.get(name) is not None for name in GUIDED):
            from aliasing.adapters.requests.guided import constrain

            notices.legacy_use(f"{type(self).__name__}(guided_*=)", "structured_outputs")
            if params.structured_outputs is not None:
                raise ValueError("A request may have only one of guided_*, structured_outputs and response_format.")
            names = (*GUIDED, "guided_whitespace_pattern")
            return constrain(params, {name: extra.get(name) for name in names})
        return params

    return wrapper
