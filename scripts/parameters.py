"""Makes aliasing/catalog/data/parameters.tsv from the sources of every release. Run it when the catalog changes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import groupby

from aliasing.catalog.parameters import PATH, Change, NewDefault, Reorder, format_row
from aliasing.catalog.stints import IMPORTED, Place, Stint, header
from aliasing.catalog.store import Catalog
from aliasing.compat import resolvers
from aliasing.compat.verdicts import lookup as verdicts
from aliasing.storage import write_atomically
from aliasing.survey.fetch import source_tree
from aliasing.tools.analysis import adapters
from scripts.definitions import CODE, Parameters, Release


def first_misplaced(old: Parameters, new: Parameters) -> int | None:
    """The first position that has come to mean something else. A parameter that was only renamed has not."""
    before, after = ([name.strip("_") for name in (*each.positional, *each.keyword_only)] for each in (old, new))
    for index in range(min(len(old.positional), len(new.positional))):
        if before[index] != after[index] and (before[index] in after or after[index] in before):
            return index
    return None


def changes_between(place: Place, past: Mapping[str, Parameters], new: Parameters) -> Iterator[Change]:
    """``past`` has the releases that had the name at ``place``, newest first.

    A default counts from any of them. An order counts only from the newest: orders change so often that going further
    back would question most positional calls.
    """
    last, old = next(iter(past.items()))
    if (index := first_misplaced(old, new)) is not None:
        yield Reorder(place, last, index, old.positional[index], new.positional[index])
    for name, now in new.defaults.items():
        for release, old in past.items():
            if (was := old.defaults.get(name, now)) != now:
                position = old.positional.index(name) if name in old.positional else -1
                yield NewDefault(place, release, position, repr(was), repr(now), name)
                break


class History:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        versions = [release.version for release in catalog.releases]
        self._releases = {each: Release(resolvers.for_release(each, catalog), source_tree(each)) for each in versions}
        self._resolver = resolvers.for_release(versions[-1], catalog)

    def rows(self, stint: Stint) -> Iterator[str]:
        if stint.kind not in (*CODE, IMPORTED) or not (stint.last and stint.successor) or _is_adapted(stint.place):
            return
        lineage = self._resolver.lineage(stint)
        old = self._releases[stint.last].parameters(lineage)
        if old is None:
            return
        if any(verdicts.owner_of(str(step.place)) for step in lineage):  # Its defaults have been judged one by one.
            past = {stint.last: old._replace(defaults={})}
        else:
            past = {stint.last: old} | dict(self._earlier(stint))
        begun: dict[Change, str] = {}
        for version in self._while_served(stint):
            new = self._releases[version].parameters(lineage)
            changes = list(changes_between(stint.place, past, new)) if new else []
            for ended in [change for change in begun if change not in changes]:
                yield format_row(ended, stint.last, begun.pop(ended), version)
            for change in changes:
                begun.setdefault(change, version)
        for change, since in begun.items():
            yield format_row(change, stint.last, since, None)

    def _earlier(self, stint: Stint) -> Iterator[tuple[str, Parameters]]:
        """What the same thing took at this place before the stint's last release, newest first."""
        rank = self._catalog.rank
        same = [row for row in self._catalog.stints(stint.place) if self._resolver.is_one(row, stint)]
        for version, release in reversed(self._releases.items()):
            is_there = any(map(release.resolver.is_in_force, same))
            if is_there and rank(version) < rank(stint.last) and (found := release.parameters_at(stint.place)):
                yield version, found

    def _while_served(self, stint: Stint) -> list[str]:
        """The releases after the stint, until its place is used again."""
        rank = self._catalog.rank
        reused = next(
            (row.first for row in self._catalog.stints(stint.place) if rank(row.first) > rank(stint.last)), None
        )
        return [version for version in self._releases if rank(stint.last) < rank(version) < rank(reused)]


def _is_adapted(place: Place) -> bool:
    forms = [form.name for form in adapters.FORMS if adapters.POSITIONS in form.parameters]
    return place.name in forms or verdicts.owner_of(str(place)) is not None


def main() -> None:
    catalog = Catalog()
    history = History(catalog)
    lines = [header("parameters")]
    for module, stints in groupby(catalog, key=lambda stint: stint.place.module):
        if rows := [row for stint in stints for row in history.rows(stint)]:
            lines += [f"{module}\n", *rows]
    write_atomically(PATH, "".join(lines).encode())


if __name__ == "__main__":
    main()
