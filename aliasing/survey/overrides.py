"""Decisions that the matcher cannot make from the evidence. They are listed in overrides.tsv."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from aliasing.catalog.periods import Link, Place
from aliasing.tools.errors import CommandError

SHIPPED = Path(__file__).with_name("overrides.tsv")


@dataclass
class Overrides:
    #: By last release: each place's successor, or None where it has none.
    successors: dict[str, dict[Place, Place | None]] = field(default_factory=dict)
    returns: dict[tuple[Place, str], Link] = field(default_factory=dict)  # successors that came later
    hints: dict[tuple[Place, str], str] = field(default_factory=dict)
    closed: set[tuple[Place, str]] = field(default_factory=set)
    imports: set[Place] = field(default_factory=set)
    ignored: list[str] = field(default_factory=list)


def read_overrides(path: Path = SHIPPED) -> Overrides:
    overrides = Overrides()
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        if line and not line.startswith("#"):
            fields = line.split("\t")
            if len(fields) != 5 or not all(fields) or not _add(overrides, *fields[:4]):
                raise CommandError(f"{path}:{number}: expected an action, a place, a release, a value and a reason")
    return overrides


def _add(overrides: Overrides, action: str, where: str, last: str, value: str) -> bool:
    place = Place.parse(where)
    if action == "moved" and "@" in value:
        target, _, first = value.partition("@")
        overrides.successors.setdefault(last, {})[place] = None
        overrides.returns[place, last] = Link(Place.parse(target), first)
    elif action == "moved":
        overrides.successors.setdefault(last, {})[place] = Place.parse(value)
    elif action == "removed" or (action == "closed" and not place.name):
        overrides.successors.setdefault(last, {})[place] = None
        if value != "-":
            overrides.hints[place, last] = value
        if action == "closed":
            overrides.closed.add((place, last))
    elif action == "import":
        overrides.imports.add(place)
    elif action == "ignore":
        overrides.ignored.append(where)
    else:
        return False
    return True
