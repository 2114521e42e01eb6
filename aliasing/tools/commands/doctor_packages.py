"""For ``aliasing doctor``: the release that each installed package counts as written for, and what that restores."""

from __future__ import annotations

import functools
from typing import Any

from aliasing import environment, libraries
from aliasing.catalog import changed
from aliasing.catalog.history import History
from aliasing.catalog.periods import Place
from aliasing.catalog.resolver import Resolver
from aliasing.imports.locate import locate
from aliasing.libraries import resolvers
from aliasing.plan.change import Change
from aliasing.plan.releases import LIBRARIES, VLLM
from aliasing.runtime.dating.ages import CURRENT, VARIABLE
from aliasing.runtime.dating.dater import Dater
from aliasing.runtime.packages import Package, path_of
from aliasing.runtime.reporting import PackageRecord


def describe_packages() -> tuple[list[dict[str, Any]], list[str]]:
    """Those that the setting names or that are installed as clients, and what is wrong with the setting."""
    resolver_of = functools.cache(resolvers.find_installed)
    if not (resolver := resolver_of(VLLM)):
        return [], []
    dater, settings, problems = Dater(resolver_of), environment.written_for(), []
    for text in set(settings.values()) - {CURRENT}:
        try:
            resolver.catalog.release_named(text)
        except LookupError as error:
            problems.append(f"{VARIABLE}: {error}; ignoring it")
    paths = dict(dater.installed_clients())
    paths |= {name: path_of(locate(name)) for name in settings if name.isidentifier() and name not in paths}
    found = [dater.for_all()] if "" in settings else []
    found += [dater.date(name, path) for name, path in paths.items() if name not in ("aliasing", "ray", *LIBRARIES)]
    records = ((PackageRecord.of(package), package) for package in map(Package, found))
    return [{**record._asdict(), "restored": _restored(package, resolver)} for record, package in records], problems


def _restored(package: Package, resolver: Resolver) -> list[str]:
    """No program has run, so this is what one would get."""
    if not (release := package.release()):
        return []
    rank, count = resolver.catalog.rank, 0
    for module in resolver.catalog.index("changed"):
        calls = {each[:2]: each for each in changed.entries(resolver, module, f",{changed.CALL},")}.values()
        turned = (each for each in calls if each.has_turned(resolver, release))
        count += sum(resolver.tree.has(Place(module)) for _ in turned)
    made = (
        each for each in libraries.all_changes() if rank(release) <= rank(each.last) and resolver.is_after(each.last)
    )
    declared = [each.label for each in made if each.is_for_known_callers and _was_there(each, release, resolver)]
    return [*declared, f"the order of arguments and the defaults, where they differ, of {count} callables"]


def _was_there(change: Change, release: str, resolver: Resolver) -> bool:
    if change.form == "behaviour":
        return True
    then = History(resolver).signature(Place.parse(change.target.path), change.method, release)
    return then is not None and (change.form != "default" or change.name in then.names)
