"""An assignment to a stand-in reaches what vLLM uses in its place, or raises. ``check`` reads this too."""

from __future__ import annotations

import pkgutil
import sys
from abc import ABCMeta
from collections.abc import Callable
from typing import Any, Protocol

from aliasing import libraries
from aliasing.catalog.history import History
from aliasing.catalog.periods import Place
from aliasing.libraries import resolvers
from aliasing.libraries.vllm import model_names
from aliasing.patching.edits import ABSENT
from aliasing.plan.change import Change
from aliasing.runtime import callers, notices
from aliasing.runtime.packages import Package

#: For a stand-in: the class whose objects vLLM builds in its place, and the members that mean something else there.
SUCCESSORS = {
    "FusedMoE": (
        "vllm.model_executor.layers.fused_moe.routed_experts:RoutedExperts",
        ("__init__", "forward", "get_expert_mapping", "make_expert_params_mapping"),
    ),
    "GuidedDecodingParams": ("vllm.sampling_params:StructuredOutputsParams", ()),
    "OpenAIServingRender": ("vllm.renderers.online_renderer:OnlineRenderer", ("__init__",)),
}
#: What is served for these is no object of ours, but a class of vLLM's under its old name.
VLLMS_OWN = frozenset(
    {"AsyncEngineDeadError", "OpenAIServingEmbedding", "OpenAIServingPooling", "ScoreRequest", "ServingScores"}
    | {name for name, new in model_names.SUCCESSORS.items() if new.startswith("vllm.")}
)
#: The V1 engine did not use these on their own releases either, and clients replace them whichever engine they run.
REPLACEABLE = frozenset({"_log_task_completion"})

#: Each is called with every class that is defined on top of a stand-in.
ON_SUBCLASS: list[Callable[[type], object]] = []
#: What each assignment that was passed on has displaced.
_displaced: dict[tuple[type, str], Any] = {}


def declaration_of(name: str) -> Change:
    return next(each for each in libraries.all_changes() if each.stand_in.endswith(f":{name}"))


def is_used_itself(change: Change) -> bool:
    """Whether what runs is the very class that is served, or an old subclass of it."""
    is_a_librarys = change.name in VLLMS_OWN or change.new.startswith("transformers:")
    modules = "ipc", "logits_processors", "weight_transfer"
    return is_a_librarys or any(f".{module}:" in change.stand_in for module in modules)


def refusal(change: Change, member: str = "") -> str:
    label = ".".join(filter(None, [change.name, member]))
    start = f"{change.name} was last in release {change.last}, and aliasing serves a stand-in that vLLM does not use"
    return f"{start}. So assigning to {label} would change nothing in vLLM."


def is_passed_on(change: Change, member: str, history: History) -> bool | None:
    """False if an assignment is refused. None if the name is the client's own, which neither class has ever had."""
    path, different = SUCCESSORS.get(change.name, ("", ()))
    is_constructor = member == "__init__"
    if path and member not in different and (is_constructor or member in history.members(Place.parse(path))):
        return True
    return False if _last_with(change, member, history) or is_constructor or member in different else None


def _last_with(change: Change, member: str, history: History) -> str:
    """The last release in which the old class had it, if any."""
    lasts = [fact.last for fact in history.facts(Place.parse(change.target.path)) if fact.member == member]
    return history.release(max(lasts)) if lasts else ""


def refuse_replacement(name: str, author: Package) -> None:
    """Of the stand-in itself. Code whose release is unknown may only be giving its own imports something to find."""
    change = declaration_of(name)
    if name not in REPLACEABLE and author.predates(change.last):
        raise TypeError(refusal(change))
    notices.legacy_use(f"{name} = …", message=refusal(change), always_warn=name not in REPLACEABLE)


class StandIn(type(Protocol)):  # type: ignore[misc]
    """A metaclass. It extends that of protocols only so that a subclass can also extend one of vLLM's interfaces."""

    __instancecheck__, __subclasscheck__ = ABCMeta.__instancecheck__, ABCMeta.__subclasscheck__

    def __init__(cls, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for visit in ON_SUBCLASS:
            visit(cls)

    def __getattr__(cls, name: str) -> Any:
        """A patch reads the method that it is about to replace."""
        try:
            return type.__getattribute__(cls, name)  # Again, for its own message.
        except AttributeError as error:
            error.args = (f"{error}{_history_of(cls, name)}",)
            raise

    def __setattr__(cls, name: str, value: Any) -> None:
        is_clients = is_served(cls) and not callers.is_own_assignment() and callers.direct().is_client
        real = _destination(cls, name) if is_clients else None
        if real is None:
            return super().__setattr__(name, value)  # type: ignore[no-any-return]
        _displaced.setdefault((cls, name), vars(real).get(name, ABSENT))
        setattr(real, name, value)

    def __delattr__(cls, name: str) -> None:
        """``mock.patch`` takes an assignment back in this way, as the stand-in only inherits the name."""
        if (cls, name) not in _displaced:
            return super().__delattr__(name)  # type: ignore[no-any-return]
        real, before = pkgutil.resolve_name(SUCCESSORS[cls.__name__][0]), _displaced.pop((cls, name))
        delattr(real, name) if before is ABSENT else setattr(real, name, before)


def is_served(cls: type) -> bool:
    """Whether it is a stand-in. False for a subclass, and while the class is being made."""
    is_ours = isinstance(cls, StandIn) and cls.__module__.startswith(__package__)
    return is_ours and vars(sys.modules[cls.__module__]).get(cls.__name__) is cls


@callers.untraced
def _history_of(cls: type, name: str) -> str:
    if name.startswith("__") or not is_served(cls) or not callers.direct().is_client:
        return ""
    resolver, change = resolvers.installed(), declaration_of(cls.__name__)
    assert resolver
    last = _last_with(change, name, History(resolver))
    return last and f". It was last in release {last}, and aliasing's stand-in lacks it."


def _destination(cls: type, name: str) -> Any:
    resolver, change = resolvers.installed(), declaration_of(cls.__name__)
    assert resolver
    if is_passed_on(change, name, History(resolver)) is False:
        raise TypeError(refusal(change, name))
    if cls.__name__ not in SUCCESSORS:
        return None
    real = pkgutil.resolve_name(SUCCESSORS[cls.__name__][0])
    notices.legacy_use(f"{cls.__name__}.{name} = …", f"{real.__name__}.{name}")
    return real
