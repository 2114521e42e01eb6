"""Match an installed vLLM that the catalog does not know against the nearest release that it does."""

from __future__ import annotations

import gc
from collections import defaultdict
from pathlib import Path

from aliasing.catalog.periods import DEFINED_KINDS, IMPORTED, INSTALLED, MODULE_KINDS, Link, Period, Place
from aliasing.survey.facts import format_installed
from aliasing.survey.files import read_definitions, read_periods, read_releases
from aliasing.survey.overrides import Overrides, read_overrides
from aliasing.survey.snapshot import Snapshot, take_snapshot
from aliasing.survey.timeline import Timeline
from aliasing.tools.errors import CommandError


def learn(package_dir: Path, base: str, data_dir: Path | None = None) -> tuple[list[Period], str]:
    """The rows to lay over the catalog, and the facts for its history, of the ``vllm`` folder ``package_dir``.

    A row with the place, kind and first release of one in the catalog replaces it. The others begin at
    ``INSTALLED``. ``data_dir`` is a folder made by ``python -m scripts.survey --out``.
    """
    thresholds = gc.get_threshold()
    gc.set_threshold(200_000)  # syntax trees are many small objects and no cycles: collecting would double the time
    try:
        return _learn(package_dir, _Baseline(base, data_dir))
    finally:
        gc.set_threshold(*thresholds)


def _learn(package_dir: Path, baseline: _Baseline) -> tuple[list[Period], str]:
    shipped = read_overrides()
    installed = take_snapshot(package_dir, shipped.ignored)
    # A file that cannot be parsed has lost nothing that we know of.
    old = baseline.snapshot
    installed.definitions.update(item for item in old.definitions.items() if item[0].module in installed.unreadable)
    installed.imports.update(item for item in old.imports.items() if item[0].module in installed.unreadable)

    # The other overrides are about what a particular release did, and this is not that release.
    timeline = Timeline(Overrides(imports=shipped.imports))
    timeline.resume([baseline.version], old, baseline.alive.values(), baseline.once_defined)
    timeline.advance(INSTALLED, installed)

    rows = []
    for period in timeline.periods():
        if period.first == INSTALLED:
            rows.append(period)
        elif period.last and not baseline.knows_better(period, installed):
            rows.append(baseline.completed(period))
    return rows, "".join(format_installed(installed.facts))


class _Baseline:
    """One release, as far as the catalog and the fingerprints remember it."""

    def __init__(self, version: str, data_dir: Path | None) -> None:
        self.version = version
        self._position = {release.version: index for index, release in enumerate(read_releases(data_dir))}
        if version not in self._position:
            raise CommandError(f"the catalog has no release {version}")
        periods = read_periods(data_dir)
        self.alive = {(period.place, period.kind, period.first): period for period in periods if self._is_alive(period)}
        defined = [period for period in periods if period.kind in DEFINED_KINDS]
        self.once_defined = {period.place for period in defined if self._has_begun(period)}
        self._linked = {Link(period.place, period.first): period for period in periods if period.kind in MODULE_KINDS}
        self._linked.update((Link(period.place, period.first), period) for period in defined)
        self._predecessors = defaultdict(list)
        for period in self._linked.values():
            if period.successor:
                self._predecessors[period.successor].append(period)

        alive = self.alive.values()
        self.snapshot = Snapshot(
            {period.place.module: period.kind for period in alive if period.kind in MODULE_KINDS},
            read_definitions(data_dir, filter(self._is_alive, defined)),
            {row.place: self._then(row.successor) for row in alive if row.kind == IMPORTED and row.successor},
        )
        if len(self.snapshot.definitions) != sum(period.kind in DEFINED_KINDS for period in alive):
            raise CommandError("the fingerprints are not those of this catalog")

    def knows_better(self, ended: Period, installed: Snapshot) -> bool:
        """Whether the catalog has the same end, from the next release, and that holds for this install too."""
        known = self.alive[ended.place, ended.kind, ended.first]
        if known.last != self.version:
            return False
        if not known.successor:
            return True
        link: Link | None = known.successor
        while link and link in self._linked:
            if link.place in installed.definitions or (not link.place.name and link.place.module in installed.modules):
                return True
            link = self._linked[link].successor
        return False

    def completed(self, ended: Period) -> Period:
        """Keep what the catalog says where this install says nothing."""
        known = self.alive[ended.place, ended.kind, ended.first]
        if known.closed:
            return known._replace(last=ended.last)
        if ended.successor and (ended.successor.first or ended.kind != IMPORTED):
            return ended
        return ended._replace(successor=known.successor, hint=ended.hint or known.hint)

    def _has_begun(self, period: Period) -> bool:
        return self._position[period.first] <= self._position[self.version]

    def _is_alive(self, period: Period) -> bool:
        return self._has_begun(period) and self._position[period.last or self.version] >= self._position[self.version]

    def _then(self, link: Link) -> Place:
        """Where the definition was in this release. An import's row says where it was in the import's last."""
        period = self._linked.get(link)
        while period and not self._has_begun(period):
            earlier = self._predecessors[Link(period.place, period.first)]
            period = earlier[0] if len(earlier) == 1 else None
        return period.place if period else link.place
