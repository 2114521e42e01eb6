"""The timeline as it stood after a release, read back from a catalog, so that no earlier release is parsed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from aliasing.catalog.periods import DEFINED_KINDS, Link, Period, Place
from aliasing.survey.facts import Changes
from aliasing.survey.files import parse_definitions, read_lines, read_periods, read_releases
from aliasing.survey.overrides import Overrides
from aliasing.survey.snapshot import Snapshot
from aliasing.survey.timeline import Timeline

#: The first and the last release of some facts, as positions, and the facts.
_Row = tuple[int, int, list[str]]


class Kept(NamedTuple):
    """A catalog's folder, or None for the shipped one, and the release up to which what it says stands."""

    data_dir: Path | None
    release: str


def resumed(data_dir: Path | None, version: str, snapshot: Snapshot, overrides: Overrides) -> Timeline:
    """``snapshot`` is of that release. What the catalog says of later ones is left out."""
    versions = [release.version for release in read_releases(data_dir)]
    rank = {each: index for index, each in enumerate(versions)}
    now, periods = rank[version], read_periods(data_dir)
    defined = {Link(each.place, each.first): each for each in periods if each.kind in DEFINED_KINDS}
    definitions = parse_definitions(read_lines(data_dir, "fingerprints"), defined.values())
    blocks = dict(_blocks(data_dir, {**rank, "-": len(versions)}))

    timeline = Timeline(overrides)
    timeline.resume(versions[: now + 1], snapshot, [], set())
    for period in (each for each in periods if rank[each.first] <= now):
        link = Link(period.place, period.first)
        end = min(rank[period.last or version], now)
        definition = definitions.get(link) if period.kind in DEFINED_KINDS else None
        has_facts = definition and period.kind != "value" and not definition.choices
        rows = _block_of(period, defined, blocks) if has_facts or (link in blocks and definition) else []
        facts = _changes(rows, range(rank[period.first], end + 1), versions)
        if end == now:
            period = Period(period.place, period.kind, period.first)
        elif period.successor and rank.get(period.successor.first, 0) > now:
            period = period._replace(successor=None)
        timeline.recall(period, definition, facts)
    timeline.recall_twins()
    return timeline


def _blocks(data_dir: Path | None, rank: Mapping[str, int]) -> Iterator[tuple[Link, list[_Row]]]:
    module, rows = "", list[_Row]()
    for line in read_lines(data_dir, "api"):
        fields = line.split("\t")
        if fields[0]:
            module = line.removesuffix(":")
        elif fields[1]:
            rows = []
            yield Link(Place(module, fields[1]), fields[2]), rows
        else:
            rows.append((rank[fields[2]], rank[fields[3]], fields[4:]))


def _block_of(period: Period | None, defined: Mapping[Link, Period], blocks: Mapping[Link, list[_Row]]) -> list[_Row]:
    """A definition that moved took its facts along."""
    while period and Link(period.place, period.first) not in blocks:
        period = defined.get(period.successor) if period.successor else None
    return blocks[Link(period.place, period.first)] if period else []


def _changes(rows: list[_Row], span: range, versions: Sequence[str]) -> Changes:
    turns = sorted({span[0], *(at for first, last, _ in rows for at in (first, last + 1) if at in span)})
    held = [frozenset(fact for first, last, facts in rows if first <= at <= last for fact in facts) for at in turns]
    return [(versions[at], facts) for at, facts in zip(turns, held, strict=True) if facts]
