"""The OpenAI server's classes, for programs that build a server of their own."""

from typing import Any

from aliasing.changes import declare, since
from aliasing.plan.change import Arguments

_OPENAI, _POOLING = "vllm.entrypoints.openai", "vllm.entrypoints.pooling"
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
    _HOOKS = {"": "server.services:return_errors"}
    service = declare(f"{_OPENAI}.serving_{module}:OpenAIServing{kind}", "serving", _HOOKS)
    service.translate("openai_serving_render", "0.24.0", "online_renderer")
    service.unused("model_config", "0.11.0", _OWN_CONFIG)
    service.reorder("0.11.0", f"engine_client model_config models {rest}")
    service.unused("log_error_stack", "0.17.1", "it is passed to the renderer")
    for name, last in (("openai_serving_render", "0.17.1"), ("online_renderer", "0.24.0")):
        service.add(name, last, "one is built from the same settings", adapter=f"server.services:{name}")

_HOOKS = {"": "server.services:adapt_tokenization"}
tokenization = declare(f"{_OPENAI}.serving_tokenization:OpenAIServingTokenization", "serving", _HOOKS)
_example = """own = mock.Mock(**{"model_config.max_model_len": 8})
OpenAIServingTokenization(engine_client=own, model_config=None, models=own)"""
for name, last in since("model_config@0.11.0 engine_client@0.23.0"):
    tokenization.translate(name, last, "a renderer, built from the same settings", by_hook=True, example=_example)

declare(f"{_POOLING}.base.serving:PoolingBaseServing", "serving", {"": "server.services:adapt_pooling"})
for path, last, new in (
    (f"{_POOLING}.embed.serving:OpenAIServingEmbedding", "0.17.1", "it is ServingEmbedding, with its old methods"),
    (f"{_POOLING}.pooling.serving:OpenAIServingPooling", "0.19.1", "it is ServingPooling, with its old methods"),
    (f"{_POOLING}.score.serving:ServingScores", "0.19.1", "it is the new ServingScores, with its old methods"),
    ("vllm.entrypoints.serve.render.serving:OpenAIServingRender", "0.24.0", "a stand-in builds an OnlineRenderer"),
    (f"{_OPENAI}.protocol:ScoreRequest", "0.11.2", "it is ScoreTextRequest, since the name became that of a union"),
    (f"{_OPENAI}.api_server:router", "0.15.1", "a stand-in includes the routers of the endpoints that it had"),
):
    declare(path).stand_in(last, new, f"server.stand_ins:{path.partition(':')[2]}")

#: For each old field of a request, that of its structured_outputs.
CONSTRAINTS = {f"guided_{name}": name for name in ("json", "regex", "choice", "grammar", "whitespace_pattern")}

requests = {}
for name, prompt in (("ChatCompletionRequest", "messages=[]"), ("CompletionRequest", "prompt='a'")):
    request = requests[name] = declare(f"{_OPENAI}.protocol:{name}", "serving", {"": "server.requests:adapt_request"})
    for field, value in {
        **dict.fromkeys(CONSTRAINTS, "'a'"),
        "guided_choice": "['a']",
        "structural_tag": "None",
    }.items():
        _example = f"{name}({prompt}, {field}={value})"
        request.translate(field, "0.11.2", "structured_outputs", None, by_hook=True, example=_example)
    _example = f"{name}({prompt}, best_of=2)"
    request.translate("best_of", "0.11.2", "a larger n, and a choice", None, by_hook=True, example=_example)
    _example = f"{name}({prompt}, guided_decoding_backend='xgrammar')"
    _why = "the engine chooses the backend"
    request.translate("guided_decoding_backend", "0.11.2", "", None, why=_why, by_hook=True, example=_example)
    _why, _example = "a request over HTTP may not name code", f"{name}({prompt}, logits_processors=['a'])"
    request.refuse("logits_processors", "0.16.0", _why, None, [], by_hook=True, example=_example)
    convert = request.method("to_sampling_params")
    convert.translate("default_max_tokens", "0.9.1", "max_tokens")
    convert.unused("logits_processor_pattern", "0.16.0", "a request can name no processor")
    convert.reorder(
        "0.16.0",
        "max_tokens logits_processor_pattern default_sampling_params",
        when=lambda args, kwargs: len(args) > 2 or isinstance(args[1], str),
    )
