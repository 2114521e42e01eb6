"""The resolvers for a vLLM that the catalog has not seen."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from aliasing.catalog.periods import DEFINED_KINDS, IMPORTED, Period, Place, parse_periods
from aliasing.catalog.placing import Position
from aliasing.catalog.resolver import Resolution, Resolver
from aliasing.catalog.store import Catalog
from aliasing.catalog.trees import InstalledTree

TYPE_CHECKING = False
if TYPE_CHECKING:
    from aliasing.survey.search import Search


class Searching(Resolver):
    """Where the catalog leads to a place that is missing, it looks on in the installed files."""

    tree: InstalledTree

    @cached_property
    def _search(self) -> Search:
        from aliasing.survey.search import Search

        return Search(self, Path(self.tree.directory))

    def resolve_missed(self, place: Place) -> Resolution:
        answer = self.resolve(place)
        if answer.status != "present" or not answer.lineage:
            return answer
        home = self._home(answer.lineage)
        found = home.place if home else self._found(answer.lineage)
        return Resolution("served", place, found, answer.lineage) if found else answer

    def _found(self, lineage: tuple[Period, ...]) -> Place | None:
        own = next((each.place for each in reversed(lineage) if self.is_in_force(each) and each.kind != IMPORTED), None)
        moves = self._search.successors(own.module) if own else {}
        self.origins.update({new: old for old, new in moves.items() if old.name})
        return own and moves.get(own)


class Learned(Resolver):
    """What ``aliasing learn`` has stored only adds to what works without it."""

    def __init__(
        self, catalog: Catalog, position: Position, stand_ins: Mapping[Place, Place], before: Resolver
    ) -> None:
        super().__init__(catalog, before.tree, position, stand_ins)
        self._before = before
        rows = parse_periods(catalog.learned.lines()[2:]) if catalog.learned else ()
        ended = (each for each in rows if each.kind in DEFINED_KINDS and each.last == self.nearest)
        self.origins = before.origins
        self.origins.update({each.successor.place: each.place for each in ended if each.successor})

    def resolve(self, place: Place) -> Resolution:
        answer = super().resolve(place)
        if answer.status in ("removed", "unknown") and answer.lineage:
            return before if (before := self._before.resolve(place)).is_served else answer
        return answer

    def resolve_missed(self, place: Place) -> Resolution:
        answer = self.resolve(place)
        if answer.is_served or not answer.lineage:
            return answer
        return before if (before := self._before.resolve_missed(place)).is_served else answer
