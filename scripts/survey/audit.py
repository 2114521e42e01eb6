"""Print a seeded sample of served names, each with its old and its new definition, for someone to judge.

python -m scripts.survey.audit --seed 1 [--size 150] [--risky]
"""

from __future__ import annotations

import argparse
import difflib
import functools
import random
import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from aliasing.catalog.periods import DEFINED_KINDS, Link, Period, Place
from aliasing.survey.files import read_definitions, read_periods, read_releases
from aliasing.survey.fingerprint import body_likeness
from aliasing.survey.scan import Scan, scan
from aliasing.tools.errors import CommandError
from scripts.survey.fetch import source_tree

#: The risky sample is of the renamed, and of those whose two bodies are less alike than this.
RISKY_BELOW = 0.6


class Served(NamedTuple):
    """A definition that has left its place, and the one that the newest release serves for it."""

    old: Period
    new: Period


def served_definitions(periods: Sequence[Period]) -> list[Served]:
    defined = {Link(period.place, period.first): period for period in periods if period.kind in DEFINED_KINDS}
    latest = {period.place: period for period in periods}
    served = []
    for place, old in {period.place: period for period in defined.values()}.items():
        new = old
        while new.successor and new.successor in defined:
            new = defined[new.successor]
        if latest[place].last and not new.last:
            served.append(Served(old, new))
    return served


def risky(served: Sequence[Served]) -> list[Served]:
    before = read_definitions(None, (pair.old for pair in served))
    after = read_definitions(None, (pair.new for pair in served))
    return [
        pair
        for pair in served
        if pair.old.place.name != pair.new.place.name
        or body_likeness(before[pair.old.place].fingerprint, after[pair.new.place].fingerprint) < RISKY_BELOW
    ]


def comparison(pair: Served, newest: str, most: int) -> Iterator[str]:
    """Both definitions, as a diff of at most ``most`` lines."""
    last = pair.old.last or newest
    yield f"## {pair.old.place}\t{last}\t{pair.new.place}"
    old, new = _text(pair.old.place, last), _text(pair.new.place, newest)
    diff = list(difflib.unified_diff(old, new, n=1, lineterm=""))[3:] or ["(identical)", *old[:1]]
    yield from diff[:most]
    if len(diff) > most:
        yield f"({len(diff) - most} more lines; the definitions have {len(old)} and {len(new)})"


def _text(place: Place, version: str) -> list[str]:
    names, lines = _module(place.module, version)
    first, last = names.bindings[place.name].lines if place.name in names.bindings else (0, 0)
    return [line.strip() for line in lines[first - 1 : last] if line.strip()] if first else ["(chosen at run time)"]


@functools.cache
def _module(module: str, version: str) -> tuple[Scan, list[str]]:
    path = source_tree(version).joinpath(*module.split("."))
    source = (path / "__init__.py" if (path / "__init__.py").exists() else path.with_suffix(".py")).read_bytes()
    return scan(source), [line.decode() for line in source.splitlines()]


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m scripts.survey.audit", description="Sample served names.")
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--size", type=int, default=150)
    parser.add_argument("--risky", action="store_true", help="only renames and much changed bodies")
    parser.add_argument("--lines", type=int, default=40, help="the most lines to show of each diff")
    arguments = parser.parse_args(argv)
    try:
        served = served_definitions(read_periods())
        population = risky(served) if arguments.risky else served
        size = max(0, min(arguments.size, len(population)))
        print(f"# {size} of {len(population)}")
        newest = read_releases()[-1].version
        for pair in sorted(random.Random(arguments.seed).sample(population, size), key=lambda pair: pair.old.place):
            print(*comparison(pair, newest, arguments.lines), sep="\n")
    except CommandError as error:
        print(f"scripts.survey.audit: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
