"""A named or required ``tool_choice`` held the model to the tool's schema, on any server."""

from __future__ import annotations

import os
from typing import Any

from aliasing import behaviours
from aliasing.changes import serving
from aliasing.patching.edits import Edits, Found, NotNeeded
from aliasing.patching.wrappers import Function, wrap_method, wraps

_TAGS = "VLLM_ENFORCE_STRICT_TOOL_CALLING"


def constrain_as_json(found: Found, edits: Edits) -> None:
    """vLLM still has the old way, behind a variable."""
    table = found.module.environment_variables
    if (own := table.get(_TAGS)) is None:
        raise NotNeeded("this vLLM has no structural tags for tools")
    edits.put(table, _TAGS, lambda: own() and (_TAGS in os.environ or not behaviours.restores(serving.TOOL_FORMAT)))


def hold_to_schemas(found: Found, edits: Edits) -> None:
    """With structural tags, the arguments of a tool that does not say ``strict`` are left free."""

    def wrap(get: Function) -> Function:
        @wraps(get)
        def get_structural_tag(self: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
            if request.tool_choice not in (None, "auto", "none") and hasattr(request, "messages"):
                request = request.model_copy(update={"tools": [_strict(each) for each in request.tools or ()]})
            return get(self, request, *args, **kwargs)

        return get_structural_tag

    wrap_method(found.value, "get_structural_tag", edits, wrap)


def _strict(tool: Any) -> Any:
    if getattr(getattr(tool, "function", None), "strict", False) is not None:
        return tool
    return tool.model_copy(update={"function": tool.function.model_copy(update={"strict": True})})


def serve_without_parser(found: Found, edits: Edits) -> None:
    def wrap(get: Function) -> Function:
        @wraps(get)
        def get_tool_parser(*args: Any, **kwargs: Any) -> Any:
            parser = get(*args, **kwargs)
            return _chosen_only() if parser is None and behaviours.restores(serving.TOOL_PARSER) else parser

        return get_tool_parser

    wrap_method(found.value, "get_tool_parser", edits, wrap)


def _chosen_only() -> type:
    from vllm.tool_parsers import ToolParser

    class ChosenToolsOnly(ToolParser):  # type: ignore[misc]
        """vLLM's base class does all that a named or required choice needs."""

        def adjust_request(self, request: Any) -> Any:
            if request.tools and request.tool_choice == "auto":
                raise ValueError('"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser')
            return super().adjust_request(request)

        def extract_tool_calls_streaming(
            self, previous_text: str, current_text: str, delta_text: str, *_: Any, **__: Any
        ) -> Any:
            from vllm.entrypoints.openai.protocol import DeltaMessage

            return DeltaMessage(content=delta_text)

        def extract_tool_calls(self, model_output: str, request: Any) -> Any:
            from vllm.entrypoints.openai.protocol import ExtractedToolCallInformation

            return ExtractedToolCallInformation(tools_called=False, tool_calls=[], content=model_output)

    return ChosenToolsOnly
