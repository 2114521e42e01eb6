"""Where the installed library has the target of a declaration or a fix."""

from aliasing.catalog.periods import Place
from aliasing.catalog.resolver import Resolver


def find(path: str, resolver: Resolver | None) -> tuple[Place, bool]:
    """Where the resolver's library should have it, and whether it should have it at all."""
    place = Place.parse(path)
    if resolver is None or not place.name:
        return place, False
    is_indexed = not resolver.is_unseen and resolver.catalog.root == "vllm"
    if is_indexed and (home := resolver.catalog.indexed("homes", path, resolver.nearest)):
        return Place.parse(home), True
    period = resolver.definition(place)
    if period is None:
        return place, any(map(resolver.has_begun, resolver.catalog.periods(place)))
    answer = resolver.resolve(period.place) if resolver.is_unseen else None  # It may be ahead of its nearest release.
    return answer.home if answer and answer.home and answer.status == "served" else period.place, True
