"""What two successive snapshots say about the definitions that left their place."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable

from aliasing.catalog.stints import Place
from aliasing.survey.fingerprint import body_likeness, interface_likeness
from aliasing.survey.snapshot import Snapshot, is_within

V1 = "vllm.v1"


def grouped(places: Iterable[Place], part: str) -> defaultdict[str, list[Place]]:
    """``places`` by their ``name`` or by their ``module``."""
    groups = defaultdict(list)
    for place in places:
        groups[getattr(place, part)].append(place)
    return groups


class Evidence:
    def __init__(self, old: Snapshot, new: Snapshot) -> None:
        self.old, self.new = old, new
        self.departed = sorted(old.definitions.keys() - new.definitions.keys())
        self.arrived = new.definitions.keys() - old.definitions.keys()
        self.old_by_name = grouped(old.definitions, "name")
        self.new_by_name = grouped(new.definitions, "name")
        self.old_by_module = grouped(old.definitions, "module")
        self.new_by_module = grouped(new.definitions, "module")
        #: The successors settled so far. None: it was removed, whatever else looks like it.
        self.moves: dict[Place, Place | None] = {}
        #: For each old module, how many of its definitions went to each new one.
        self.routes: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._importers: defaultdict[Place, list[Place]] = defaultdict(list)
        for importer, target in old.imports.items():
            if target not in new.definitions:
                self._importers[target].append(importer)

    def settle(self, place: Place, successor: Place | None) -> None:
        self.moves[place] = successor
        if successor:
            self.routes[place.module][successor.module] += 1

    def unsettled(self) -> list[Place]:
        return [place for place in self.departed if place not in self.moves]

    def likeness(self, place: Place, candidate: Place) -> float:
        return body_likeness(self.old.definitions[place].fingerprint, self.new.definitions[candidate].fingerprint)

    def interface(self, place: Place, candidate: Place) -> float:
        return interface_likeness(self.old.definitions[place].fingerprint, self.new.definitions[candidate].fingerprint)

    def comparable(self, place: Place, candidate: Place) -> bool:
        before, after = self.old.definitions[place], self.new.definitions[candidate]
        return before.kind == after.kind and bool(before.choices) == bool(after.choices) and not after.per_file

    def followed(self, place: Place, candidate: Place) -> bool:
        """Whether a module that imported ``place`` has taken to importing ``candidate``."""
        for importer in self._importers.get(place, ()):
            for module in (importer.module, *self.routes.get(importer.module, ())):
                now = Place(module, candidate.name if importer.name == place.name else importer.name)
                if self.new.imports.get(now) == candidate and self.old.imports.get(now) != candidate:
                    return True
        return False

    def accompanied(self, place: Place, candidate: Place) -> bool:
        """Whether other definitions of its module went the same way."""
        return self.routes[place.module][candidate.module] > 0

    def same_file(self, place: Place, candidate: Place) -> bool:
        """Whether its module has gone, and most of that is in the candidate's, which is new."""
        gone = place.module not in self.new.modules and candidate.module not in self.old.modules
        size = sum(not self.old.definitions[other].per_file for other in self.old_by_module[place.module])
        return gone and 2 * self.routes[place.module][candidate.module] >= size

    def is_v1_twin(self, place: Place, candidate: Place) -> bool:
        """V1 was written beside V0, with the same names for its own classes."""
        return is_within(candidate.module, V1) and not is_within(place.module, V1) and candidate not in self.arrived
