"""Make a catalog from the source trees of successive releases."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

from aliasing.tools.errors import CommandError
from aliasing.tools.survey.overrides import Overrides
from aliasing.tools.survey.snapshot import ROOT, take_snapshot
from scripts.survey.checkpoints import Checkpoints
from scripts.survey.scan_cache import cached_scanner
from scripts.survey.writing import write_catalog


def build(versions: Sequence[str], tree_of: Callable[[str], Path], overrides: Overrides, data_dir: Path | None) -> None:
    """``versions`` are oldest first. ``tree_of`` gives the folder that holds a release's package."""
    checkpoints = Checkpoints(versions, overrides)
    timeline, done = checkpoints.latest()
    with cached_scanner() as scanner:
        for count, version in enumerate(versions[done:], done + 1):
            snapshot = take_snapshot(tree_of(version) / ROOT, overrides.ignored, scanner)
            for problem in snapshot.unreadable.values():
                raise CommandError(f"cannot read {problem}")
            timeline.advance(version, snapshot)
            if count >= len(versions) - 1:  # the one before the last serves while overrides for the last are tried
                checkpoints.save(timeline, count)
    write_catalog(data_dir, versions, timeline, tree_of)
