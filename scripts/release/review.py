"""What the survey has decided about one release, where that takes judgement to confirm."""

from __future__ import annotations

import csv
from collections.abc import Iterator

from aliasing.catalog.changed import RENAMED, entries
from aliasing.catalog.periods import Place
from aliasing.catalog.store import Catalog
from aliasing.libraries import resolvers
from aliasing.runtime.tested import SEPARATOR
from aliasing.survey.evidence import is_model_file
from scripts import engines

_USED = engines.ROOT / "tests" / "data" / "imports.tsv"


def changed_shapes(catalog: Catalog, before: str, release: str) -> Iterator[str]:
    for key in catalog.index("tested"):
        old, new = (set(catalog.indexed("tested", key, each).split(SEPARATOR)) - {""} for each in (before, release))
        if old - new:
            yield f"{key}: {' '.join(sorted(old - new))} is now {' '.join(sorted(new - old)) or 'gone'}"


def lost_names(catalog: Catalog, before: str, release: str) -> Iterator[str]:
    """Of those that published clients import."""
    old, new = (resolvers.for_release(each, catalog) for each in (before, release))
    with _USED.open(encoding="utf-8") as file:
        used = {Place(row["module"], row["name"]) for row in csv.DictReader(file, delimiter="\t")}
    yield from (str(place) for place in sorted(used) if old.resolve(place).home and not new.resolve(place).home)


def renames(catalog: Catalog, before: str, release: str) -> Iterator[str]:
    """Public ones, outside the files of single models."""
    for period in catalog:
        heir = period.successor.place if period.last == before and period.successor else None
        is_public = not period.place.name.startswith("_") and not is_model_file(period.place.module)
        if heir and heir.name != period.place.name and period.kind in ("class", "function") and is_public:
            yield f"{period.place} is served by {heir}"
    resolver = resolvers.for_release(release, catalog)
    for module in (each for each in catalog.index("changed") if not is_model_file(each)):
        for each in entries(resolver, module, f",{RENAMED},{before},"):
            if not each.name.startswith("_"):
                yield f"{module}:{each.cls}.{each.name} is bridged to {each.names[-1]}"
