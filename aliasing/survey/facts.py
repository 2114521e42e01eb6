"""Writes the API history: the facts of each definition, each with the releases in which it held."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from aliasing.catalog.periods import INSTALLED, Link, Period, Place

#: The releases in which a period's facts changed, each with its facts from then on.
Changes = list[tuple[str, frozenset[str]]]

_Spans = dict[tuple[str, str], list[str]]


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
    return _format(blocks)


def format_installed(facts: Mapping[Place, frozenset[str]]) -> Iterator[str]:
    return _format({(place, INSTALLED): {(INSTALLED, INSTALLED): sorted(own)} for place, own in facts.items()})


def _spans(held: Mapping[int, frozenset[str]], lasts: Sequence[str], firsts: Sequence[str]) -> _Spans:
    spans: _Spans = {}
    for start, facts in held.items():
        for fact in sorted(facts.difference(held.get(start - 1, ()))):
            end = start
            while fact in held.get(end + 1, ()):
                end += 1
            spans.setdefault((firsts[start], lasts[end]), []).append(fact)
    return spans


def _format(blocks: Mapping[tuple[Place, str], _Spans]) -> Iterator[str]:
    module = None
    for place, first in sorted(blocks, key=lambda key: (f"{key[0].module}:", key)):
        if place.module != module:
            module = place.module
            yield f"{module}:\n"
        yield f"\t{place.name}\t{first}\n"
        yield from ("\t".join(["", "", *span, *facts]) + "\n" for span, facts in blocks[place, first].items())
