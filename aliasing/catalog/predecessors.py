"""Answers for names that came after the installed vLLM: what a caller of a later release means by one."""

from collections.abc import Iterator

from aliasing.catalog.periods import DEFINED_KINDS, IMPORTED, SUBMODULE, Period, Place
from aliasing.catalog.resolver import Resolver


def period_in(resolver: Resolver, place: Place, release: str) -> Period | None:
    rank = resolver.catalog.rank
    return next(
        (each for each in resolver.catalog.periods(place) if rank(each.first) <= rank(release) <= rank(each.last)), None
    )


def predecessor(resolver: Resolver, place: Place, release: str) -> Place | None:
    """Where this vLLM has what ``release`` has under that name. None unless exactly one thing became it."""
    rank = resolver.catalog.rank
    steps = resolver.catalog.follow(period_in(resolver, place, release))
    start = next((each for each in steps if each.kind != IMPORTED and rank(each.last) >= rank(release)), None)
    found = {each.place for each in _ancestors(resolver, start, set())} if start else set()
    return found.pop() if len(found) == 1 else None


def has_predecessors(resolver: Resolver, module: str, release: str) -> bool:
    """Whether a module of that release has a public name or a submodule to offer here."""
    own = period_in(resolver, Place(module), release)
    kinds = {*DEFINED_KINDS, IMPORTED} if own and own.kind == "package" else DEFINED_KINDS
    rows = [each for each in resolver.catalog.block(module) if own and not each.place.name.startswith(("_", "logger"))]
    return any(predecessor(resolver, each.place, release) for each in rows if each.kind in kinds) or any(
        has_predecessors(resolver, f"{module}.{each.place.name}", release) for each in rows if each.kind == SUBMODULE
    )


def _ancestors(resolver: Resolver, period: Period, seen: set[Period]) -> Iterator[Period]:
    if resolver.is_in_force(period):
        yield period
    elif not resolver.has_ended(period) and period not in seen:
        seen.add(period)
        for earlier in resolver.catalog.leading_to(period):
            if earlier.kind != IMPORTED:
                yield from _ancestors(resolver, earlier, seen)
