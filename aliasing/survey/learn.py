"""Match an installed vLLM that the catalog does not know against the nearest release that it does."""

from __future__ import annotations

import gc
from collections import defaultdict
from pathlib import Path

from aliasing.catalog.stints import DEFINED_KINDS, IMPORTED, INSTALLED, MODULE_KINDS, Link, Place, Stint
from aliasing.survey.errors import SurveyError
from aliasing.survey.files import read_definitions, read_releases, read_stints
from aliasing.survey.history import History
from aliasing.survey.overrides import Overrides, read_overrides
from aliasing.survey.snapshot import Snapshot, take_snapshot


def learn(package_dir: Path, base: str, data_dir: Path | None = None) -> list[Stint]:
    """The rows to lay over the catalog for the ``vllm`` folder ``package_dir``. Raises SurveyError.

    A row with the place, kind and first release of one in the catalog replaces it. The others begin at
    ``INSTALLED``. ``data_dir`` is a folder made by ``python -m aliasing.survey --out``.
    """
    thresholds = gc.get_threshold()
    gc.set_threshold(200_000)  # syntax trees are many small objects and no cycles: collecting would double the time
    try:
        return _learn(package_dir, _Baseline(base, data_dir))
    finally:
        gc.set_threshold(*thresholds)


def _learn(package_dir: Path, baseline: _Baseline) -> list[Stint]:
    shipped = read_overrides()
    installed = take_snapshot(package_dir, shipped.ignored)
    # A file that cannot be parsed has lost nothing that we know of.
    old = baseline.snapshot
    installed.definitions.update(item for item in old.definitions.items() if item[0].module in installed.unreadable)
    installed.imports.update(item for item in old.imports.items() if item[0].module in installed.unreadable)

    # The other overrides are about what a particular release did, and this is not that release.
    history = History(Overrides(imports=shipped.imports))
    history.resume(baseline.version, old, baseline.alive.values(), baseline.once_defined)
    history.advance(INSTALLED, installed)

    rows = []
    for stint in history.stints():
        if stint.first == INSTALLED:
            rows.append(stint)
        elif stint.last and not baseline.knows_better(stint, installed):
            rows.append(baseline.completed(stint))
    return rows


class _Baseline:
    """One release, as far as the catalog and the fingerprints remember it."""

    def __init__(self, version: str, data_dir: Path | None) -> None:
        self.version = version
        self._position = {release.version: index for index, release in enumerate(read_releases(data_dir))}
        if version not in self._position:
            raise SurveyError(f"the catalog has no release {version}")
        stints = read_stints(data_dir)
        self.alive = {(stint.place, stint.kind, stint.first): stint for stint in stints if self._is_alive(stint)}
        defined = [stint for stint in stints if stint.kind in DEFINED_KINDS]
        self.once_defined = {stint.place for stint in defined if self._has_begun(stint)}
        self._linked = {Link(stint.place, stint.first): stint for stint in stints if stint.kind in MODULE_KINDS}
        self._linked.update((Link(stint.place, stint.first), stint) for stint in defined)
        self._predecessors = defaultdict(list)
        for stint in self._linked.values():
            if stint.successor:
                self._predecessors[stint.successor].append(stint)

        alive = self.alive.values()
        self.snapshot = Snapshot(
            {stint.place.module: stint.kind for stint in alive if stint.kind in MODULE_KINDS},
            read_definitions(data_dir, filter(self._is_alive, defined)),
            {stint.place: self._then(stint.successor) for stint in alive if stint.kind == IMPORTED and stint.successor},
        )
        if len(self.snapshot.definitions) != sum(stint.kind in DEFINED_KINDS for stint in alive):
            raise SurveyError("the fingerprints are not those of this catalog")

    def knows_better(self, ended: Stint, installed: Snapshot) -> bool:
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

    def completed(self, ended: Stint) -> Stint:
        """Keep what the catalog says where this install says nothing."""
        known = self.alive[ended.place, ended.kind, ended.first]
        if known.closed:
            return known._replace(last=ended.last)
        if ended.successor and (ended.successor.first or ended.kind != IMPORTED):
            return ended
        return ended._replace(successor=known.successor, hint=ended.hint or known.hint)

    def _has_begun(self, stint: Stint) -> bool:
        return self._position[stint.first] <= self._position[self.version]

    def _is_alive(self, stint: Stint) -> bool:
        return self._has_begun(stint) and self._position[stint.last or self.version] >= self._position[self.version]

    def _then(self, link: Link) -> Place:
        """Where the definition was in this release. An import's row says where it was in the import's last."""
        stint = self._linked.get(link)
        while stint and not self._has_begun(stint):
            earlier = self._predecessors[Link(stint.place, stint.first)]
            stint = earlier[0] if len(earlier) == 1 else None
        return stint.place if stint else link.place
