"""Makes the built-in patches from the declarations. The catalog says which module each must wait for."""

import functools
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import NamedTuple

from aliasing import changes, environment, extras
from aliasing.catalog.periods import Place
from aliasing.catalog.resolver import Resolver
from aliasing.patching.edits import ABSENT, Edits, Found, NotNeeded, UnknownShape
from aliasing.patching.tracker import Patch
from aliasing.plan.change import Change, Target


class Job(NamedTuple):
    """A part of a patch: the declarations of one target, or one hook."""

    home: Place
    is_expected: bool  # False where this vLLM is older than the target
    changes: list[Change]
    hook: str = ""


def builtin_patches(resolver: Resolver | None) -> list[Patch]:
    """One for each name and module. ``resolver`` is None where vLLM is not installed."""
    groups: dict[tuple[str, str], list[Job]] = {}
    for target in (*changes.targets(), *extras.TARGETS):
        for job in jobs_of(target, resolver):
            groups.setdefault((target.patch, job.home.module), []).append(job)
    patches = [
        _patch(name, module, functools.partial(_apply, jobs, resolver)) for (name, module), jobs in groups.items()
    ]
    for patch, jobs in zip(patches, groups.values(), strict=True):
        # No module is missed in a vLLM that is like no release.
        patch.is_expected = bool(resolver and resolver.position.is_placed) and any(job.is_expected for job in jobs)
    builder, _ = find(extras.MODEL_BUILDER, resolver)
    return [*patches, _patch(extras.MASK, "vllm", functools.partial(_require_builder, builder, resolver))]


def _require_builder(builder: Place, resolver: Resolver | None, vllm: ModuleType, edits: Edits) -> None:
    """The mask would wait for ever, and the model run unmasked, on a vLLM that builds its models elsewhere."""
    if environment.mask_is_wanted() and not (resolver and resolver.tree.has(builder)):
        raise UnknownShape(f"ALIASING_MASK_VOCAB cannot be honoured: this vLLM has no {builder}")


def jobs_of(target: Target, resolver: Resolver | None) -> Iterator[Job]:
    if target.patch not in ("", changes.ON_DEMAND) and any(
        not change.by_hook and change.form not in ("variable", "metric") for change in target.changes
    ):
        yield Job(*find(target.path, resolver), [change for change in target.changes if _may_apply(change, resolver)])
    for path, hook in target.hooks.items():
        yield Job(*find(path, resolver), [], hook)


def find(path: str, resolver: Resolver | None) -> tuple[Place, bool]:
    """Where the resolver's vLLM should have it, and whether it should have it at all."""
    place = Place.parse(path)
    if resolver is None or not place.name:
        return place, False
    release, known, _ = resolver.position
    if known and (home := resolver.catalog.indexed("homes", path, release)):
        return Place.parse(home), True
    period = resolver.definition(place)
    if period is None:
        return place, any(map(resolver.has_begun, resolver.catalog.periods(place)))
    # A nightly may be ahead of its nearest release.
    return (None if known else resolver.resolve(period.place).home) or period.place, True


def _may_apply(change: Change, resolver: Resolver | None) -> bool:
    """A signature shows whether a keyword is lost. For the other forms the release must tell."""
    if change.form == "keyword" or resolver is None:
        return True
    return resolver.is_after(change.last) or resolver.position[:2] == (change.last, False)  # A nightly may be.


def _patch(name: str, module: str, apply: Callable[[ModuleType, Edits], None]) -> Patch:
    off: Callable[[], str | None] = extras.SWITCHES.get(name, lambda: None)
    return Patch(
        name,
        module,
        apply,
        builtin=True,
        switched_off=off,
        requested=lambda: name in extras.SWITCHES and not off(),
        excludable=name != extras.MASK,  # A mask that was asked for is never left out.
    )


def _apply(jobs: list[Job], resolver: Resolver | None, module: ModuleType, edits: Edits) -> None:
    """One job's unknown shape does not keep the others from being done."""
    from aliasing.patching.callees import load
    from aliasing.patching.targets import apply_changes

    problems, idle = [], "this vLLM still takes every old form"
    for job in jobs:
        found = Found(module, job.home.name)
        try:
            if found.value is ABSENT:
                raise (UnknownShape if job.is_expected else NotNeeded)(f"this vLLM has no {job.home}")
            if job.hook:
                load(job.hook)(found, edits)
            else:
                stranded = apply_changes(found, [*job.changes, *_inherited(found, jobs)], edits)
                made = (change for change in stranded if resolver and resolver.is_after(change.last))
                problems += [f"this vLLM has neither {change.label} nor {change.successor}" for change in made]
        except NotNeeded as reason:
            idle = str(reason)
        except UnknownShape as problem:
            problems.append(str(problem))
    if problems:
        raise UnknownShape("; ".join(problems))
    if not edits.made:
        raise NotNeeded(idle)
    for found in (Found(module, job.home.name) for job in jobs if job.home.name):
        edits.watch(*found)


def _inherited(found: Found, jobs: list[Job]) -> Iterator[Change]:
    """A dataclass has a constructor of its own, which has lost what its base's has."""
    for job in jobs if hasattr(found.value, "__dataclass_fields__") else ():
        if Found(found.module, job.home.name).value in found.value.__mro__[1:]:
            yield from (change for change in job.changes if change.form == "keyword" and not change.method)
