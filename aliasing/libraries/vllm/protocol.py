"""What the server's clients send and get: requests, replies and metrics. A server cannot date its clients."""

import copy
import operator
from collections.abc import Iterator
from typing import Any

from aliasing.libraries import declare, fix
from aliasing.patching import members
from aliasing.patching.edits import Edits, Found
from aliasing.patching.fixes import CALLERS, HTTP_CLIENTS, OLD_WORK, always
from aliasing.patching.members import Member
from aliasing.patching.wrappers import Function, wrap
from aliasing.runtime import callers

_OPENAI, _POOLING = "vllm.entrypoints.openai", "vllm.entrypoints.pooling"

#: For each old field of a request, that of its structured_outputs.
CONSTRAINTS = {f"guided_{name}": name for name in ("json", "regex", "choice", "grammar", "whitespace_pattern")}

requests = {}
for name, prompt in (("ChatCompletionRequest", "messages=[]"), ("CompletionRequest", "prompt='a'")):
    request = requests[name] = declare(f"{_OPENAI}.protocol:{name}", "serving")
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
ALL_CALLS = request.behaviour(
    "parallel_tool_calls", "0.11.2", "it is ignored, and every call is returned", '{"parallel_tool_calls": false}'
)
USAGE = request.behaviour(
    "stream_options.include_usage",
    "0.17.1",
    "it is true unless the options say otherwise",
    '{"stream": true, "stream_options": {}}',
)

for name in ("ChatMessage", "DeltaMessage"):
    message = declare(f"{_OPENAI}.protocol:{name}", "replies")
    _example = f"{name}(role='assistant', reasoning_content='a').reasoning_content"
    message.translate("reasoning_content", "0.15.1", "reasoning", by_hook=True, example=_example)

error = declare(f"{_OPENAI}.protocol:ErrorResponse", "serving")
_example = "ErrorResponse(message='a', type='b', param=None, code=400)"
for name in ("message", "type", "param", "code"):
    error.translate(name, "0.10.0", f"error.{name}", by_hook=True, example=_example)

metrics = declare("vllm.v1.metrics.prometheus", "metrics")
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


_REQUESTS = [each.path for each in requests.values()]


@fix(
    "lost-fields-over-http",
    *_REQUESTS,
    last="0.30.0",
    audience=HTTP_CLIENTS,
    patch="serving",
    example='{"guided_choice": ["yes", "no"]}',
    early=True,
    needs=always,
    setup=True,
)
def honour_lost_fields(found: Found, edits: Edits) -> None:
    """A field that a request has lost is honoured, or the request is rejected. vLLM would ignore it."""
    from aliasing.libraries.vllm.parts.requests import adapt_request

    adapt_request(found, edits)


@fix(
    "lost-attributes-of-a-request",
    *_REQUESTS,
    last="0.30.0",
    audience=CALLERS,
    patch="serving",
    example="request.guided_json = schema",
    needs=always,
    setup=True,
)
def serve_lost_fields(found: Found, edits: Edits) -> None:
    """Tool parsers and servers read and assigned those fields."""
    from aliasing.libraries.vllm.parts.requests import add_lost_fields

    add_lost_fields(found, edits)


@fix(
    "pooling-switches-over-http",
    f"{_POOLING}.base.protocol:PoolingBasicRequestMixin",
    last="0.15.1",
    audience=HTTP_CLIENTS,
    patch="serving",
    example='{"input": "a", "normalize": false}',
    early=True,
    needs=lambda found: "normalize" not in getattr(found.module, "EmbedRequestMixin", found.value).model_fields,
    setup=True,
)
def honour_switches(found: Found, edits: Edits) -> None:
    """A pooling request had ``normalize``, ``activation`` and ``softmax``, each for some endpoints."""
    from aliasing.libraries.vllm.parts.requests import adapt_pooling

    adapt_pooling(found, edits)


@fix(
    "reasoning-content",
    f"{_OPENAI}.protocol:ChatMessage",
    f"{_OPENAI}.protocol:DeltaMessage",
    last="0.15.1",
    audience=HTTP_CLIENTS,
    patch="replies",
    example='reply["choices"][0]["message"]["reasoning_content"]',
    early=True,
    needs=lambda found: "reasoning_content" not in found.value.model_fields,
    setup=True,
)
def send_reasoning_content(found: Found, edits: Edits) -> None:
    """A message had its reasoning as ``reasoning_content``. It now has both names."""
    from aliasing.libraries.vllm.parts.schemas import amend

    cls, is_whole = found.value, found.name == "ChatMessage"  # A part of a stream leaves out what is not set.

    def write(message: Any, data: dict[str, Any]) -> None:
        if "reasoning" in data:
            data["reasoning_content"] = data["reasoning"]
            if is_whole:
                data.setdefault("tool_calls", [])

    amend(cls, edits, _take_reasoning, write)
    alias = property(operator.attrgetter("reasoning"), lambda message, text: setattr(message, "reasoning", text))
    edits.set(cls, "reasoning_content", alias)


def _take_reasoning(cls: type, data: dict[str, Any]) -> dict[str, Any]:
    if "reasoning_content" not in data:
        return data
    rest = {key: value for key, value in data.items() if key != "reasoning_content"}
    return {**rest, "reasoning": data["reasoning_content"] if data.get("reasoning") is None else data["reasoning"]}


@fix(
    "flat-errors",
    error.path,
    last="0.10.0",
    audience=OLD_WORK,
    patch="serving",
    example='reply.json()["message"]',
    needs=lambda found: "error" in found.value.model_fields,
    setup=True,
)
def keep_errors_flat(found: Found, edits: Edits) -> None:
    """An error had its fields at the top. It has them there too, beside "error"."""
    from aliasing.libraries.vllm.parts.schemas import amend

    names, last = ("message", "type", "param", "code"), keep_errors_flat.change.last

    def read(cls: type, data: dict[str, Any]) -> dict[str, Any]:
        is_flat = "error" not in data and callers.behind().may_use(last)  # A validator of vLLM's lies in between.
        return {"error": {key: data[key] for key in names if key in data}} if is_flat else data

    def write(reply: Any, data: dict[str, Any]) -> None:
        if keep_errors_flat.is_asked_for():
            data.update(data.get("error", {}), object="error")

    amend(found.value, edits, read, write)
    for name in names:
        members.add(found.value, Member(name, last, members.getting(f"error.{name}")), edits)


@fix(
    "old-metric-names",
    metrics.path,
    last="0.14.1",
    audience=HTTP_CLIENTS,
    patch="metrics",
    example="vllm:gpu_cache_usage_perc",
    early=True,
    needs=always,
    setup=True,
)
def export_old_names(found: Found, edits: Edits) -> None:
    """Each renamed metric is exported under its old name too. It is copied as it is scraped, so no request pays."""
    old_names = {change.new: change.name for change in metrics.changes if change.action == "translate"}

    def collect(wrapped: Function, registry: Any) -> Iterator[Any]:
        families = list(wrapped(registry))
        yield from families
        names = {family.name for family in families}
        for family in families:
            if (old := old_names.get(family.name)) and old not in names:
                yield _renamed(family, old)

    wrap(found.module.CollectorRegistry, "collect", collect, edits)


def _renamed(family: Any, name: str) -> Any:
    twin = copy.copy(family)
    twin.name = name
    twin.samples = [each._replace(name=name + each.name.removeprefix(family.name)) for each in family.samples]
    return twin
