"""The helpers that turn messages into a prompt."""

import dataclasses
from typing import Any

from aliasing.libraries import ON_DEMAND, declare, fix
from aliasing.libraries.vllm.stand_ins.chats import model_config
from aliasing.patching.fixes import OLD_WORK, WORK, always
from aliasing.patching.wrappers import Function
from aliasing.runtime import callers

_UTILS = "vllm.entrypoints.chat_utils"

for name, order in (
    ("resolve_hf_chat_template", "None, None"),
    ("resolve_chat_template_content_format", ""),
):
    # From 0.15 to 0.21, vLLM's own shim serves the first under its old name, and the general rules would not see that.
    resolve = declare(f"{_UTILS}:{name}", "llm" if order else ON_DEMAND)
    _tokenizer = "mock.Mock(name_or_path='a')"
    _arguments = f"{_tokenizer}, 'a', None" if order else f"'a', None, 'string', {_tokenizer}"
    _example = f"\n{name}({_arguments}, trust_remote_code=False)"
    resolve.unused("trust_remote_code", "0.10.0", "the model's configuration has it", example=_example)
    _why = "a stand-in is passed, which names the tokenizer's folder"
    resolve.add("model_config", "0.8.5.post1", _why, adapter=model_config, example=_example)

parse = declare(f"{_UTILS}:parse_chat_messages", "llm")
parse.unused("tokenizer", "0.12.0", "messages are parsed without one")
parse.reorder(
    "0.12.0",
    "messages model_config tokenizer content_format",
    when=lambda args, kwargs: not isinstance(args[2], str),
    example="\nparse_chat_messages([], None, None, 'string')",
)
parse.result("0.10.1.1", "it has gained the ids of the media, at its end", lambda result: result[:2])

for name, why in (
    ("apply_hf_chat_template", "a stand-in calls safe_apply_chat_template"),
    ("parse_chat_messages_futures", "a stand-in calls parse_chat_messages"),
):
    declare(f"{_UTILS}:{name}").stand_in("0.14.1", why, "chats")


@fix(
    "developer-messages",
    "vllm.renderers.hf:_detect_developer_role_support",
    last="0.22.1",
    audience=OLD_WORK,
    patch="llm",
    example='llm.chat([{"role": "developer", "content": "Be brief."}])',
)
def keep_developer_role(wrapped: Function, template: str) -> bool:
    """The role "developer" went to the template as it is, and was not made "system"."""
    return True


@fix(
    "reasoning-of-an-earlier-turn",
    f"{_UTILS}:_parse_chat_message_content",
    last="0.15.1",
    audience=WORK,
    patch="llm",
    example='llm.chat([*history, {"role": "assistant", "reasoning_content": plan, "content": answer}, question])',
    needs=always,
)
def pass_reasoning(wrapped: Function, message: Any, *args: Any, **kwargs: Any) -> Any:
    """A message's ``reasoning_content`` reached the chat template. Until 0.11.0, no reasoning did."""
    if callers.behind().predates("0.11.0"):
        message = {**message, "reasoning": None, "reasoning_content": None}
    elif message.get("reasoning") is None:
        message = {**message, "reasoning": message.get("reasoning_content")}
    return wrapped(message, *args, **kwargs)


@fix(
    "reasoning-effort",
    "vllm.entrypoints.openai.protocol:ChatCompletionRequest.build_chat_params",
    "vllm.entrypoints.openai.protocol:ResponsesRequest.build_chat_params",
    last="0.21.0",
    audience=OLD_WORK,
    patch="serving",
    example='{"reasoning_effort": "low"}',
)
def leave_thinking(wrapped: Function, request: Any, /, *args: Any, **kwargs: Any) -> Any:
    """It did not set the template's ``enable_thinking``, and so did not outrank the server's choice."""
    params = wrapped(request, *args, **kwargs)
    if "enable_thinking" not in (getattr(request, "chat_template_kwargs", None) or {}):
        params.chat_template_kwargs.pop("enable_thinking", None)
    return params


@fix(
    "reasoning-effort-in-a-renderer",
    "vllm.renderers.base:BaseRenderer.resolve_chat_params",
    last="0.21.0",
    audience=OLD_WORK,
    patch="serving",
    example='{"reasoning_effort": "low"}',
)
def pass_only_the_effort(wrapped: Function, renderer: Any, chat_params: Any, **kwargs: Any) -> Any:
    """It did not set ``enable_thinking``, which the renderer does from 0.36."""
    if effort := getattr(chat_params, "reasoning_effort", None):
        own = {**chat_params.chat_template_kwargs, "reasoning_effort": effort}
        chat_params = dataclasses.replace(chat_params, chat_template_kwargs=own, reasoning_effort=None)
    return wrapped(renderer, chat_params, **kwargs)
