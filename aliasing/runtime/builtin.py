"""Makes the built-in patches from the declarations and the fixes. The catalog says which module each must wait for."""

import functools
from collections.abc import Callable, Iterable, Iterator
from types import ModuleType
from typing import NamedTuple

from aliasing import environment, extras, libraries
from aliasing.catalog.periods import Place
from aliasing.catalog.resolver import Resolver
from aliasing.libraries import ON_DEMAND
from aliasing.libraries.homes import find
from aliasing.patching.edits import ABSENT, Edits, Found, NotNeeded, UnknownShape, Untested
from aliasing.patching.fixes import Fix
from aliasing.patching.tracker import Patch
from aliasing.plan.change import Target
from aliasing.plan.releases import VLLM
from aliasing.runtime import declared


class Job(NamedTuple):
    """A part of a patch: one fix at one of its targets, or the declarations of one target."""

    patch: str
    path: str
    apply: Callable[[Found, Edits], object]


def early_patches(library: str, resolver: Resolver | None) -> list[Patch]:
    """Those that a process starts with. ``resolver`` is None where the library is not installed."""
    public = [target for target in libraries.targets(library, early=True) if target.entries is not None]
    jobs = [Job(each.patch, each.path, functools.partial(declared.watch, each, resolver)) for each in public]
    jobs += _fix_jobs(library, resolver, early=True)
    jobs += [_call_job(each, resolver, early=True) for each in public]
    return patches_of(jobs, resolver)


def later_patches(library: str, resolver: Resolver | None) -> list[Patch]:
    """Those that go on once old code has appeared."""
    targets = [
        each for each in libraries.targets(library) if each.patch not in ("", ON_DEMAND) and declared.carried_out(each)
    ]
    jobs = [Job(each.patch, each.path, functools.partial(declared.add_members, each, resolver)) for each in targets]
    jobs += _fix_jobs(library, resolver, early=False)
    jobs += [_call_job(each, resolver, early=False) for each in targets]  # Last, so that a fix sees today's call.
    return patches_of(jobs, resolver)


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


def struct_patches(resolver: Resolver | None) -> list[Patch]:
    """They change no behaviour, and cannot be made later."""
    public = (target for target in libraries.targets(early=True) if target.entries is not None)
    return patches_of((Job(each.patch, each.path, declared.replace_struct) for each in public), resolver)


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


def _fix_jobs(library: str, resolver: Resolver | None, *, early: bool) -> Iterator[Job]:
    for fix in libraries.fixes(library, early=early):
        for path in fix.paths if fix.is_early == early else ():
            job = Job(fix.change.target.patch, libraries.split(path)[0], functools.partial(_fix, fix, path, resolver))
            if resolver and library == VLLM and resolver.is_unseen and declared.is_made(fix.change, resolver):
                from aliasing.runtime import tested

                job = Job(job.patch, *tested.held_to_its_shape(fix, path, job.apply, resolver))
            yield job


def _fix(fix: Fix, path: str, resolver: Resolver | None, found: Found, edits: Edits) -> None:
    if fix.needs or declared.is_made(fix.change, resolver):
        fix.apply(found, libraries.split(path)[1], edits)


def _call_job(target: Target, resolver: Resolver | None, *, early: bool) -> Job:
    return Job(target.patch, target.path, functools.partial(declared.adapt_methods, target, resolver, early=early))
