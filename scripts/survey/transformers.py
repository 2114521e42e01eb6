"""Regenerate the catalog of transformers: ``python -m scripts.survey.transformers``.

It takes the last patch of each minor release. Of a single architecture it follows only the configs.
"""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from packaging.version import Version

from aliasing.catalog import periods as rows
from aliasing.catalog.store import DATA
from aliasing.survey.overrides import read_overrides
from aliasing.survey.scan import Scan
from aliasing.survey.snapshot import take_snapshot
from aliasing.survey.timeline import Timeline
from scripts.survey import fetch
from scripts.survey.architectures import lost_definitions
from scripts.survey.config_fields import format_fields
from scripts.survey.history import format_history
from scripts.survey.losses import format_losses
from scripts.survey.markers import releases_with_markers
from scripts.survey.scan_cache import cached_scanner
from scripts.survey.writing import write

ROOT, OLDEST = "transformers", "4.45"


def build(versions: Sequence[str], tree_of: Callable[[str], Path], folder: Path) -> None:
    overrides = read_overrides(Path(__file__).with_name("transformers_overrides.tsv"))
    timeline = Timeline(overrides)
    with cached_scanner() as scanner:

        def scan(source: bytes) -> Scan:
            """A lazy package offers what it shows to type checkers."""
            is_lazy = b"= _LazyModule(" in source
            return scanner(source.replace(b"\nif TYPE_CHECKING:", b"\nif True:") if is_lazy else source)

        for version in versions:
            print(ROOT, version, file=sys.stderr)
            package = tree_of(version) / ROOT
            timeline.advance(version, take_snapshot(package, _left_out(package), scan, ROOT))
    periods, packages = timeline.periods(), {version: tree_of(version) / ROOT for version in versions}
    explained = [*periods, *lost_definitions(packages, _architectures(packages[versions[-1]]))]
    write(folder, "api", format_history(versions, timeline.facts()))
    write(folder, "lineages", rows.format_periods(explained))
    write(folder, "losses", format_losses(versions, explained))
    write(folder, "releases", rows.format_releases(releases_with_markers(versions, periods)))
    write(folder, "fields", format_fields(packages))


def _architectures(package: Path) -> Iterator[str]:
    for path in package.glob("models/*/**/*.py"):
        parts = path.relative_to(package).with_suffix("").parts
        if parts[1] != "auto" and not path.name.startswith(("configuration_", "__init__")):
            yield ".".join([ROOT, *parts])


def _left_out(package: Path) -> Iterator[str]:
    yield from _architectures(package)
    yield from (f"{ROOT}.utils.{path.stem}" for path in package.glob("utils/dummy_*.py"))


if __name__ == "__main__":
    gc.set_threshold(200_000)
    published = (each for each in fetch.published_versions(ROOT) if Version(each) >= Version(OLDEST))
    lasts = {Version(version).release[:2]: version for version in published}
    build(list(lasts.values()), lambda version: fetch.source_tree(version, ROOT), Path(DATA, ROOT))
