"""Make a catalog from the source trees of successive releases."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

from aliasing.survey.checkpoints import Checkpoints
from aliasing.survey.errors import SurveyError
from aliasing.survey.files import write_catalog
from aliasing.survey.landmarks import releases_with_landmarks
from aliasing.survey.overrides import Overrides
from aliasing.survey.scan_cache import cached_scanner
from aliasing.survey.snapshot import ROOT, take_snapshot


def build(versions: Sequence[str], tree_of: Callable[[str], Path], overrides: Overrides, data_dir: Path | None) -> None:
    """``versions`` are oldest first. ``tree_of`` gives the folder that holds a release's package."""
    checkpoints = Checkpoints(versions, overrides)
    history, done = checkpoints.latest()
    with cached_scanner() as scanner:
        for count, version in enumerate(versions[done:], done + 1):
            snapshot = take_snapshot(tree_of(version) / ROOT, overrides.ignored, scanner)
            for problem in snapshot.unreadable.values():
                raise SurveyError(f"cannot read {problem}")
            history.advance(version, snapshot)
            if count >= len(versions) - 1:  # the one before the last serves while overrides for the last are tried
                checkpoints.save(history, count)
    stints = history.stints()
    write_catalog(data_dir, releases_with_landmarks(versions, stints), stints, history.definitions())
