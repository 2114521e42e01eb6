"""The catalog's rows, read one module at a time, with what ``aliasing learn`` found laid over them."""

from __future__ import annotations

import os
from collections.abc import Container, Iterator

from aliasing.catalog.stints import (
    INSTALLED,
    SUBMODULE,
    Link,
    Place,
    Release,
    Stint,
    header,
    parse_releases,
    parse_row,
    parse_stints,
)
from aliasing.catalog.table import Table
from aliasing.imports.rules import Loss

DATA = os.path.join(os.path.dirname(__file__), "data")


class Catalog:
    def __init__(self, directory: str = DATA) -> None:
        self.directory = directory
        with open(os.path.join(directory, "releases.tsv"), encoding="utf-8") as file:
            if file.readline() != header("releases"):
                raise ValueError(f"{file.name} is not in the format that this version of aliasing reads")
            self.releases: list[Release] = parse_releases(file.read().splitlines())
        with open(os.path.join(directory, "losses.tsv"), encoding="utf-8") as file:
            _, *fields = file.read().replace("\t", "\n").splitlines()
        self._losses = dict(zip(fields[::2], fields[1::2], strict=True))
        self._tables = [Table(os.path.join(directory, "lineages.tsv"))]
        self._rank: dict[str, float] = {release.version: rank for rank, release in enumerate(self.releases)}
        self._blocks: dict[str, dict[str, list[str]]] = {}

    def overlay(self, path: str, base: str) -> None:
        """Add learned rows, which describe an install that comes just after the release ``base``."""
        self._tables.append(Table(path))
        self._rank[INSTALLED] = self._rank[base] + 0.5
        self._blocks.clear()

    def rank(self, release: str | None) -> float:
        """A number that orders releases. None, the end of a stint that is still open, comes after them all."""
        return float("inf") if release is None else self._rank[release]

    def knows(self, release: str) -> bool:
        return release in self._rank

    def stints(self, place: Place) -> list[Stint]:
        """What ``place`` has held, oldest first."""
        return [stint for stint in self._rows(place.module, place.name or ".") if stint.kind != SUBMODULE]

    def block(self, module: str) -> list[Stint]:
        """The stints of every name and submodule that ``module`` has had."""
        return [stint for name in self._block(module) if name != "." for stint in self._rows(module, name)]

    def names(self, module: str) -> list[str]:
        return [name for name in self._block(module) if name != "."]

    def missing_from(self, module: str, namespace: Container[str]) -> Iterator[Stint]:
        """The stints of ``module`` whose name is not in ``namespace``. It may run for each import, so it keeps none."""
        for table in self._tables:
            for line in table.block(module):
                name = line[1 : line.index("\t", 1)]
                if name not in namespace and name != ".":
                    yield parse_row(module, line)

    def loss(self, module: str, release: str) -> Loss:
        """What ``module`` lacks in a release that has it."""
        for change in reversed(self._losses.get(module, "").split()):
            since, _, extent = change.partition(":")
            if self._rank[since] <= self._rank[release]:
                return extent  # type: ignore[return-value]
        return "nothing"

    def follow(self, link: Link) -> Stint | None:
        return next((stint for stint in self.stints(link.place) if stint.first == link.first), None)

    def __iter__(self) -> Iterator[Stint]:
        """Every row as it is stored. This reads the whole catalog, so it is for tools only."""
        for table in self._tables:
            yield from parse_stints(table.lines())

    def _rows(self, module: str, name: str) -> list[Stint]:
        # A learned row replaces the row of the same kind that began in the same release.
        rows = (parse_row(module, line) for line in self._block(module).get(name, ()))
        return sorted({(row.kind, row.first): row for row in rows}.values(), key=lambda row: self.rank(row.first))

    def _block(self, module: str) -> dict[str, list[str]]:
        block = self._blocks.get(module)
        if block is None:
            block = {}
            for table in self._tables:
                for line in table.block(module):
                    block.setdefault(line[1 : line.index("\t", 1)], []).append(line)
            self._blocks[module] = block
        return block
