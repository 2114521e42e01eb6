"""Makes built-in patches of jobs. The catalog says which module each must wait for."""

import functools
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import NamedTuple

from aliasing import environment, extras
from aliasing.catalog.periods import Place
from aliasing.catalog.resolver import Resolver
from aliasing.libraries.homes import find
from aliasing.patching.edits import ABSENT, Edits, Found, NotNeeded, UnknownShape, Untested
from aliasing.patching.tracker import Patch


class Job(NamedTuple):
    """A part of a patch: one fix at one of its targets, or the declarations of one target."""

    patch: str
    path: str
    apply: Callable[[Found, Edits], object]


def extra_patches(resolver: Resolver | None, is_on: Callable[[], bool]) -> list[Patch]:
    """Where nothing else is on, each waits until it is asked for."""
    jobs = (Job(name, path, functools.partial(extras.run, code)) for name, path, code in extras.JOBS)
    builder, _ = find(extras.MODEL_BUILDER, resolver)
    check = Patch(extras.MASK, "vllm", functools.partial(_require_builder, builder, resolver), builtin=True)
    patches = [*patches_of(jobs, resolver), check]
    for patch in patches:
        switch = extras.SWITCHES.get(patch.name)
        condition = switch or extras.CONDITIONS.get(patch.name)
        patch.switched_off = condition or (lambda: None if is_on() else "all code is set to be current")
        patch.requested = functools.partial(lambda switch: bool(switch and not switch()), switch)
        patch.is_held = functools.partial(lambda own: not is_on() and bool(own.switched_off()), patch)
        patch.excludable = patch.name != extras.MASK  # A mask that was asked for is never left out.
    return patches


def _require_builder(builder: Place, resolver: Resolver | None, vllm: ModuleType, edits: Edits) -> None:
    """The mask would wait for ever, and the model run unmasked, on a vLLM that builds its models elsewhere."""
    if environment.mask_is_wanted() and not (resolver and resolver.tree.has(builder)):
        raise UnknownShape(f"ALIASING_MASK_VOCAB cannot be honoured: this vLLM has no {builder}")


def patches_of(jobs: Iterable[Job], resolver: Resolver | None) -> list[Patch]:
    """One for each name and module."""
    groups: dict[tuple[str, str], list[tuple[Job, Place, bool]]] = {}
    for job in jobs:
        home, is_expected = find(job.path, resolver)
        groups.setdefault((job.patch, home.module), []).append((job, home, is_expected))
    patches = []
    for (name, module), group in groups.items():
        patches.append(Patch(name, module, functools.partial(_apply, group), builtin=True, requested=lambda: False))
        # No module is missed in a vLLM that is like no release.
        patches[-1].is_expected = bool(resolver and resolver.position.is_placed) and any(each[2] for each in group)
    return patches


def _apply(group: list[tuple[Job, Place, bool]], module: ModuleType, edits: Edits) -> None:
    """One job's unknown shape does not keep the others from being done."""
    problems, idle = list[UnknownShape](), "this release still takes every old form"
    for job, home, is_expected in group:
        found = Found(module, home.name)
        try:
            if found.value is ABSENT:
                raise (UnknownShape if is_expected else NotNeeded)(f"this release has no {home}")
            job.apply(found, edits)
        except NotNeeded as reason:
            idle = str(reason)
        except UnknownShape as problem:
            problems.append(problem)
    if problems:
        kind = Untested if all(isinstance(each, Untested) for each in problems) else UnknownShape
        raise kind("; ".join(dict.fromkeys(map(str, problems))))
    if not edits.made:
        raise NotNeeded(idle)
    for _, home, _ in group:
        edits.watch(module, home.name)
