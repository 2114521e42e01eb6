"""An index of where each release has each declared target. A target that it lacks is looked up in the lineages."""

from __future__ import annotations

from collections.abc import Iterator

from aliasing import extras, libraries
from aliasing.catalog.periods import Place
from aliasing.catalog.store import Catalog
from aliasing.libraries import resolvers


def format_homes(catalog: Catalog) -> Iterator[str]:
    """A line for each path, with each release in which its home changed."""
    paths = {target.path for target in libraries.targets()} | {path for _, path, _ in extras.JOBS}
    paths |= {libraries.split(path)[0] for fix in libraries.fixes() for path in fix.paths}
    releases = {each.version: resolvers.for_release(each.version, catalog) for each in catalog.releases}
    for path in sorted(path for path in paths if ":" in path):
        moves, before = [], ""
        for version, resolver in releases.items():
            period = resolver.definition(Place.parse(path))
            if (home := str(period.place) if period else "") != before:
                moves.append(f"{version}:{home}")
                before = home
        if moves:
            yield f"{path}\t{' '.join(moves)}\n"
