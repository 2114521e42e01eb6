"""Lists the successors under another name that the API history casts doubt on:  python -m scripts.survey.renames

Each needs an override, or a row in tests/survey/renames.tsv that says why it is right.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator

from aliasing.catalog.history import History
from aliasing.catalog.periods import Period, Place
from aliasing.catalog.store import Catalog
from aliasing.libraries import resolvers


def doubtful(catalog: Catalog) -> dict[str, str]:
    """Each old name, with the doubts."""
    history = functools.cache(lambda release: History(resolvers.for_release(release, catalog)))
    periods = [period for period in catalog if period.kind in ("class", "function")]
    classes = [period for period in periods if period.kind == "class"]
    found = {}
    for period in periods:
        lineage = catalog.lineage(period)
        if lineage[1:] and lineage[1].place.name != period.place.name:
            doubts = list(_doubts(lineage, classes, history))
            if doubts:
                found[str(period.place)] = "; ".join(doubts)
    return found


def _doubts(lineage: tuple[Period, ...], classes: list[Period], history: Callable[[str], History]) -> Iterator[str]:
    old, new = lineage[:2]
    assert old.last is not None
    before = history(old.last)
    catalog = before.resolver.catalog
    after = history(max(new.first, catalog.releases[int(catalog.rank(old.last)) + 1].version, key=catalog.rank))
    if old.kind == "class" and (other := next((each for each in lineage if each.kind == "value"), None)):
        yield f"it is no class from {other.first}"
    was, now = before.signature(old.place), after.signature(new.place)
    if was and now and (needed := [name for name in now.required if name not in was.names]):
        yield f"it also needs {', '.join(needed)}"
    members = {name for name in before.members(old.place) if not name.startswith("_")}
    if 4 * len(lost := members - after.members(new.place)) > len(members):
        yield f"it has lost {len(lost)} of {len(members)} members"
    for heir in _subclasses(old.place, classes, before):
        home = after.resolver.definition(heir)
        if home and home.kind == "class" and home != new and new.place not in after.bases(home.place):
            yield f"{heir.name} is no longer a subclass"


def _subclasses(base: Place, classes: list[Period], history: History) -> list[Place]:
    """Among those that share a package with it, since asking for every class's bases would take minutes."""
    package = ".".join(base.module.split(".")[:2])
    near = (
        each.place for each in classes if each.place.module.startswith(package) and history.resolver.is_in_force(each)
    )
    return [place for place in near if base in history.bases(place)]


if __name__ == "__main__":
    for name, doubts in doubtful(Catalog()).items():
        print(name, doubts, sep="\t")
