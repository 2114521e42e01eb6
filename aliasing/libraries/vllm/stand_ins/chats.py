"""The helpers that prepare a chat, and what is done to its messages."""

from __future__ import annotations

import types
from typing import Any

from aliasing.plan.change import Arguments
from aliasing.runtime import callers


def model_config(trusts: Any, given: Arguments) -> Arguments:
    """As much of one as choosing a template needs."""
    name = given["tokenizer"].name_or_path
    known = {"model": name, "tokenizer": name, "hf_config": types.SimpleNamespace(model_type="")}
    unset = dict.fromkeys(("revision", "tokenizer_revision", "code_revision"))
    trusts = bool(given.get("trust_remote_code"))
    return {"model_config": types.SimpleNamespace(**known, **unset, trust_remote_code=trusts)}


def apply_hf_chat_template(
    tokenizer: Any,
    conversation: Any,
    chat_template: str | None,
    tools: Any = None,
    *,
    tokenize: bool = False,
    **kwargs: Any,
) -> Any:
    from vllm.renderers.hf import safe_apply_chat_template

    given = {"tokenizer": tokenizer, "trust_remote_code": kwargs.pop("trust_remote_code", False)}
    config = kwargs.pop("model_config", None) or model_config(None, given)["model_config"]
    options = {"tools": tools, "chat_template": chat_template, "tokenize": tokenize}
    return safe_apply_chat_template(config, tokenizer, conversation, **options, **kwargs)


def parse_chat_messages_futures(messages: Any, model_config: Any, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
    """The media are fetched at once, and only handed over later."""
    from vllm.entrypoints.chat_utils import parse_chat_messages

    kind = kwargs.get("content_format") or next((each for each in args if isinstance(each, str)), "string")
    conversation, media, *ids = parse_chat_messages(messages, model_config, content_format=kind)

    async def later() -> Any:
        return media

    has_no_ids = callers.direct().predates("0.10.1.1")
    return (conversation, later()) if has_no_ids else (conversation, later(), *ids)
