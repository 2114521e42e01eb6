"""Make a catalog from the source trees of successive releases."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

from aliasing.survey.overrides import Overrides
from aliasing.survey.snapshot import ROOT, Snapshot, take_snapshot
from aliasing.survey.timeline import Timeline
from aliasing.tools.errors import CommandError
from scripts.survey.resuming import Kept, resumed
from scripts.survey.scan_cache import cached_scanner
from scripts.survey.writing import write_catalog


def build(
    versions: Sequence[str],
    tree_of: Callable[[str], Path],
    overrides: Overrides,
    data_dir: Path | None,
    kept: Kept | None = None,
) -> None:
    """``versions`` are oldest first. ``tree_of`` gives the folder that holds a release's package."""
    with cached_scanner() as scanner:

        def snapshot_of(version: str) -> Snapshot:
            snapshot = take_snapshot(tree_of(version) / ROOT, overrides.ignored, scanner)
            for problem in snapshot.unreadable.values():
                raise CommandError(f"cannot read {problem}")
            return snapshot

        timeline = resumed(*kept, snapshot_of(kept.release), overrides) if kept else Timeline(overrides)
        for version in versions[versions.index(kept.release) + 1 :] if kept else versions:
            timeline.advance(version, snapshot_of(version))
    write_catalog(data_dir, versions, timeline, tree_of)
