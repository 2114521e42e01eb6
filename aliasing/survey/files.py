"""Read and write the survey's output: the catalog, and the fingerprints that ``learn`` compares an install with."""

from __future__ import annotations

import base64
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from aliasing.catalog import periods as rows
from aliasing.catalog.periods import Link, Period, Place, Release
from aliasing.errors import CommandError
from aliasing.storage import write_atomically
from aliasing.survey.facts import format_history
from aliasing.survey.fingerprint import Fingerprint
from aliasing.survey.losses import format_losses
from aliasing.survey.markers import releases_with_markers
from aliasing.survey.snapshot import Definition
from aliasing.survey.timeline import Timeline

_PACKAGE = Path(__file__).parent.parent

_PER_FILE, _SELECTOR, _PLAIN = "per-file", "selector", "-"


def write_catalog(data_dir: Path | None, versions: Sequence[str], timeline: Timeline) -> None:
    """Write into ``data_dir``, or over the shipped files if that is None."""
    periods = timeline.periods()
    _write(data_dir, "api", format_history(versions, timeline.facts()))
    _write(data_dir, "fingerprints", _format_definitions(timeline.definitions()))
    _write(data_dir, "lineages", rows.format_periods(periods))
    _write(data_dir, "losses", format_losses(versions, periods))
    _write(data_dir, "releases", rows.format_releases(releases_with_markers(versions, periods)))


def read_releases(data_dir: Path | None = None) -> list[Release]:
    return rows.parse_releases(_read(data_dir, "releases"))


def read_periods(data_dir: Path | None = None) -> list[Period]:
    return list(rows.parse_periods(_read(data_dir, "lineages")))


def read_definitions(data_dir: Path | None, periods: Iterable[Period]) -> dict[Place, Definition]:
    """The definitions that ``periods``, which are of different places, held."""
    kinds = {(*period.place, period.first): period.kind for period in periods}
    definitions, module = {}, ""
    for line in _read(data_dir, "fingerprints"):
        if not line.startswith("\t"):
            module = line
            continue
        _, name, first, note, *hashes = line.split("\t")
        if kind := kinds.get((module, name, first)):
            place = Place(module, name)
            definitions[place] = Definition(
                kind,
                Fingerprint(*(int.from_bytes(base64.b64decode(field), "big") for field in hashes)),
                per_file=note == _PER_FILE,
                stands_for=Place.parse(note) if ":" in note else None,
                choices=(place,) if note == _SELECTOR else (),
            )
    return definitions


def _format_definitions(definitions: Mapping[Link, Definition]) -> Iterator[str]:
    module = None
    for link in sorted(definitions, key=lambda link: link.place):
        if link.place.module != module:
            module = link.place.module
            yield f"{module}\n"
        definition = definitions[link]
        note = _PER_FILE if definition.per_file else _SELECTOR if definition.choices else definition.stands_for
        hashes = map(_encode, definition.fingerprint)
        yield "\t".join(["", link.place.name, link.first, str(note or _PLAIN), *hashes]) + "\n"


def _encode(number: int) -> str:
    return base64.b64encode(number.to_bytes((number.bit_length() + 7) // 8, "big")).decode()


def _path(data_dir: Path | None, title: str) -> Path:
    return (data_dir or _PACKAGE / ("survey" if title == "fingerprints" else "catalog") / "data") / f"{title}.tsv"


def _write(data_dir: Path | None, title: str, lines: Iterable[str]) -> None:
    write_atomically(_path(data_dir, title), (rows.header(title) + "".join(lines)).encode())


def _read(data_dir: Path | None, title: str) -> Iterator[str]:
    path = _path(data_dir, title)
    try:
        with path.open(encoding="utf-8") as file:
            if file.readline() != rows.header(title):
                raise CommandError(f"{path} is not in format {rows.FORMAT}")
            yield from (line.rstrip("\n") for line in file)
    except OSError as error:
        raise CommandError(f"cannot read the catalog: {error}") from error
