"""The served names whose parameters have changed in a way that raises nothing: in their order, or in a default.

A row of data/parameters.tsv is a name, the last release that had it there, the release that made the change, the one
that ended it or "-", and then the kind of change and its fields.
"""

import os
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from aliasing.catalog.resolver import Resolver
from aliasing.catalog.stints import Place
from aliasing.catalog.table import Table

PATH = os.path.join(os.path.dirname(__file__), "data", "parameters.tsv")


class Given(NamedTuple):
    """What a call is seen to pass."""

    positional: int
    keywords: Collection[str | None]
    is_complete: bool  # False if ``*`` or ``**`` may bring more


class Reorder(NamedTuple):
    place: Place
    release: str  # the last that had the name at that place
    position: int  # from 0: the first that means something else
    was: str  # the parameter there
    now: str

    def affects(self, given: Given) -> bool:
        return given.positional > self.position

    @property
    def label(self) -> str:
        return f"{self.place}(positional arguments)"

    @property
    def message(self) -> str:
        return (
            f"Argument {self.position + 1} of {self.place} was {self.was} in vLLM {self.release}, and is now "
            f"{self.now}. This call passes it by position, so it may compute something else: pass it and the rest by "
            "keyword."
        )


class NewDefault(NamedTuple):
    place: Place
    release: str  # the last that had the name at that place with the old default
    position: int  # which the parameter had then, or -1 if it was keyword-only
    was: str  # the default, as source code
    now: str
    parameter: str

    def affects(self, given: Given) -> bool:
        return given.is_complete and self.parameter not in given.keywords and not 0 <= self.position < given.positional

    @property
    def label(self) -> str:
        return f"{self.place}(default of {self.parameter})"

    @property
    def message(self) -> str:
        return (
            f"The default of {self.parameter} in {self.place} was {self.was} in vLLM {self.release}, and is now "
            f"{self.now}. This call leaves it out, so it may compute something else: pass the value that it needs."
        )


Change = Reorder | NewDefault

_KINDS: Mapping[str, type[Change]] = {"order": Reorder, "default": NewDefault}


def format_row(change: Change, last: str, since: str, ended: str | None) -> str:
    kind = next(word for word, cls in _KINDS.items() if isinstance(change, cls))
    return "\t".join(["", change.place.name, last, since, ended or "-", kind, *map(str, change[1:])]) + "\n"


class ParameterChanges:
    def __init__(self, resolver: Resolver) -> None:
        self.resolver = resolver
        self._table = Table(PATH)
        self._rows: dict[str, dict[str, list[list[str]]]] = {}

    def names(self, module: str) -> Mapping[str, list[list[str]]]:
        """The module's names that have a change in any release, with their rows."""
        if module not in self._rows:
            rows: dict[str, list[list[str]]] = {}
            for _, name, *fields in (line.split("\t") for line in self._table.block(module)):
                rows.setdefault(name, []).append(fields)
            self._rows[module] = rows
        return self._rows[module]

    def of(self, place: Place) -> Iterator[Change]:
        """Those that the resolver's vLLM has made, if it no longer has the name there."""
        for last, since, ended, kind, release, position, *rest in self.names(place.module).get(place.name, ()):
            if self._has_come(since) and not self._has_come(ended):
                answer = self.resolver.resolve(place)
                if answer.status == "served" and answer.lineage[0].last == last:
                    yield _KINDS[kind](place, release, int(position), *rest)

    def _has_come(self, release: str) -> bool:
        catalog = self.resolver.catalog
        return catalog.knows(release) and catalog.rank(release) <= catalog.rank(self.resolver.position.release)
