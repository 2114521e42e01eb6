"""What two successive snapshots say about the definitions that left their place."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from aliasing.catalog.periods import Place
from aliasing.survey.fingerprint import body_likeness, interface_likeness
from aliasing.survey.snapshot import Snapshot, is_within

V1 = "vllm.v1"

_MODEL_FILE = re.compile(
    r"vllm\.(models|transformers_utils\.(configs|processors))\."
    r"|vllm\.model_executor\.models\.(?!(adapters|config|interfaces\w*|registry|utils|vision)$)"
    r"|transformers\.models\.(?!auto\b)"
)


def is_model_file(module: str) -> bool:
    return bool(_MODEL_FILE.match(module))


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
        self._new_imports = grouped(new.imports, "module")
        self._importers: defaultdict[Place, list[Place]] = defaultdict(list)
        for importer, target in old.imports.items():
            if target not in new.definitions:
                self._importers[target].append(importer)

    def settle(self, place: Place, successor: Place | None) -> None:
        self.moves[place] = successor
        if successor in self.arrived and successor:  # a merger with an older copy says nothing of its neighbours
            self.routes[place.module][successor.module] += 1

    def unsettled(self) -> list[Place]:
        return [place for place in self.departed if place not in self.moves]

    def likeness(self, place: Place, candidate: Place) -> float:
        return body_likeness(self.old.definitions[place].fingerprint, self.new.definitions[candidate].fingerprint)

    def identical(self, place: Place, candidate: Place) -> bool:
        return self.old.definitions[place].fingerprint.digest == self.new.definitions[candidate].fingerprint.digest

    def interface(self, place: Place, candidate: Place) -> float:
        return interface_likeness(self.old.definitions[place].fingerprint, self.new.definitions[candidate].fingerprint)

    def comparable(self, place: Place, candidate: Place) -> bool:
        before, after = self.old.definitions[place], self.new.definitions[candidate]
        return before.kind == after.kind and bool(before.choices) == bool(after.choices) and not after.per_file

    def followed(self, place: Place, candidate: Place) -> bool:
        """Whether its own module, or one that imported it, has taken to importing ``candidate``."""
        for importer in [place, *self._importers.get(place, ())]:
            name = candidate.name if importer.name == place.name else importer.name
            if self.old.imports.get(Place(importer.module, name)) == candidate:
                continue
            homes = [importer.module] if importer == place else [importer.module, *self.routes.get(importer.module, ())]
            if any(self.new.imports.get(Place(module, name)) == candidate for module in homes):
                return True
        return False

    def surroundings(self, place: Place) -> Iterator[Place]:
        """Every place for which ``followed`` or ``accompanied`` can hold, and the rest of its own module."""
        for module in (place.module, *self.routes[place.module]):
            yield from self.new_by_module[module]
        for importer in (place, *self._importers.get(place, ())):
            for module in (importer.module, *self.routes.get(importer.module, ())):
                yield from map(self.new.imports.__getitem__, self._new_imports[module])

    def replaced_by_library(self, place: Place) -> Place | None:
        """The namesake outside vLLM that a module which imported ``place`` has taken to importing."""
        targets = (self.new.imports.get(importer) for importer in self._importers.get(place, ()))
        return next(
            (to for to in targets if to and to.name == place.name and not is_within(to.module, self.new.root)), None
        )

    def accompanied(self, place: Place, candidate: Place) -> bool:
        """Whether other definitions of its module went the same way."""
        return candidate.module in self.routes[place.module]

    def same_file(self, place: Place, candidate: Place) -> bool:
        """Whether its module has gone, and most of that is in the candidate's, which is new."""
        gone = place.module not in self.new.modules and candidate.module not in self.old.modules
        size = sum(not self.old.definitions[other].per_file for other in self.old_by_module[place.module])
        return gone and 2 * self.routes[place.module][candidate.module] >= size

    def is_v1_twin(self, place: Place, candidate: Place) -> bool:
        """V1 was written beside V0, with the same names for its own classes."""
        return is_within(candidate.module, V1) and not is_within(place.module, V1) and candidate not in self.arrived
