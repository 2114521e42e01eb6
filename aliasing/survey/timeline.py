"""Turns a series of snapshots into periods."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable

from aliasing.catalog.periods import DEFINED_KINDS, IMPORTED, SUBMODULE, Link, Period, Place
from aliasing.survey.evidence import grouped
from aliasing.survey.facts import Changes
from aliasing.survey.match import Matches, match
from aliasing.survey.overrides import Overrides
from aliasing.survey.returns import returned_to
from aliasing.survey.snapshot import Definition, Snapshot, is_within
from aliasing.tools.errors import CommandError

#: Kernels and scripts. Nobody imports through them, or patches what they import.
_LEAF = re.compile(r"vllm\.(third_party|benchmarks)\.|.*\.(ops|kernels)\.")

_TWIN = ", its V1 counterpart, which is a different class"

#: A package can have a child and a name that are spelt alike, so the flag says whether this is the child's row.
_Slot = tuple[Place, bool]


class Timeline:
    def __init__(self, overrides: Overrides) -> None:
        self.overrides = overrides
        self._versions = [""]
        self._snapshot = Snapshot()
        self._periods: list[Period] = []
        self._open: dict[_Slot, int] = {}  # these ints, and those below, are indices of periods
        self._definitions: dict[int, Definition] = {}  # as of the period's last release
        self._facts: defaultdict[int, Changes] = defaultdict(list)
        self._lost: defaultdict[str, list[int]] = defaultdict(list)  # by name: removed, but may yet come back
        self._twins: dict[int, Link] = {}
        self._once_defined: set[Place] = set()

    def resume(
        self, versions: list[str], snapshot: Snapshot, periods: Iterable[Period], once_defined: set[Place]
    ) -> None:
        """Start from the last of these releases, whose periods, all taken as open, are known already."""
        self._versions, self._snapshot, self._once_defined = versions, snapshot, once_defined
        for period in periods:
            self._begin(period.place, period.kind, period.first)

    def recall(self, period: Period, definition: Definition | None, facts: Changes) -> None:
        """After ``resume``: take up a period as a catalog has it. Those of one place must come oldest first."""
        index, place = len(self._periods), period.place
        self._periods.append(period)
        if facts:
            self._facts[index] = facts
        if definition:
            self._definitions[index] = definition
            self._once_defined.add(place)
        if period.last is None:
            self._open[place, period.kind == SUBMODULE] = index
        elif definition and not period.successor and place not in self.overrides.successors.get(period.last, ()):
            self._lost[place.name].append(index)

    def recall_twins(self) -> None:
        """After the last ``recall``: a hint that names a V1 counterpart goes on following that class."""
        for index, period in enumerate(self._periods):
            module, _, name = period.hint.removesuffix(_TWIN).rpartition(".")
            if period.hint.endswith(_TWIN) and Place(module, name) in self._snapshot.definitions:
                self._twins[index], self._periods[index] = self._link(Place(module, name)), period._replace(hint="")

    def advance(self, version: str, new: Snapshot) -> None:
        old, last = self._snapshot, self._versions[-1]
        matches = match(old, new, self._once_defined, self.overrides.successors.get(last, {}))
        kinds = self._kinds(new)
        ended = {slot: index for slot, index in self._open.items() if kinds.get(slot) != self._periods[index].kind}
        for index in ended.values():
            self._refresh(index)
        for slot in ended:
            del self._open[slot]
        for slot, kind in kinds.items():
            if slot not in self._open:
                self._begin(slot[0], kind, version)
        for place, facts in new.facts.items():
            changes = self._facts[self._open[place, False]]
            if not changes or changes[-1][1] != facts:
                changes.append((version, facts))
        self._versions.append(version)
        self._snapshot = new
        self._once_defined.update(new.definitions)
        self._find_returns(old)
        for index in ended.values():
            self._end(index, last, matches)

    def periods(self) -> list[Period]:
        """Every period, oldest first."""
        for index in self._open.values():
            self._refresh(index)
        periods = list(self._periods)
        definitions = {Link(period.place, period.first): period for period in periods if period.kind in DEFINED_KINDS}
        for index, period in enumerate(periods):
            later = self.overrides.returns.get((period.place, period.last or ""))
            if later and later.first in self._versions and period.kind in DEFINED_KINDS:
                if later not in definitions:
                    raise CommandError(f"override for {period.place}: no definition began as {later}")
                periods[index] = period._replace(successor=later)
        for index, link in self._twins.items():
            twin = definitions[link]
            while twin.successor in definitions and twin.successor:
                twin = definitions[twin.successor]
            if twin.last is None and not periods[index].successor and not periods[index].hint:
                hint = f"{twin.place.module}.{twin.place.name}{_TWIN}"
                periods[index] = periods[index]._replace(hint=hint)
        return periods

    def definitions(self) -> dict[Link, Definition]:
        """What each definition's period held in its last release."""
        return {
            Link(period.place, period.first): self._definitions[index]
            for index, period in enumerate(self.periods())
            if index in self._definitions
        }

    def facts(self) -> dict[Period, Changes]:
        return {period: self._facts[index] for index, period in enumerate(self.periods()) if index in self._facts}

    def _kinds(self, new: Snapshot) -> dict[_Slot, str]:
        kinds = {(Place(module), False): kind for module, kind in new.modules.items()}
        for package, _, child in (module.rpartition(".") for module in new.modules if module != new.root):
            kinds[Place(package, child), True] = SUBMODULE
        kinds.update(((place, False), definition.kind) for place, definition in new.definitions.items())
        broad = {module for module, kind in new.modules.items() if kind == "package" or not _LEAF.match(module)}
        for place, target in new.imports.items():
            if (
                (place.module in broad and is_within(target.module, new.root))
                or place in new.offered
                or (place, False) in self._open
                or place in self.overrides.imports
            ):
                kinds[place, False] = IMPORTED
        return kinds

    def _begin(self, place: Place, kind: str, first: str) -> None:
        self._open[place, kind == SUBMODULE] = len(self._periods)
        self._periods.append(Period(place, kind, first))

    def _link(self, place: Place) -> Link:
        index = self._open.get((place, False))
        return Link(place, "" if index is None else self._periods[index].first)

    def _refresh(self, index: int) -> None:
        """Note what an open period holds in the current release."""
        period = self._periods[index]
        if period.kind == IMPORTED:
            self._periods[index] = period._replace(successor=self._link(self._snapshot.imports[period.place]))
        elif period.kind in DEFINED_KINDS:
            self._definitions[index] = self._snapshot.definitions[period.place]

    def _end(self, index: int, last: str, matches: Matches) -> None:
        period = self._periods[index]._replace(last=last)
        place = period.place
        if period.kind not in (IMPORTED, SUBMODULE):
            is_decided = place in self.overrides.successors.get(last, ())
            successor = (
                place if place in self._snapshot.definitions and not is_decided else matches.successors.get(place)
            )
            period = period._replace(
                successor=successor and self._link(successor),
                hint=self.overrides.hints.get((place, last)) or matches.hints.get(place, ""),
                closed=(place, last) in self.overrides.closed,
            )
            if place.name and not successor and not is_decided:
                self._lost[place.name].append(index)
            if place in matches.twins:
                self._twins[index] = self._link(matches.twins[place])
        self._periods[index] = period

    def _find_returns(self, old: Snapshot) -> None:
        definitions = self._snapshot.definitions
        changed = {place.name for place in old.definitions.keys() ^ definitions.keys()}.intersection(self._lost)
        arrived = definitions.keys() - old.definitions.keys()
        for name, places in grouped((place for place in definitions if place.name in changed), "name").items():
            namesakes, lost = {place: definitions[place] for place in places}, list(self._lost[name])
            for index in lost:
                period = self._periods[index]
                skipped = len(self._versions) - self._versions.index(period.last or "") - 2
                if home := returned_to(
                    period.place, self._definitions[index], namesakes, arrived, skipped, len(lost) == 1
                ):
                    self._periods[index] = period._replace(successor=self._link(home), hint="")
                    self._lost[name].remove(index)
