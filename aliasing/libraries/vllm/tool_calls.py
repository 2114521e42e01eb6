"""A named or required ``tool_choice`` held the model to the tool's schema, on any server."""

import os
from typing import Any

from aliasing.libraries import fix, resolvers
from aliasing.patching.edits import Edits, Found
from aliasing.patching.fixes import OLD_WORK, always
from aliasing.patching.wrappers import Function

_TAGS = "VLLM_ENFORCE_STRICT_TOOL_CALLING"
_OPENAI = "vllm.entrypoints.openai"


@fix(
    "chosen-tool-as-json",
    "vllm.envs",
    last="0.23.0",
    audience=OLD_WORK,
    patch="serving",
    example='tool_choice="required"',
    needs=lambda found: _TAGS in found.module.environment_variables,
    setup=True,
)
def constrain_as_json(found: Found, edits: Edits) -> None:
    """A chosen tool's call was generated as plain JSON, without the model's tags. vLLM has that behind a variable."""
    table = found.module.environment_variables
    own = table[_TAGS]
    edits.put(table, _TAGS, lambda: own() and (_TAGS in os.environ or not constrain_as_json.is_asked_for()))


@fix(
    "chosen-tool-strict",
    f"{_OPENAI}.tool_parsers.abstract_tool_parser:ToolParser.get_structural_tag",
    last="0.23.0",
    audience=OLD_WORK,
    patch="serving",
    example='tool_choice={"type": "function", "function": {"name": "search"}}',
    needs=always,
)
def hold_to_schemas(wrapped: Function, parser: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
    """A chosen tool's arguments followed its schema, though it did not say ``strict``."""
    if request.tool_choice not in (None, "auto", "none") and hasattr(request, "messages"):
        request = request.model_copy(update={"tools": [_strict(each) for each in request.tools or ()]})
    return wrapped(parser, request, *args, **kwargs)


def _strict(tool: Any) -> Any:
    if getattr(getattr(tool, "function", None), "strict", False) is not None:
        return tool
    return tool.model_copy(update={"function": tool.function.model_copy(update={"strict": True})})


@fix(
    "chosen-tool-with-no-parser",
    "vllm.parser.parser_manager:ParserManager.get_tool_parser",
    last="0.13.0",
    audience=OLD_WORK,
    patch="serving",
    example="vllm serve MODEL",
)
def serve_without_parser(wrapped: Function, /, *args: Any, **kwargs: Any) -> Any:
    """The server needed no --tool-call-parser for a chosen tool."""
    return wrapped(*args, **kwargs) or _chosen_only()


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
            return resolvers.fetch(f"{_OPENAI}.protocol:DeltaMessage")(content=delta_text)

        def extract_tool_calls(self, model_output: str, request: Any) -> Any:
            information = resolvers.fetch(f"{_OPENAI}.protocol:ExtractedToolCallInformation")
            return information(tools_called=False, tool_calls=[], content=model_output)

    return ChosenToolsOnly
