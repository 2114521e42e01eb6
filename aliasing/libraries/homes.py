"""Where the installed library has the target of a declaration or a fix."""

from aliasing.catalog.periods import Place
from aliasing.catalog.resolver import Resolver


def find(path: str, resolver: Resolver | None) -> tuple[Place, bool]:
    """Where the resolver's library should have it, and whether it should have it at all."""
    place = Place.parse(path)
    if resolver is None or not place.name:
        return place, False
    release, known, _ = resolver.position
    if known and resolver.catalog.root == "vllm" and (home := resolver.catalog.indexed("homes", path, release)):
        return Place.parse(home), True
    period = resolver.definition(place)
    if period is None:
        return place, any(map(resolver.has_begun, resolver.catalog.periods(place)))
    # A nightly may be ahead of its nearest release.
    return (None if known else resolver.resolve(period.place).home) or period.place, True
