"""Which members and bases vLLM's classes have lost. Only this tells a stale override from a method of the user's own.

A row of data/members.tsv is a class, under the last place of its lineage, and then its events:
``name-0.11.0`` was last there in 0.11.0, as were the parameter ``method.name-0.11.0`` and the base
``^module:Class-0.11.0``; ``method.name+0.11.0`` came after that release.
"""

from __future__ import annotations

import os
import re

from aliasing.catalog.resolver import Resolver
from aliasing.catalog.stints import Place
from aliasing.catalog.table import Table

PATH = os.path.join(os.path.dirname(__file__), "data", "members.tsv")
GONE, ADDED, BASE = "-", "+", "^"


class MemberHistory:
    def __init__(self, resolver: Resolver, path: str = PATH) -> None:
        self._catalog = resolver.catalog
        self._now = resolver.catalog.rank(resolver.position.release)
        self._table = Table(path)
        self._blocks: dict[str, dict[str, list[str]]] = {}

    def events(self, cls: Place, mark: str) -> dict[str, str]:
        """The members that this had happened to before the target release, each with the release that it followed."""
        if cls.module not in self._blocks:
            rows = (line.split("\t") for line in self._table.block(cls.module))
            self._blocks[cls.module] = {name: events for _, name, *events in rows}
        events = (
            re.split(f"([{GONE}{ADDED}])", event, maxsplit=1) for event in self._blocks[cls.module].get(cls.name, ())
        )
        return {
            member: last
            for member, kind, last in events
            if kind == mark and self._catalog.knows(last) and self._catalog.rank(last) < self._now
        }

    def former_bases(self, cls: Place) -> dict[Place, str]:
        return {Place.parse(name[1:]): last for name, last in self.events(cls, GONE).items() if name.startswith(BASE)}
