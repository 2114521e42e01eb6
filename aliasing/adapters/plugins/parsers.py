"""Tool and reasoning parsers, as their managers hand them out."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from typing import Any

from aliasing import behaviours
from aliasing.changes import plugins
from aliasing.patching.edits import Edits, Found, NotNeeded
from aliasing.patching.members import definer
from aliasing.patching.wrappers import Function, wrap_method, wraps
from aliasing.runtime import notices
from aliasing.runtime.written_for import CURRENT


def adapt_manager(found: Found, edits: Edits) -> None:
    manager, kind = found.value, "tool" if found.name.startswith("Tool") else "reasoning"
    if not hasattr(manager, "lazy_parsers"):
        raise NotNeeded("this vLLM's parsers are as they were")

    def wrap(get: Function) -> Function:
        @wraps(get)
        def get_parser(*args: Any, **kwargs: Any) -> Any:
            cls = get(*args, **kwargs)
            if "_aliasing_parser" not in vars(cls) and behaviours.origin_of(cls).release != CURRENT:
                edits.set(cls, "_aliasing_parser", True)
                _adapt(cls, kind, edits)
            return cls

        return get_parser

    wrap_method(manager, f"get_{kind}_parser", edits, wrap)
    table, name = _Table(manager), f"{kind}_parsers"
    table.update(own := getattr(manager, name))
    edits.set(manager, name, table)
    edits.on_undo(lambda: own.update(dict.items(table)))


class _Table(dict[str, type]):
    """It had every parser. vLLM's own are now imported when they are first asked for."""

    def __init__(self, manager: Any) -> None:
        self._manager = manager

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or name in self._manager.lazy_parsers

    def __missing__(self, name: str) -> Any:
        return self._manager._load_lazy_parser(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def keys(self) -> Any:
        return {**self._manager.lazy_parsers, **dict(super().items())}.keys()

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if self.__contains__(name) else default


def _adapt(cls: Any, kind: str, edits: Edits) -> None:
    if not definer(cls, "__init__").__module__.startswith("vllm."):
        edits.set(cls, "__init__", _taking_what_it_knows(cls.__init__))
    if kind == "tool" and behaviours.restores(plugins.JSON_CALLS, behaviours.origin_of(cls)):
        edits.set(cls, "structural_tag_model", None)
        edits.set(cls, "supports_required_and_named", True)
    if kind == "tool" and not definer(cls, "adjust_request").__module__.startswith("vllm."):
        base = next(each for each in cls.__mro__ if each.__name__ == "ToolParser")
        edits.set(cls, "adjust_request", _constraining(cls.adjust_request, base.adjust_request))


def _taking_what_it_knows(init: Function) -> Function:
    """vLLM now also offers the tools, the model's configuration and the template's arguments."""
    _, *own = inspect.signature(inspect.unwrap(init)).parameters.values()
    kinds, names = {each.kind for each in own}, {each.name for each in own}
    takes_tools = "tools" in names or inspect.Parameter.VAR_POSITIONAL in kinds

    @wraps(init)
    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        known = {name: each for name, each in kwargs.items() if name in names or inspect.Parameter.VAR_KEYWORD in kinds}
        kept = args if takes_tools else args[:1]
        if len(kept) + len(known) < len(args) + len(kwargs):
            notices.legacy_use(f"{type(self).__name__}.__init__(earlier parameters)", "*args and **kwargs")
        init(self, *kept, **known)
        if args[1:] and not takes_tools and args[1] and getattr(self, "tools", None) == []:
            self.tools = list(args[1])

    return __init__


def _constraining(adjust: Function, constrain: Function) -> Function:
    """The request constrained itself to a chosen tool. Now the base class does, which an old override never calls."""

    @wraps(adjust)
    def adjust_request(self: Any, request: Any) -> Any:
        request = adjust(self, request)
        return constrain(self, request) if getattr(request, "structured_outputs", True) is None else request

    return adjust_request


def stream_to_the_end(found: Found, edits: Edits) -> None:
    """Where there was no tool parser, a reasoning parser was given the answer's deltas too."""

    def wrap(init: Function) -> Function:
        @wraps(init)
        def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
            init(self, *args, **kwargs)
            own = getattr(self, "_reasoning_parser", None)
            is_old = any(
                "extract_reasoning_content_streaming" in vars(each)
                for each in type(own).__mro__
                if each.__module__[:5] != "vllm."
            )
            if is_old and self._tool_parser is None:
                self._in_reasoning_phase = lambda state: True
                self.extract_reasoning_streaming = _with_all_before(self.extract_reasoning_streaming)

        return __init__

    wrap_method(found.value, "__init__", edits, wrap)


def _with_all_before(extract: Function) -> Function:
    """vLLM forgets the stream's text where the reasoning ends, and a parser finds that end in the text."""
    text, ids = "", list[int]()

    def extract_reasoning_streaming(*, delta_text: str, delta_token_ids: list[int], **forgetful: Any) -> Any:
        nonlocal text, ids
        earlier_text, earlier_ids = text, ids
        text, ids = text + delta_text, [*ids, *delta_token_ids]
        return extract(earlier_text, text, delta_text, earlier_ids, ids, delta_token_ids)

    return extract_reasoning_streaming
