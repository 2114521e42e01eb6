"""For ``aliasing doctor``: the release that each installed package counts as written for, and what that restores."""

from __future__ import annotations

from typing import Any

from aliasing import changes, environment
from aliasing.catalog import changed
from aliasing.catalog.history import History
from aliasing.catalog.periods import Place
from aliasing.catalog.resolver import Resolver
from aliasing.catalog.trees import InstalledTree
from aliasing.libraries import resolvers
from aliasing.plan.change import Change
from aliasing.runtime.written_for import CURRENT, VARIABLE, Origin, Origins


def describe_packages() -> tuple[list[dict[str, Any]], list[str]]:
    """Those that the setting names or that require vLLM, and what is wrong with the setting."""
    if not (tree := InstalledTree.find()):
        return [], []
    origins, resolver, settings = Origins(), resolvers.for_install(tree), environment.written_for()
    origins.use(resolver)
    problems = []
    for text in set(settings.values()) - {CURRENT}:
        try:
            resolver.catalog.release_named(text)
        except LookupError as error:
            problems.append(f"{VARIABLE}: {error}; ignoring it")
    origins.said.update(settings.values())
    found = [origins.for_all()] if origins.for_all().release else []
    requiring = [name for name in origins.installed.requiring_vllm() if name not in ("ray", "vllm-aliasing")]
    for name in dict.fromkeys([*filter(None, settings), *requiring]):
        origin = origins.of_package(name)
        if origin.is_vllms:
            origin = Origin(name, CURRENT, "it is part of what vLLM runs on")
        found.append(origin._replace(source=origin.source or "it admits this vLLM, or none that the catalog has"))
    return [{**each._asdict(), "restored": _restored(each, resolver)} for each in found], problems


def _restored(origin: Origin, resolver: Resolver) -> list[str]:
    """No program has run, so this is what one would get."""
    if not origin.is_known:
        return []
    rank, count = resolver.catalog.rank, 0
    for module in resolver.catalog.index("changed"):
        calls = {each[:2]: each for each in changed.entries(resolver, module, f",{changed.CALL},")}.values()
        turned = (each for each in calls if each.has_turned(resolver, origin.release))
        count += sum(resolver.tree.has(Place(module)) for _ in turned)
    made = (
        each
        for each in changes.all_changes()
        if rank(origin.release) <= rank(each.last) and resolver.is_after(each.last)
    )
    declared = [each.label for each in made if each.is_for_known_callers and _was_there(each, origin.release, resolver)]
    return [*declared, f"the order of arguments and the defaults, where they differ, of {count} callables"]


def _was_there(change: Change, release: str, resolver: Resolver) -> bool:
    if change.form == "behaviour":
        return True
    then = History(resolver).signature(Place.parse(change.target.path), change.method, release)
    return then is not None and (change.form != "default" or change.name in then.names)
