"""Holds a fix against the shape of its target that it was tested on, on a vLLM that the catalog has not seen.

``scripts/survey/tested.py`` makes the index. For a fix at one of its targets, it has in each release:

    (a,b)          the parameters that the target requires, in order; for a method that the fix names, run(a,b)
    [a,b,c]        all its parameters, where the fix would take no further one
    c=             an optional parameter that the fix names
    .size          a member that the fix names
    vllm.a:name    what the fix imports
"""

from __future__ import annotations

import functools
import inspect
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn, cast

from aliasing import environment, libraries
from aliasing.catalog.periods import Place
from aliasing.catalog.resolver import Resolver
from aliasing.catalog.trees import InstalledTree
from aliasing.libraries import homes
from aliasing.libraries.vllm import ENGINE_START
from aliasing.patching.edits import Edits, Found, Untested
from aliasing.patching.fixes import HTTP_CLIENTS, Fix
from aliasing.patching.wrappers import Function, member_of, wrap
from aliasing.plan.releases import release_key
from aliasing.runtime import callers
from aliasing.runtime.packages import PACKAGES

SEPARATOR = ";"

_Apply = Callable[[Found, Edits], object]


def key_of(fix: Fix, path: str) -> str:
    return f"{fix.change.name}@{path}"


def held_to_its_shape(fix: Fix, path: str, apply: _Apply, resolver: Resolver) -> tuple[str, _Apply]:
    """The target to wait for, and what to do with it: ``apply`` the fix, or refuse the code that it is for."""
    target, method = libraries.split(path)
    if not resolver.position.is_placed:
        return target, apply
    home, is_expected = homes.find(target, resolver)
    if is_expected and fix.audience.is_for_old_only and not resolver.tree.has(home):
        # Nothing of it is left to fail loudly, and an engine would run on without the old behaviour.
        engine, start = libraries.split(ENGINE_START)
        return engine, functools.partial(_refuse, fix, f"{home} is gone", start)

    def check(found: Found, edits: Edits) -> None:
        if reason := difference(fix, path, found.value, resolver):
            _refuse(fix, reason, method, found, edits)
        apply(found, edits)

    return target, check


def difference(fix: Fix, path: str, target: Any, resolver: Resolver) -> str:
    """How the installed target differs, or nothing. A nightly may already be like the release after its nearest."""
    releases = [each.version for each in resolver.catalog.releases]
    nearest = releases[releases.index(resolver.nearest) :][:2]
    shapes = [resolver.catalog.indexed("tested", key_of(fix, path), release) for release in nearest]
    found = ["; ".join(_differences(shape, target, libraries.split(path)[1], resolver)) for shape in shapes]
    return found[0] if all(found) else ""


def _differences(shape: str, target: Any, method: str | None, resolver: Resolver) -> Iterator[str]:
    for fact in filter(None, shape.split(SEPARATOR)):
        if fact.startswith("vllm"):
            place = Place.parse(fact)
            if not resolver.tree.has(place) and not (place.name and resolver.tree.is_open(place.module)):
                yield f"{fact} is gone"
        elif fact.startswith("."):
            if not _has_member(target, fact[1:], cast(InstalledTree, resolver.tree)):
                yield f"{target.__name__} has lost {fact[1:]}"
        else:
            yield from _of_parameters(fact, target, method)


def _of_parameters(fact: str, target: Any, method: str | None) -> Iterator[str]:
    name, _, listed = fact[:-1].replace("[", "(").rpartition("(")
    name = name or method or ""
    label, callee = f"{target.__name__}.{name}".rstrip("."), getattr(target, name, None) if name else target
    if not callable(callee):
        yield f"{label} is gone"
        return
    is_unbound = name and not inspect.ismethod(callee) and type(member_of(target, name)[2]) is not staticmethod
    every = list(inspect.signature(callee).parameters.values())[bool(is_unbound) :]
    named = [each for each in every if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    if fact.endswith("="):
        if listed not in (each.name for each in named):
            yield f"{label} has lost its parameter {listed}"
        return
    now = ",".join(each.name for each in named if fact.endswith("]") or each.default is each.empty)
    if now != listed:
        verb = "takes" if fact.endswith("]") else "requires"
        yield f"{label} {verb} ({now}), and not ({listed})".replace(",", ", ").replace(",  ", ", ")


def _has_member(cls: type, name: str, tree: InstalledTree) -> bool:
    """An instance's attribute shows only in the source of its class."""
    if any(name in vars(base) or name in inspect.get_annotations(base) for base in cls.__mro__):
        return True
    paths = filter(None, (tree.source(base.__module__) for base in cls.__mro__ if base.__module__.startswith("vllm.")))
    return any(re.search(rf"\.{name}\b".encode(), Path(path).read_bytes()) for path in paths)


def _refuse(fix: Fix, reason: str, method: str | None, found: Found, edits: Edits) -> NoReturn:
    """Leave the fix off, and have its target raise for old code: a class's constructor, if the method is gone."""
    change = fix.change
    why = f"the fix {change.name} was not tested on a vLLM in which {reason}"

    def around(wrapped: Function, /, *args: Any, **kwargs: Any) -> Any:
        if release := _old_release(fix):
            raise RuntimeError(
                f"This code is written for vLLM {release}, and aliasing cannot keep its behaviour: {why}. "
                f"Of release {change.last} and earlier: {change.why}. Upgrade aliasing, or go on without the patch: "
                f"ALIASING_EXCLUDE={change.target.patch}."
            )
        return wrapped(*args, **kwargs)

    if found.name and fix.audience is not HTTP_CLIENTS:
        owner, name = (found.value, method or "") if isinstance(found.value, type) else found
        wrap(owner, name if member_of(owner, name)[2] else "", around, edits)
    elif PACKAGES.has_old_code or fix.audience is HTTP_CLIENTS:
        environment.say(f"{why}, and is off")
    raise Untested(why)


@callers.untraced
def _old_release(fix: Fix) -> str:
    """Of whoever is asking, if the fix is for them. One that tells from its arguments is for any old code here."""
    asking = fix.audience.asking
    releases = [asking(fix.change.library).release()] if asking else [PACKAGES.program().release()]
    releases += [] if asking else [PACKAGES.oldest_release()]
    return next((each for each in releases if each and release_key(each) <= release_key(fix.change.last)), "")
