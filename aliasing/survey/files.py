"""Read the survey's output: the catalog, and the fingerprints that ``learn`` compares an install with."""

from __future__ import annotations

import base64
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from aliasing.catalog import periods as rows
from aliasing.catalog.periods import Link, Period, Place, Release
from aliasing.catalog.store import DATA
from aliasing.survey.fingerprint import Fingerprint
from aliasing.survey.snapshot import Definition
from aliasing.tools.errors import CommandError

PER_FILE, SELECTOR = "per-file", "selector"


def read_releases(data_dir: Path | None = None) -> list[Release]:
    return rows.parse_releases(read_lines(data_dir, "releases"))


def read_periods(data_dir: Path | None = None) -> list[Period]:
    return list(rows.parse_periods(read_lines(data_dir, "lineages")))


def read_definitions(data_dir: Path | None, periods: Iterable[Period]) -> dict[Place, Definition]:
    """The definitions that ``periods``, which are of different places, held."""
    return by_place(parse_definitions(read_lines(data_dir, "fingerprints"), periods))


def by_place(definitions: Mapping[Link, Definition]) -> dict[Place, Definition]:
    return {link.place: definition for link, definition in definitions.items()}


def parse_definitions(lines: Iterable[str], periods: Iterable[Period]) -> dict[Link, Definition]:
    kinds = {(*period.place, period.first): period.kind for period in periods}
    definitions, module = {}, ""
    for line in lines:
        if not line.startswith("\t"):
            module = line
            continue
        _, name, first, note, *hashes = line.split("\t")
        if kind := kinds.get((module, name, first)):
            place = Place(module, name)
            definitions[Link(place, first)] = Definition(
                kind,
                Fingerprint(*(int.from_bytes(base64.b64decode(field), "big") for field in hashes)),
                per_file=note == PER_FILE,
                stands_for=Place.parse(note) if ":" in note else None,
                choices=(place,) if note == SELECTOR else (),
            )
    return definitions


def path_of(data_dir: Path | None, title: str) -> Path:
    return Path(data_dir or DATA, f"{title}.tsv")


def read_lines(data_dir: Path | None, title: str) -> Iterator[str]:
    path = path_of(data_dir, title)
    try:
        with path.open(encoding="utf-8") as file:
            if file.readline() != rows.header(title):
                raise CommandError(f"{path} is not in format {rows.FORMAT}")
            yield from (line.rstrip("\n") for line in file)
    except OSError as error:
        raise CommandError(f"cannot read the catalog: {error}") from error
