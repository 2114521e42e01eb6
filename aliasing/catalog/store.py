"""The catalog's rows, read one module at a time, with what ``aliasing learn`` found laid over them."""

from __future__ import annotations

import os
import re
from bisect import bisect_left
from collections.abc import Collection, Container, Iterator

from aliasing.catalog.periods import (
    DEFINED_KINDS,
    INSTALLED,
    SUBMODULE,
    Link,
    Period,
    Place,
    Release,
    header,
    parse_periods,
    parse_releases,
    parse_row,
)
from aliasing.catalog.table import Table

DATA = os.path.join(os.path.dirname(__file__), "data")


class Catalog:
    def __init__(self, directory: str = "", root: str = "vllm") -> None:
        """``root`` is the package that it describes."""
        self.root, self.title = root, "vLLM" if root == "vllm" else root
        self.directory = directory = directory or (DATA if root == "vllm" else os.path.join(DATA, root))
        with open(os.path.join(directory, "releases.tsv"), encoding="utf-8") as file:
            if file.readline() != header("releases"):
                raise ValueError(f"{file.name} is not in the format that this version of aliasing reads")
            self.releases: list[Release] = parse_releases(file.read().splitlines())
        self._indexes: dict[str, list[bytes]] = {}
        self._tables = [Table(os.path.join(directory, "lineages.tsv"), root)]
        self._rank: dict[str, float] = {release.version: rank for rank, release in enumerate(self.releases)}
        self._periods: dict[Place, list[Period]] = {}
        self._names: dict[str, dict[str, None]] = {}
        self.learned: Table | None = None
        self.has_learned_facts = False

    def overlay(self, path: str, base: str, has_facts: bool = False) -> None:
        """Add learned rows, which describe an install that comes just after the release ``base``."""
        self.learned, self.has_learned_facts = Table(path), has_facts
        self._tables.append(self.learned)
        self._rank[INSTALLED] = self._rank[base] + 0.5
        self._periods, self._names = {}, {}

    def rank(self, release: str | None) -> float:
        """A number that orders releases. A later one comes after them all, and so does None, an open period's end."""
        return self._rank.get(release or "", float("inf"))

    def knows(self, release: str) -> bool:
        return release in self._rank

    def release_named(self, text: str) -> str:
        """As people write it: ``v0.10.2``, ``0.10.2+cpu``, or ``0.10`` for the last of those. Raises LookupError."""
        wanted, versions = text.removeprefix("v").partition("+")[0], [each.version for each in self.releases]
        series = [version for version in versions if version.startswith(f"{wanted}.") and "." in wanted]
        if wanted not in versions and not series:
            raise LookupError(
                f"the catalog has no vLLM {text}; it has the releases from {versions[0]} to {versions[-1]}"
            )
        return wanted if wanted in versions else series[-1]

    def periods(self, place: Place) -> list[Period]:
        """What ``place`` has held, oldest first."""
        return [period for period in self._rows(place) if period.kind != SUBMODULE]

    def has_had(self, place: Place) -> bool:
        """Whether the module has had such a name or submodule."""
        return bool(self._rows(place))

    def block(self, module: str) -> list[Period]:
        """The periods of every name and submodule that ``module`` has had."""
        return [period for name in self.names(module) for period in self._rows(Place(module, name))]

    def names(self, module: str) -> Collection[str]:
        if module not in self._names:
            names = (line[1 : line.index("\t", 1)] for table in self._tables for line in table.block(module))
            self._names[module] = dict.fromkeys(name for name in names if name != ".")
        return self._names[module]

    def missing_from(self, module: str, namespace: Container[str]) -> Iterator[Period]:
        """The periods of ``module`` whose name is not in ``namespace``. It runs for each import, so it keeps none."""
        for table in self._tables:
            for line in table.block(module):
                name = line[1 : line.index("\t", 1)]
                if name not in namespace and name != ".":
                    yield parse_row(module, line)

    def indexed(self, index: str, key: str, release: str) -> str:
        """What a small file, made from the lineages so that importing a known release need not read them, says."""
        for change in reversed(self.line(index, key).split()) if release != INSTALLED else ():
            since, _, value = change.partition(":")
            if self._rank[since] <= self._rank[release]:
                return value
        return ""

    def line(self, index: str, key: str) -> str:
        """Without its key. Empty if there is none."""
        lines, start = self._lines(index), f"{key}\t".encode(errors="replace")
        at = bisect_left(lines, start)
        return lines[at][len(start) : -1].decode() if at < len(lines) and lines[at].startswith(start) else ""

    def index(self, name: str) -> dict[str, str]:
        return dict(line[:-1].decode().partition("\t")[::2] for line in self._lines(name))

    def _lines(self, index: str) -> list[bytes]:
        """They are sorted."""
        if index not in self._indexes:
            with open(os.path.join(self.directory, f"{index}.tsv"), "rb") as file:
                self._indexes[index] = file.readlines()[1:]
        return self._indexes[index]

    def lineage(self, period: Period) -> tuple[Period, ...]:
        return tuple(self.follow(period))

    def follow(self, period: Period | None) -> Iterator[Period]:
        """The period, and each that took over from it."""
        seen = set()
        while period and period not in seen:
            yield period
            seen.add(period)
            link = period.successor
            period = link and next((each for each in self.periods(link.place) if each.first == link.first), None)

    def leading_to(self, period: Period) -> list[Period]:
        """The periods whose successor it is."""
        return self._having(rf"\t{re.escape(str(Link(period.place, period.first)))}[\t\n]")

    def leading_into(self, module: str) -> list[Period]:
        """The periods whose successor is a name in the module."""
        return self._having(rf"\t{re.escape(module)}:")

    def named(self, names: Collection[str]) -> list[Period]:
        """The periods of all definitions that have one of these names."""
        return self._having(rf"\t(?:{'|'.join(names)})\t(?:{'|'.join(DEFINED_KINDS)})\t") if names else []

    def _having(self, pattern: str) -> list[Period]:
        return [parse_row(*row) for row in self._tables[0].having(pattern)]

    def __iter__(self) -> Iterator[Period]:
        """Every row as it is stored. This reads the whole catalog, so it is for tools only."""
        for table in self._tables:
            yield from parse_periods(table.lines())

    def _rows(self, place: Place) -> list[Period]:
        if place not in self._periods:
            lines = (line for table in self._tables for line in table.rows(place.module, place.name or "."))
            # A learned row replaces the row of the same kind that began in the same release.
            rows = {(row.kind, row.first): row for row in (parse_row(place.module, line) for line in lines)}
            self._periods[place] = sorted(rows.values(), key=lambda row: self.rank(row.first))
        return self._periods[place]
