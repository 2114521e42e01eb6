"""Turns a series of snapshots into stints."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable

from aliasing.catalog.stints import DEFINED_KINDS, IMPORTED, SUBMODULE, Link, Place, Stint
from aliasing.survey.errors import SurveyError
from aliasing.survey.evidence import grouped, is_model_file
from aliasing.survey.match import Matches, match
from aliasing.survey.overrides import Overrides
from aliasing.survey.returns import returned_to
from aliasing.survey.snapshot import ROOT, Definition, Snapshot, is_within

#: Kernels and scripts. Nobody imports through them, or through models, and those have most of the import statements.
_LEAF = re.compile(r"vllm\.(third_party|benchmarks)\.|.*\.(ops|kernels)\.")

#: A package can have a child and a name that are spelt alike, so the flag says whether this is the child's row.
_Slot = tuple[Place, bool]


class History:
    def __init__(self, overrides: Overrides) -> None:
        self.overrides = overrides
        self._versions = [""]
        self._snapshot = Snapshot()
        self._stints: list[Stint] = []
        self._open: dict[_Slot, int] = {}  # these ints, and those below, are indices of stints
        self._definitions: dict[int, Definition] = {}  # as of the stint's last release
        self._lost: defaultdict[str, list[int]] = defaultdict(list)  # by name: removed, but may yet come back
        self._twins: dict[int, Link] = {}
        self._once_defined: set[Place] = set()

    def resume(self, version: str, snapshot: Snapshot, stints: Iterable[Stint], once_defined: set[Place]) -> None:
        """Start from a release whose stints, all taken as open, are known already."""
        self._versions, self._snapshot, self._once_defined = [version], snapshot, once_defined
        for stint in stints:
            self._begin(stint.place, stint.kind, stint.first)

    def advance(self, version: str, new: Snapshot) -> None:
        old, last = self._snapshot, self._versions[-1]
        matches = match(old, new, self._once_defined, self.overrides.successors.get(last, {}))
        kinds = self._kinds(new)
        ended = {slot: index for slot, index in self._open.items() if kinds.get(slot) != self._stints[index].kind}
        for index in ended.values():
            self._refresh(index)
        for slot in ended:
            del self._open[slot]
        for slot, kind in kinds.items():
            if slot not in self._open:
                self._begin(slot[0], kind, version)
        self._versions.append(version)
        self._snapshot = new
        self._once_defined.update(new.definitions)
        self._find_returns(old)
        for index in ended.values():
            self._end(index, last, matches)

    def stints(self) -> list[Stint]:
        """Every stint, oldest first."""
        for index in self._open.values():
            self._refresh(index)
        stints = list(self._stints)
        definitions = {Link(stint.place, stint.first): stint for stint in stints if stint.kind in DEFINED_KINDS}
        for index, stint in enumerate(stints):
            later = self.overrides.returns.get((stint.place, stint.last or ""))
            if later and later.first in self._versions and stint.kind in DEFINED_KINDS:
                if later not in definitions:
                    raise SurveyError(f"override for {stint.place}: no definition began as {later}")
                stints[index] = stint._replace(successor=later)
        for index, link in self._twins.items():
            twin = definitions[link]
            while twin.successor in definitions and twin.successor:
                twin = definitions[twin.successor]
            if twin.last is None and not stints[index].successor and not stints[index].hint:
                hint = f"{twin.place.module}.{twin.place.name}, its V1 counterpart, which is a different class"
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
        leaves = {module for module in new.modules if _LEAF.match(module) or is_model_file(module)}
        broad = {module for module, kind in new.modules.items() if kind == "package" or module not in leaves}
        for place, target in new.imports.items():
            if (
                (place.module in broad and is_within(target.module, ROOT))
                or place in new.offered
                or (place, False) in self._open
                or place in self.overrides.imports
            ):
                kinds[place, False] = IMPORTED
        return kinds

    def _begin(self, place: Place, kind: str, first: str) -> None:
        self._open[place, kind == SUBMODULE] = len(self._stints)
        self._stints.append(Stint(place, kind, first))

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
                hint=self.overrides.hints.get((place, last)) or matches.hints.get(place, ""),
                closed=(place, last) in self.overrides.closed,
            )
            if place.name and not successor and place not in self.overrides.successors.get(last, ()):
                self._lost[place.name].append(index)
            if place in matches.twins:
                self._twins[index] = self._link(matches.twins[place])
        self._stints[index] = stint

    def _find_returns(self, old: Snapshot) -> None:
        definitions = self._snapshot.definitions
        changed = {place.name for place in old.definitions.keys() ^ definitions.keys()}.intersection(self._lost)
        arrived = definitions.keys() - old.definitions.keys()
        for name, places in grouped((place for place in definitions if place.name in changed), "name").items():
            namesakes, lost = {place: definitions[place] for place in places}, list(self._lost[name])
            for index in lost:
                stint = self._stints[index]
                skipped = len(self._versions) - self._versions.index(stint.last or "") - 2
                if home := returned_to(
                    stint.place, self._definitions[index], namesakes, arrived, skipped, len(lost) == 1
                ):
                    self._stints[index] = stint._replace(successor=self._link(home), hint="")
                    self._lost[name].remove(index)
