"""Read the survey's output: the catalog, and the fingerprints that ``learn`` compares an install with."""

from __future__ import annotations

import base64
from collections.abc import Iterable, Iterator
from pathlib import Path

from aliasing.catalog import periods as rows
from aliasing.catalog.periods import Period, Place, Release
from aliasing.tools.errors import CommandError
from aliasing.tools.survey.fingerprint import Fingerprint
from aliasing.tools.survey.snapshot import Definition

_PACKAGE = Path(__file__).parents[2]

PER_FILE, SELECTOR = "per-file", "selector"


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
                per_file=note == PER_FILE,
                stands_for=Place.parse(note) if ":" in note else None,
                choices=(place,) if note == SELECTOR else (),
            )
    return definitions


def path_of(data_dir: Path | None, title: str) -> Path:
    return (data_dir or _PACKAGE / ("tools/survey" if title == "fingerprints" else "catalog") / "data") / f"{title}.tsv"


def _read(data_dir: Path | None, title: str) -> Iterator[str]:
    path = path_of(data_dir, title)
    try:
        with path.open(encoding="utf-8") as file:
            if file.readline() != rows.header(title):
                raise CommandError(f"{path} is not in format {rows.FORMAT}")
            yield from (line.rstrip("\n") for line in file)
    except OSError as error:
        raise CommandError(f"cannot read the catalog: {error}") from error
