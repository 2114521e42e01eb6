"""The OpenAI server's classes, for programs that build a server of their own."""

from typing import Any

from aliasing.changes import declare
from aliasing.plan.change import Arguments

_OPENAI = "vllm.entrypoints.openai"
_OWN_CONFIG = "the engine's own is used"


def _has_config_second(args: tuple[Any, ...], kwargs: Arguments) -> bool:
    return any(base.__name__ in ("ModelConfig", "VllmConfig") for base in args[1].__class__.__mro__)


state = declare(f"{_OPENAI}.api_server:init_app_state", "serving")
state.unused("vllm_config", "0.11.0", _OWN_CONFIG)
_example = "vllm_config = mock.Mock(spec=vllm.config.VllmConfig)\ninit_app_state(None, vllm_config, None, None)"
state.reorder("0.11.0", "engine_client vllm_config state args", when=_has_config_second, example=_example)

models = declare(f"{_OPENAI}.serving_models:OpenAIServingModels", "serving")
models.unused("model_config", "0.11.0", _OWN_CONFIG)
models.reorder("0.11.0", "engine_client model_config base_model_paths")

for kind, module, rest in (("Chat", "chat", "response_role"), ("Completion", "completion", "")):
    service = declare(f"{_OPENAI}.serving_{module}:OpenAIServing{kind}", "serving")
    service.unused("model_config", "0.11.0", _OWN_CONFIG)
    service.reorder("0.11.0", f"engine_client model_config models {rest}")
    service.unused("log_error_stack", "0.17.1", "it is passed to the renderer")
    for name, last in (("openai_serving_render", "0.17.1"), ("online_renderer", "0.24.0")):
        service.add(name, last, "one is built from the same settings", adapter=f"requests.serving:{name}")

GUIDED = ("guided_json", "guided_regex", "guided_choice", "guided_grammar")

for name, prompt in (("ChatCompletionRequest", "messages=[]"), ("CompletionRequest", "prompt='a'")):
    request = declare(f"{_OPENAI}.protocol:{name}", "serving", {"": "requests.serving:adapt_request"})
    for field in (*GUIDED, "guided_whitespace_pattern"):
        _example = f"{name}({prompt}, {field}='a')"
        request.translate(field, "0.11.2", "structured_outputs", None, by_hook=True, example=_example)
