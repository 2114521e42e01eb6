"""The OpenAI server's classes, for programs that build a server of their own."""

from typing import Any

from aliasing.imports.locate import locate
from aliasing.libraries import declare, fix, since
from aliasing.libraries.vllm.parts import services
from aliasing.patching.callees import accepted_keywords
from aliasing.patching.edits import Edits, Found
from aliasing.patching.fixes import CALLERS, WORK
from aliasing.patching.wrappers import Function
from aliasing.plan.change import Arguments, Refused, Target

_OPENAI, _POOLING = "vllm.entrypoints.openai", "vllm.entrypoints.pooling"
_MOCK = 'own = mock.MagicMock(**{"model_config.max_model_len": 8})'
_OWN_CONFIG = "the engine's own is used"


def _has_config_second(args: tuple[Any, ...], kwargs: Arguments) -> bool:
    return any(base.__name__ in ("ModelConfig", "VllmConfig") for base in args[1].__class__.__mro__)


def _goes_with_the_template(value: Any, given: Arguments) -> Arguments:
    if "chat_template" not in given:
        raise Refused("chat_template is missing")
    return {}


def _declare_template(call: Target, names: tuple[str, ...], given: str, **details: Any) -> None:
    """``given`` are the other arguments of an example. The first name's adapter takes them all."""
    for name in names:
        value = "" if name == "chat_template" else f", {name}={'auto' if name.endswith('format') else None!r}"
        example = f"{_MOCK}\n{call.name}({given}, request_logger=None, chat_template=None{value})"
        own = details if name == "chat_template" or "by_hook" in details else {"convert": _goes_with_the_template}
        call.translate(name, "0.35.0", "the chat_template_config of its renderer", example=example, **own)


for path in ("online_renderer:OnlineRenderer", "online_derenderer:OnlineDerenderer"):
    renderer = declare(f"vllm.renderers.{path}", "serving")
    _declare_template(renderer, services.TEMPLATE, "own, own", adapter=services.template_of_a_renderer)

state = declare(f"{_OPENAI}.api_server:init_app_state", "serving")
state.unused("vllm_config", "0.11.0", _OWN_CONFIG)
_example = "vllm_config = mock.Mock(spec=vllm.config.VllmConfig)\ninit_app_state(None, vllm_config, None, None)"
state.reorder("0.11.0", "engine_client vllm_config state args", when=_has_config_second, example=_example)

models = declare(f"{_OPENAI}.serving_models:OpenAIServingModels", "serving")
models.unused("model_config", "0.11.0", _OWN_CONFIG)
models.reorder("0.11.0", "engine_client model_config base_model_paths")

for kind, module, rest in (("Chat", "chat", "response_role"), ("Completion", "completion", "")):
    service = declare(f"{_OPENAI}.serving_{module}:OpenAIServing{kind}", "serving")
    service.translate("openai_serving_render", "0.24.0", "online_renderer")
    service.unused("model_config", "0.11.0", _OWN_CONFIG)
    service.reorder("0.11.0", f"engine_client model_config models {rest}")
    service.unused("log_error_stack", "0.17.1", "it is passed to the renderer")
    for name, last in (("openai_serving_render", "0.17.1"), ("online_renderer", "0.24.0")):
        service.add(name, last, "one is built from the same settings", adapter=getattr(services, name))
    if kind == "Chat":
        _given = 'own, own, "assistant", online_renderer=own'
        _declare_template(service, services.TEMPLATE[:-1], _given, adapter=services.template_of_a_service)

tokenization = declare(f"{_OPENAI}.serving_tokenization:OpenAIServingTokenization", "serving")
_example = f"{_MOCK}\nOpenAIServingTokenization(engine_client=own, model_config=None, models=own)"
for name, last in since("model_config@0.11.0 engine_client@0.23.0"):
    tokenization.translate(name, last, "a renderer, built from the same settings", by_hook=True, example=_example)
_declare_template(tokenization, services.TEMPLATE[:-1], "models=own, online_renderer=own", by_hook=True)

for path, last, new in (
    (f"{_POOLING}.embed.serving:OpenAIServingEmbedding", "0.17.1", "it is ServingEmbedding, with its old methods"),
    (f"{_POOLING}.pooling.serving:OpenAIServingPooling", "0.19.1", "it is ServingPooling, with its old methods"),
    (f"{_POOLING}.score.serving:ServingScores", "0.19.1", "it is the new ServingScores, with its old methods"),
    ("vllm.entrypoints.serve.render.serving:OpenAIServingRender", "0.24.0", "a stand-in builds an OnlineRenderer"),
    (f"{_OPENAI}.protocol:ScoreRequest", "0.11.2", "it is ScoreTextRequest, since the name became that of a union"),
    (f"{_OPENAI}.api_server:router", "0.15.1", "a stand-in includes the routers of the endpoints that it had"),
):
    declare(path).stand_in(last, new, "server")


@fix(
    "errors-returned",
    f"{_OPENAI}.serving_chat:OpenAIServingChat.create_chat_completion",
    f"{_OPENAI}.serving_completion:OpenAIServingCompletion.create_completion",
    f"{tokenization.path}.create_tokenize",
    last="0.17.1",
    audience=WORK,  # An old app may also mount vLLM's own routes, without the handlers that they now need.
    patch="serving",
    example="isinstance(await chat.create_chat_completion(request), ErrorResponse)",
    needs=lambda found: locate("vllm.exceptions"),
)
def return_errors(wrapped: Function, /, *args: Any, **kwargs: Any) -> Any:
    """A bad request gave an ErrorResponse. It now raises, and only vLLM's own app makes a 400 of that."""
    return services.returning_errors(wrapped, *args, **kwargs)


@fix(
    "tokenization-from-an-engine",
    f"{tokenization.path}.__init__",
    last="0.35.0",
    audience=CALLERS,
    patch="serving",
    example="OpenAIServingTokenization(engine, model_config, models, request_logger=None)",
    needs=lambda found: "model_config" not in accepted_keywords(found.value),
)
def build_tokenization(wrapped: Function, /, *args: Any, **kwargs: Any) -> Any:
    """It took the engine, its config and the models. It now takes a renderer, which has the chat template too."""
    return services.init_tokenization(wrapped, *args, **kwargs)


@fix(
    "pooling-services",
    *(f"{_POOLING}.{path}" for path in services.POOLING),
    last="0.19.1",
    audience=CALLERS,
    patch="serving",
    example="await OpenAIServingEmbedding(engine, config, models, …).create_embedding(request)",
    needs=lambda found: "model_config" not in accepted_keywords(found.value),
    setup=True,
)
def old_pooling_services(found: Found, edits: Edits) -> None:
    """The classes of the pooling endpoints took a config and a chat template, and had a method for each endpoint."""
    services.adapt_pooling(found.value, old_pooling_services, edits)
