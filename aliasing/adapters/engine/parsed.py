"""What a parsed command line meant in the release that its program was written for."""

from __future__ import annotations

import argparse
import copy
from collections.abc import Collection, Mapping
from typing import Any

from vllm.engine.arg_utils import EngineArgs

from aliasing import changes
from aliasing.changes import engine_args
from aliasing.patching.members import LostAttribute
from aliasing.plan.calls import Planner, release_key
from aliasing.plan.change import Change
from aliasing.runtime import notices
from aliasing.runtime.written_for import ORIGINS, VARIABLE


class Namespace(argparse.Namespace):
    """It answers for old flags. They stay out of ``vars``, where vLLM would take them for a program's assignments."""

    __slots__ = ("_old",)

    def __getattr__(self, name: str) -> Any:
        if name == "_old" or name not in getattr(self, "_old", ()):
            raise AttributeError(f"'Namespace' object has no attribute {name!r}")
        return self._old[name]


def restore(parser: argparse.ArgumentParser, namespace: Any, written: Collection[str]) -> None:
    """``written`` are the flags on the command line, as fields."""
    origin, values, level = ORIGINS.nearest(), vars(namespace), changes.named("vllm serve -O")
    has_level = "optimization_level" in written and "optimization_level" in values  # vLLM's parser has respelled -O.
    if has_level and _is_between(ORIGINS.doubt(origin), level):
        notices.legacy_use(level.label, message=f"{level.message} See {VARIABLE}.", always_warn=True)
    if not origin.is_known:
        return
    if has_level and _is_between(origin.release, level):
        config = values["compilation_config"] = copy.deepcopy(values["compilation_config"])
        config.mode = type(config)(mode=int(values["optimization_level"])).mode
        values["optimization_level"] = parser.get_default("optimization_level")
        ORIGINS.note_restored(origin, level.label)
    for change in (each for each in engine_args.args.changes if each.form == "default" and any(each.harmless)):
        is_default = change.name not in written and values.get(change.name, "") == getattr(EngineArgs, change.name)
        if is_default and _is_between(origin.release, change):
            values[change.name] = change.harmless[0]
            ORIGINS.note_restored(origin, change.label)


def keep_readable(namespace: Any, planner: Planner, given: Mapping[str, Any]) -> Any:
    """``given`` are the old flags on the command line. For a known release, the rest can be read too."""
    origin, values, old = ORIGINS.nearest(), vars(namespace), dict(given)
    if origin.is_known and "model" in values:
        lost = (each for each in planner.lost.values() if _is_between(origin.release, each) or each.read)
        old = {each.name: LostAttribute(each).read(namespace) for each in lost if each.successor in ("", *values)} | old
    if old and type(namespace) is argparse.Namespace:
        namespace = Namespace(**values)
        namespace._old = old
    return namespace


def _is_between(release: str, change: Change) -> bool:
    """Whether it came after that release, and this vLLM has made it."""
    is_made = ORIGINS.resolver is not None and ORIGINS.resolver.is_after(change.last)
    return is_made and bool(release) and release_key(release) <= release_key(change.last)
