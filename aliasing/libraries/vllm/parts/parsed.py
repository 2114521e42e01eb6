"""What a parsed command line meant in the release that its program was written for."""

from __future__ import annotations

import argparse
import copy
from collections.abc import Collection, Mapping
from typing import Any

from vllm.engine.arg_utils import EngineArgs

from aliasing import libraries
from aliasing.libraries import resolvers
from aliasing.libraries.vllm import engine_args
from aliasing.patching.fields import OldValue
from aliasing.patching.fixes import is_restored
from aliasing.plan.calls import Planner
from aliasing.plan.change import Change
from aliasing.plan.releases import release_key
from aliasing.runtime import callers
from aliasing.runtime.dating.ages import Age, Dated
from aliasing.runtime.packages import Package


class Namespace(argparse.Namespace):
    """It answers for old flags. They stay out of ``vars``, where vLLM would take them for a program's assignments."""

    __slots__ = ("_old",)

    def __getattr__(self, name: str) -> Any:
        if name == "_old" or name not in getattr(self, "_old", ()):
            raise AttributeError(f"'Namespace' object has no attribute {name!r}")
        return self._old[name]


def author_of(old_flags: Collection[Change]) -> Package:
    """Whose command line it is. An old flag on it dates the line, though not the program that reads it."""
    program = callers.behind()
    last = min((each.last for each in old_flags), key=release_key, default="")
    if not last or program.predates(last):
        return program
    return Package(Dated(program.name, Age(last, "its command line has an old flag")), is_client=False)


def restore(parser: argparse.ArgumentParser, namespace: Any, written: Collection[str], author: Package) -> None:
    """``written`` are the flags on the command line, as fields."""
    values = vars(namespace)
    has_level = "optimization_level" in written and "optimization_level" in values  # vLLM's parser has respelled -O.
    if has_level and _is_made(level := libraries.named("vllm serve -O")) and is_restored(level, author):
        config = values["compilation_config"] = copy.deepcopy(values["compilation_config"])
        config.mode = type(config)(mode=int(values["optimization_level"])).mode
        values["optimization_level"] = parser.get_default("optimization_level")
    for change in (each for each in engine_args.args.changes if each.form == "default" and any(each.harmless)):
        is_default = change.name not in written and values.get(change.name, "") == getattr(EngineArgs, change.name)
        if is_default and _is_made(change) and is_restored(change, author):
            values[change.name] = change.harmless[0]


def keep_readable(namespace: Any, planner: Planner, given: Mapping[str, Any]) -> Any:
    """``given`` are the old flags on the command line. Old code can read the rest too."""
    program, values, old = callers.behind(), vars(namespace), dict(given)
    if program.release() and "model" in values:
        lost = (each for each in planner.lost.values() if (_is_made(each) and program.predates(each.last)) or each.read)
        old = {each.name: OldValue(each).of(namespace) for each in lost if each.successor in ("", *values)} | old
    if old and type(namespace) is argparse.Namespace:
        namespace = Namespace(**values)
        namespace._old = old
    return namespace


def _is_made(change: Change) -> bool:
    resolver = resolvers.installed()
    return resolver is not None and resolver.is_after(change.last)
