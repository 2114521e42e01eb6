"""An index of what each module has lost, so that importing a known release need not read the lineages."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from aliasing.catalog.periods import DEFINED_KINDS, Period


def format_losses(versions: Sequence[str], periods: Iterable[Period]) -> Iterator[str]:
    """A line for each module that lacks a name of another release, with each release in which that changed."""
    rank = {version: index for index, version in enumerate(versions)}
    modules: dict[str, dict[str, list[Period]]] = {}
    for period in periods:
        modules.setdefault(period.place.module, {}).setdefault(period.place.name, []).append(period)

    def span(period: Period) -> range:
        return range(rank[period.first], rank[period.last or versions[-1]] + 1)

    for module, names in sorted(modules.items()):
        lost: set[int] = set()
        moved: set[int] = set()
        for name, rows in names.items():
            lost |= set(range(min(rank[row.first] for row in rows))) if name else set()
            for row in (row for row in rows if name and row.last):
                without = set(range(span(row).stop, len(versions))).difference(*map(span, rows))
                lost |= without
                if row.kind in DEFINED_KINDS and row.successor:
                    moved |= without
        changes, before = [], "nothing"
        for index in sorted({index for row in names.get("", ()) for index in span(row)}):
            loss = "definitions" if index in moved else "names" if index in lost else "nothing"
            if loss != before:
                changes.append(f"{versions[index]}:{loss}")
                before = loss
        if changes:
            yield f"{module}\t{' '.join(changes)}\n"
