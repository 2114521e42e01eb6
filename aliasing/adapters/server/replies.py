"""The fields that the server's replies have lost."""

from __future__ import annotations

import operator
from typing import Any

from aliasing import behaviours
from aliasing.adapters.server.schemas import Data, amend
from aliasing.changes import serving
from aliasing.patching.edits import Edits, Found, NotNeeded

_ERROR = ("message", "type", "param", "code")


def adapt_message(found: Found, edits: Edits) -> None:
    """A whole message, or a part of a stream, which leaves out what is not set."""
    cls, is_whole = found.value, found.name == "ChatMessage"
    if "reasoning_content" in cls.model_fields:
        raise NotNeeded("this vLLM still sends reasoning_content")

    def write(message: Any, data: Data) -> None:
        if "reasoning" in data:
            data["reasoning_content"] = data["reasoning"]
            if is_whole:
                data.setdefault("tool_calls", [])

    amend(cls, edits, _take_reasoning, write)
    alias = property(operator.attrgetter("reasoning"), lambda message, text: setattr(message, "reasoning", text))
    edits.set(cls, "reasoning_content", alias)


def _take_reasoning(cls: type, data: Data) -> Data:
    if "reasoning_content" not in data:
        return data
    rest = {key: value for key, value in data.items() if key != "reasoning_content"}
    return {**rest, "reasoning": data["reasoning_content"] if data.get("reasoning") is None else data["reasoning"]}


def adapt_error(found: Found, edits: Edits) -> None:
    cls = found.value
    if "error" not in cls.model_fields:
        raise NotNeeded("this vLLM's errors are still flat")

    def read(cls: type, data: Data) -> Data:
        return data if "error" in data else {"error": {key: data[key] for key in _ERROR if key in data}}

    def write(reply: Any, data: Data) -> None:
        if behaviours.restores(serving.FLAT_ERRORS):
            data.update(data.get("error", {}), object="error")

    amend(cls, edits, read, write)
    for name in _ERROR:
        edits.set(cls, name, property(operator.attrgetter(f"error.{name}")))
