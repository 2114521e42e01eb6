"""Turns each definition's facts, release by release, into the spans that the API history stores."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from aliasing.catalog.periods import Link, Period
from aliasing.survey.facts import Changes, Spans, format_blocks


def format_history(versions: Sequence[str], changes: Mapping[Period, Changes]) -> Iterator[str]:
    """A definition that moved takes its facts along, so that a move adds nothing to the file."""
    rank = {version: index for index, version in enumerate(versions)}
    periods = {Link(period.place, period.first): period for period in changes}
    before: dict[Period, Period] = {}
    for period in sorted(changes, key=lambda period: (-rank[period.last or period.first], period.place)):
        heir = periods.get(period.successor) if period.successor else None
        if heir and period.last and rank[heir.first] > rank[period.last]:
            before.setdefault(heir, period)  # Where several merged, the others keep their own.
    blocks = {}
    for period in changes.keys() - before.values():
        line = [period]
        while line[0] in before:
            line.insert(0, before[line[0]])
        held: dict[int, frozenset[str]] = {}
        for each in line:
            since, facts = dict(changes[each]), frozenset[str]()
            for index in range(rank[each.first], rank[each.last or versions[-1]] + 1):
                held[index] = facts = since.get(versions[index], facts)
        blocks[period.place, period.first] = _spans(held, [*versions[:-1], "-"], versions)
    return format_blocks(blocks)


def _spans(held: Mapping[int, frozenset[str]], lasts: Sequence[str], firsts: Sequence[str]) -> Spans:
    spans: Spans = {}
    for start, facts in held.items():
        for fact in sorted(facts.difference(held.get(start - 1, ()))):
            end = start
            while fact in held.get(end + 1, ()):
                end += 1
            spans.setdefault((firsts[start], lasts[end]), []).append(fact)
    return spans
