"""Make a catalog from the source trees of successive releases."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from aliasing.survey.errors import SurveyError
from aliasing.survey.files import write_catalog
from aliasing.survey.history import History
from aliasing.survey.landmarks import releases_with_landmarks
from aliasing.survey.overrides import Overrides
from aliasing.survey.scan_cache import cached_scanner
from aliasing.survey.snapshot import ROOT, take_snapshot


def build(trees: Iterable[tuple[str, Path]], overrides: Overrides, data_dir: Path | None) -> None:
    """``trees`` are releases, oldest first, each with the folder that holds its package."""
    history, versions = History(overrides), []
    with cached_scanner() as scanner:
        for version, tree in trees:
            snapshot = take_snapshot(tree / ROOT, overrides.ignored, scanner)
            for problem in snapshot.unreadable.values():
                raise SurveyError(f"cannot read {problem}")
            history.advance(version, snapshot)
            versions.append(version)
    stints = history.stints()
    write_catalog(data_dir, releases_with_landmarks(versions, stints), stints, history.definitions())
