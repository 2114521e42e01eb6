"""The timeline as it stood after a release, kept so that the next release does not mean matching them all again."""

from __future__ import annotations

import hashlib
import pickle
from collections.abc import Sequence
from pathlib import Path

from aliasing.environment import cache_root
from aliasing.runtime.storage import write_atomically
from aliasing.tools.survey.overrides import Overrides
from aliasing.tools.survey.timeline import Timeline
from scripts.survey.scan_cache import our_code

_KEPT = 4


class Checkpoints:
    def __init__(self, versions: Sequence[str], overrides: Overrides) -> None:
        self._overrides = overrides
        self._folder = Path(cache_root(), "checkpoints")
        # Each name is a hash of all that the timeline up to there depends on, so a stale one is never found.
        digest = hashlib.sha256(
            our_code("tools/survey/*.py", "source/*.py", "plan/signatures.py", "catalog/periods.py")
        )
        digest.update(repr((overrides.ignored, sorted(overrides.imports))).encode())
        self._paths = []
        for version in versions:
            digest.update(f"{version}\n".encode())
            self._paths.append(self._folder / digest.hexdigest()[:32])
            digest.update(overrides.text_for(version).encode())

    def latest(self) -> tuple[Timeline, int]:
        """The furthest timeline that is stored, or an empty one, and how many of the releases it has seen."""
        for count, path in reversed(list(enumerate(self._paths, 1))):
            if path.exists():
                timeline: Timeline = pickle.loads(path.read_bytes())
                timeline.overrides = self._overrides
                return timeline, count
        return Timeline(self._overrides), 0

    def save(self, timeline: Timeline, count: int) -> None:
        write_atomically(self._paths[count - 1], pickle.dumps(timeline))
        for path in sorted(self._folder.glob("[!.]*"), key=lambda path: path.stat().st_mtime_ns)[:-_KEPT]:
            path.unlink(missing_ok=True)
