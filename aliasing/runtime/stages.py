"""The patches of each stage, from the declarations and the fixes. With all code set to be current, it is not loaded."""

from __future__ import annotations

import functools
from collections.abc import Iterator

from aliasing import libraries
from aliasing.catalog.resolver import Resolver
from aliasing.libraries import ON_DEMAND
from aliasing.patching.edits import Edits, Found
from aliasing.patching.fixes import Fix
from aliasing.patching.tracker import Patch
from aliasing.plan.change import Target
from aliasing.plan.releases import VLLM
from aliasing.runtime import declared
from aliasing.runtime.builtin import Job, patches_of


def struct_patches(resolver: Resolver | None) -> list[Patch]:
    """They change no behaviour, and cannot be made later."""
    public = (target for target in libraries.targets(early=True) if target.entries is not None)
    return patches_of((Job(each.patch, each.path, declared.replace_struct) for each in public), resolver)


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
