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
        self._modules: dict[str, dict[str, Reorder]] = {}

    def of(self, module: str) -> dict[str, Reorder]:
        """By name, those that the resolver's vLLM has reordered and no longer has in ``module``."""
        if module not in self._modules:
            rows = (line.split("\t")[1:] for line in self._table.block(module))
            found = (self._in_force(Place(module, name), last, changes) for name, last, *changes in rows)
            self._modules[module] = {each.place.name: each for each in found if each}
        return self._modules[module]

    def _in_force(self, place: Place, last: str, changes: list[str]) -> Reorder | None:
        catalog, now = self.resolver.catalog, self.resolver.position.release
        for since, *change in (each.split(":") for each in reversed(changes)):
            if catalog.knows(since) and catalog.rank(since) <= catalog.rank(now):
                answer = self.resolver.resolve(place)
                if change and answer.status == "served" and answer.lineage[0].last == last:
                    return Reorder(place, last, int(change[0]), change[1], change[2])
                break
        return None
