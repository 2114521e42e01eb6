"""Tool and reasoning parsers, as their managers hand them out."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Iterator
from typing import Any

from aliasing.libraries.vllm import registries
from aliasing.patching.edits import Edits
from aliasing.patching.fixes import Fix, is_restored
from aliasing.patching.members import definer
from aliasing.patching.wrappers import Function, wrapper_of
from aliasing.runtime import notices
from aliasing.runtime.packages import PACKAGES


class Table(dict[str, type]):
    """A manager's parsers. Those whom ``listing`` is for also find the ones that have yet to be imported."""

    def __init__(self, manager: Any, listing: Fix) -> None:
        self._manager, self._listing = manager, listing

    def _lazy(self) -> dict[str, Any]:
        return self._manager.lazy_parsers if self._listing.is_asked_for() else {}

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or name in self._lazy()

    def __missing__(self, name: str) -> Any:
        if name not in self._lazy():
            raise KeyError(name)
        return self._manager._load_lazy_parser(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def keys(self) -> Any:
        return {**self._lazy(), **dict(super().items())}.keys()

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if self.__contains__(name) else default


def adapt(cls: Any, kind: str, edits: Edits) -> None:
    if not definer(cls, "__init__").__module__.startswith("vllm."):
        edits.set(cls, "__init__", wrapper_of(cls.__init__, _give_what_it_knows))
    if kind == "tool" and is_restored(registries.JSON_CALLS, PACKAGES.of_class(cls)):
        edits.set(cls, "structural_tag_model", None)
        edits.set(cls, "supports_required_and_named", True)
    if kind == "tool" and not definer(cls, "adjust_request").__module__.startswith("vllm."):
        edits.set(cls, "adjust_request", wrapper_of(cls.adjust_request, _constrain))


def _give_what_it_knows(init: Function, parser: Any, /, *args: Any, **kwargs: Any) -> None:
    """vLLM now also offers the tools, the model's configuration and the template's arguments."""
    names, takes_tools, takes_any = _parameters(inspect.unwrap(init))
    known = {name: each for name, each in kwargs.items() if name in names or takes_any}
    kept = args if takes_tools else args[:1]
    if len(kept) + len(known) < len(args) + len(kwargs):
        notices.legacy_use(f"{type(parser).__name__}.__init__(earlier parameters)", "*args and **kwargs")
    init(parser, *kept, **known)
    if args[1:] and not takes_tools and args[1] and getattr(parser, "tools", None) == []:
        parser.tools = list(args[1])


@functools.lru_cache(32)
def _parameters(init: Function) -> tuple[set[str], bool, bool]:
    """Their names, whether it takes the tools, and whether it takes any keyword. A parser is built for each request."""
    _, *own = inspect.signature(init).parameters.values()
    kinds, names = {each.kind for each in own}, {each.name for each in own}
    return names, "tools" in names or inspect.Parameter.VAR_POSITIONAL in kinds, inspect.Parameter.VAR_KEYWORD in kinds


def _constrain(adjust: Function, parser: Any, request: Any) -> Any:
    """The request constrained itself to a chosen tool. Now the base class does, which an old override never calls."""
    request = adjust(parser, request)
    base: Any = next(each for each in type(parser).__mro__ if each.__name__ == "ToolParser")
    return base.adjust_request(parser, request) if getattr(request, "structured_outputs", True) is None else request


def with_all_before(extract: Function) -> Function:
    """vLLM forgets the stream's text where the reasoning ends, and a parser finds that end in the text."""
    text, ids = "", list[int]()

    def extract_reasoning_streaming(*, delta_text: str, delta_token_ids: list[int], **forgetful: Any) -> Any:
        nonlocal text, ids
        earlier_text, earlier_ids = text, ids
        text, ids = text + delta_text, [*ids, *delta_token_ids]
        return extract(earlier_text, text, delta_text, earlier_ids, ids, delta_token_ids)

    return extract_reasoning_streaming
