"""Turns a series of snapshots into stints."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable

from aliasing.catalog.stints import DEFINED_KINDS, IMPORTED, SUBMODULE, Link, Place, Stint
from aliasing.survey.fingerprint import body_likeness
from aliasing.survey.match import Matches, match
from aliasing.survey.namesakes import DISTINCTIVE_SIZE
from aliasing.survey.overrides import Overrides
from aliasing.survey.snapshot import ROOT, Definition, Snapshot, is_within

#: Models, kernels and scripts. Nobody imports through them, and they have most of the import statements.
_LEAF = re.compile(
    r"vllm\.(models|third_party|benchmarks|kernels)\."
    r"|vllm\.model_executor\.models\.(?!(adapters|config|interfaces\w*|registry|utils|vision)$)"
    r"|.*\.(ops|kernels|configs|processors)\."
)

#: A package can have a child and a name that are spelt alike, so the flag says whether this is the child's row.
_Slot = tuple[Place, bool]


class History:
    def __init__(self, overrides: Overrides) -> None:
        self._overrides = overrides
        self._version = ""
        self._snapshot = Snapshot()
        self._stints: list[Stint] = []
        self._open: dict[_Slot, int] = {}  # these ints, and those below, are indices of stints
        self._definitions: dict[int, Definition] = {}  # as of the stint's last release
        self._lost: defaultdict[str, list[int]] = defaultdict(list)  # by name: removed, but may yet come back
        self._twins: dict[int, Link] = {}
        self._once_defined: set[Place] = set()

    def resume(self, version: str, snapshot: Snapshot, stints: Iterable[Stint], once_defined: set[Place]) -> None:
        """Start from a release whose stints, all taken as open, are known already."""
        self._version, self._snapshot, self._once_defined = version, snapshot, once_defined
        for stint in stints:
            self._begin(stint.place, stint.kind, stint.first)

    def advance(self, version: str, new: Snapshot) -> None:
        old, last = self._snapshot, self._version
        matches = match(old, new, self._once_defined, self._overrides.successors.get(last, {}))
        kinds = self._kinds(new)
        ended = {slot: index for slot, index in self._open.items() if kinds.get(slot) != self._stints[index].kind}
        for index in ended.values():
            self._refresh(index)
        for slot in ended:
            del self._open[slot]
        begun = [self._begin(slot[0], kind, version) for slot, kind in kinds.items() if slot not in self._open]
        self._version, self._snapshot = version, new
        self._once_defined.update(new.definitions)
        self._find_returns(begun)
        for index in ended.values():
            self._end(index, last, matches)

    def stints(self) -> list[Stint]:
        """Every stint, oldest first."""
        for index in self._open.values():
            self._refresh(index)
        stints = list(self._stints)
        definitions = {Link(stint.place, stint.first): stint for stint in stints if stint.kind in DEFINED_KINDS}
        for index, link in self._twins.items():
            twin = definitions[link]
            while twin.successor in definitions and twin.successor:
                twin = definitions[twin.successor]
            if twin.last is None and not stints[index].successor:
                hint = f"{twin.place.module}.{twin.place.name}, the V1 counterpart, whose interface differs"
                stints[index] = stints[index]._replace(hint=hint)
        return stints

    def definitions(self) -> dict[Link, Definition]:
        """What each definition's stint held in its last release."""
        return {
            Link(stint.place, stint.first): self._definitions[index]
            for index, stint in enumerate(self.stints())
            if index in self._definitions
        }

    def _kinds(self, new: Snapshot) -> dict[_Slot, str]:
        kinds = {(Place(module), False): kind for module, kind in new.modules.items()}
        for package, _, child in (module.rpartition(".") for module in new.modules if module != ROOT):
            kinds[Place(package, child), True] = SUBMODULE
        kinds.update(((place, False), definition.kind) for place, definition in new.definitions.items())
        broad = {module for module, kind in new.modules.items() if kind == "package" or not _LEAF.match(module)}
        for place, target in new.imports.items():
            if (
                (place.module in broad and is_within(target.module, ROOT))
                or place in new.offered
                or (place, False) in self._open
                or place in self._overrides.imports
            ):
                kinds[place, False] = IMPORTED
        return kinds

    def _begin(self, place: Place, kind: str, first: str) -> int:
        self._open[place, kind == SUBMODULE] = index = len(self._stints)
        self._stints.append(Stint(place, kind, first))
        return index

    def _link(self, place: Place) -> Link:
        index = self._open.get((place, False))
        return Link(place, "" if index is None else self._stints[index].first)

    def _refresh(self, index: int) -> None:
        """Note what an open stint holds in the current release."""
        stint = self._stints[index]
        if stint.kind == IMPORTED:
            self._stints[index] = stint._replace(successor=self._link(self._snapshot.imports[stint.place]))
        elif stint.kind in DEFINED_KINDS:
            self._definitions[index] = self._snapshot.definitions[stint.place]

    def _end(self, index: int, last: str, matches: Matches) -> None:
        stint = self._stints[index]._replace(last=last)
        place = stint.place
        if stint.kind not in (IMPORTED, SUBMODULE):
            successor = place if place in self._snapshot.definitions else matches.successors.get(place)
            stint = stint._replace(
                successor=successor and self._link(successor),
                hint=self._overrides.hints.get((place, last), ""),
                closed=(place, last) in self._overrides.closed,
            )
            if place.name and not successor and place not in self._overrides.successors.get(last, ()):
                self._lost[place.name].append(index)
            if place in matches.twins:
                self._twins[index] = self._link(matches.twins[place])
        self._stints[index] = stint

    def _find_returns(self, begun: list[int]) -> None:
        """Link definitions that skipped some releases, as when a change was reverted."""
        arrivals = defaultdict(list)
        for stint in (self._stints[index] for index in begun):
            if stint.kind in DEFINED_KINDS and stint.place.name in self._lost:
                arrivals[stint.place.name].append(stint.place)
        for name, places in arrivals.items():
            for index in list(self._lost[name]):
                found = [place for place in places if self._is_return(index, place)]
                if len(found) == 1:
                    self._stints[index] = self._stints[index]._replace(successor=self._link(found[0]))
                    self._lost[name].remove(index)

    def _is_return(self, index: int, place: Place) -> bool:
        before, after = self._definitions[index], self._snapshot.definitions[place]
        if before.kind != after.kind:
            return False
        likeness = body_likeness(before.fingerprint, after.fingerprint)
        if place == self._stints[index].place:
            return likeness >= 0.5
        return likeness >= 0.85 and before.fingerprint.size >= DISTINCTIVE_SIZE and not before.per_file
