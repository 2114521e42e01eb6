"""The served names whose positional parameters have changed order since they left their old place.

A row of data/reorders.tsv is a name, the last release that had it there, and then its changes: ``0.17.0:3:was:now``
says that from 0.17.0 on, the position with index 3 is the first to mean something else. A bare release ends that.
"""

import os
from collections.abc import Mapping
from typing import NamedTuple

from aliasing.catalog.resolver import Resolver
from aliasing.catalog.stints import Place, Stint
from aliasing.catalog.table import Table

PATH = os.path.join(os.path.dirname(__file__), "data", "reorders.tsv")


class Reorder(NamedTuple):
    place: Place
    last: str
    kept: int  # how many leading positional arguments mean what they did
    was: str  # the parameter after those, then
    now: str

    @property
    def label(self) -> str:
        return f"{self.place}(positional arguments)"

    @property
    def message(self) -> str:
        return (
            f"Argument {self.kept + 1} of {self.place} was {self.was} in vLLM {self.last}, and is now {self.now}. "
            "This call passes it by position, so it may compute something else: pass it and the rest by keyword."
        )


def format_row(stint: Stint, changes: Mapping[str, Reorder | None]) -> str:
    fields = (f"{since}:{to.kept}:{to.was}:{to.now}" if to else since for since, to in changes.items())
    return "\t".join(["", stint.place.name, stint.last or "", *fields]) + "\n"


class Reorders:
    def __init__(self, resolver: Resolver) -> None:
        self.resolver = resolver
        self._table = Table(PATH)
        self._rows: dict[str, dict[str, list[list[str]]]] = {}

    def names(self, module: str) -> Mapping[str, list[list[str]]]:
        """The module's names that are reordered in any release, with their rows."""
        if module not in self._rows:
            rows: dict[str, list[list[str]]] = {}
            for _, name, *fields in (line.split("\t") for line in self._table.block(module)):
                rows.setdefault(name, []).append(fields)
            self._rows[module] = rows
        return self._rows[module]

    def get(self, place: Place) -> Reorder | None:
        """If the resolver's vLLM no longer has the name there, and has reordered it since."""
        catalog, now = self.resolver.catalog, self.resolver.position.release
        for last, *changes in self.names(place.module).get(place.name, ()):
            answer = self.resolver.resolve(place)
            if answer.status == "served" and answer.lineage[0].last == last:
                for since, *change in (each.split(":") for each in reversed(changes)):
                    if catalog.knows(since) and catalog.rank(since) <= catalog.rank(now):
                        return Reorder(place, last, int(change[0]), change[1], change[2]) if change else None
        return None
