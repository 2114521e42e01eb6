"""Writes the catalog, and the fingerprints that ``learn`` compares an install with."""

from __future__ import annotations

import base64
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from aliasing.catalog import periods as rows
from aliasing.catalog.periods import Link
from aliasing.catalog.store import Catalog
from aliasing.runtime.storage import write_atomically
from aliasing.survey.files import PER_FILE, SELECTOR, path_of
from aliasing.survey.snapshot import Definition
from aliasing.survey.timeline import Timeline
from scripts.survey.changed import format_changed
from scripts.survey.history import format_history
from scripts.survey.homes import format_homes
from scripts.survey.losses import format_losses
from scripts.survey.markers import releases_with_markers
from scripts.survey.tested import format_tested


def write_catalog(
    data_dir: Path | None, versions: Sequence[str], timeline: Timeline, tree_of: Callable[[str], Path]
) -> None:
    """Write into ``data_dir``, or over the shipped files if that is None."""
    periods = timeline.periods()
    write(data_dir, "api", format_history(versions, timeline.facts()))
    write(data_dir, "fingerprints", _format_definitions(timeline.definitions()))
    write(data_dir, "lineages", rows.format_periods(periods))
    write(data_dir, "losses", format_losses(versions, periods))
    write(data_dir, "releases", rows.format_releases(releases_with_markers(versions, periods)))
    catalog = Catalog(str(path_of(data_dir, "homes").parent))
    write_indexes(data_dir, catalog)
    write(data_dir, "changed", format_changed(catalog, tree_of))


def write_indexes(data_dir: Path | None, catalog: Catalog) -> None:
    """Those that follow from the declarations too."""
    write(data_dir, "homes", format_homes(catalog))
    write(data_dir, "tested", format_tested(catalog))


def _format_definitions(definitions: Mapping[Link, Definition]) -> Iterator[str]:
    module = None
    for link in sorted(definitions, key=lambda link: link.place):
        if link.place.module != module:
            module = link.place.module
            yield f"{module}\n"
        definition = definitions[link]
        note = PER_FILE if definition.per_file else SELECTOR if definition.choices else definition.stands_for
        hashes = map(_encode, definition.fingerprint)
        yield "\t".join(["", link.place.name, link.first, str(note or "-"), *hashes]) + "\n"


def _encode(number: int) -> str:
    return base64.b64encode(number.to_bytes((number.bit_length() + 7) // 8, "big")).decode()


def write(data_dir: Path | None, title: str, lines: Iterable[str]) -> None:
    write_atomically(path_of(data_dir, title), (rows.header(title) + "".join(lines)).encode())