_example = "ChatCompletionRequest(messages=[], return_assistant_tokens_mask=True)"
requests["ChatCompletionRequest"].refuse(
    "return_assistant_tokens_mask", "0.30.0", "no such mask is made", None, False, by_hook=True, example=_example
)
ALL_CALLS = request.behaviour("parallel_tool_calls", "0.11.2", "it is ignored, and every call is returned")
USAGE = request.behaviour("stream_options.include_usage", "0.17.1", "it is true unless the options say otherwise")
declare(f"{_POOLING}.base.protocol:PoolingBasicRequestMixin", "serving", {"": "server.requests:adapt_pooling"})

_HOOKS = {
    "": "server.tools:hold_to_schemas",
    "vllm.envs": "server.tools:constrain_as_json",
    "vllm.parser.parser_manager:ParserManager": "server.tools:serve_without_parser",
}
tools = declare(f"{_OPENAI}.tool_parsers.abstract_tool_parser:ToolParser", "serving", _HOOKS)
TOOL_FORMAT = tools.behaviour(
    "a chosen tool's call", "0.23.0", "it is generated as plain JSON, without the model's tags"
)
TOOL_PARSER = tools.behaviour("a chosen tool's parser", "0.13.0", "the server needs no --tool-call-parser for it")

for name in ("ChatMessage", "DeltaMessage"):
    message = declare(f"{_OPENAI}.protocol:{name}", "replies", {"": "server.replies:adapt_message"})
    _example = f"{name}(role='assistant', reasoning_content='a').reasoning_content"
    message.translate("reasoning_content", "0.15.1", "reasoning", by_hook=True, example=_example)

error = declare(f"{_OPENAI}.protocol:ErrorResponse", "serving", {"": "server.replies:adapt_error"})
_example = "ErrorResponse(message='a', type='b', param=None, code=400)"
for name in ("message", "type", "param", "code"):
    error.translate(name, "0.10.0", f"error.{name}", by_hook=True, example=_example)
FLAT_ERRORS = error.behaviour("the body of an error", "0.10.0", 'it has its fields at the top too, beside "error"')

metrics = declare("vllm.v1.metrics.prometheus", "metrics", {"": "server.metrics:export_old_names"})
metric = metrics.of("metric")
for name, last, new in (
    ("gpu_cache_usage_perc", "0.11.2", "kv_cache_usage_perc"),
    ("gpu_prefix_cache_queries", "0.11.2", "prefix_cache_queries"),
    ("gpu_prefix_cache_hits", "0.11.2", "prefix_cache_hits"),
    ("time_per_output_token_seconds", "0.14.1", "inter_token_latency_seconds"),
    ("time_in_queue_requests", "0.9.0.1", "request_queue_time_seconds"),
):
    metric.translate(f"vllm:{name}", last, f"vllm:{new}")
for name, last, use in (
    ("gpu_prefix_cache_hit_rate", "0.9.0.1", "the rate of vllm:prefix_cache_hits over that of the queries"),
    ("avg_generation_throughput_toks_per_s", "0.6.6.post1", "the rate of vllm:generation_tokens"),
    ("avg_prompt_throughput_toks_per_s", "0.6.6.post1", "the rate of vllm:prompt_tokens"),
    ("cpu_prefix_cache_hit_rate", "0.9.0.1", ""),
    ("cpu_cache_usage_perc", "0.9.0.1", ""),
    ("num_requests_swapped", "0.9.0.1", ""),
):
    metric.refuse(f"vllm:{name}", last, "the V1 engine does not measure it", use=use)
