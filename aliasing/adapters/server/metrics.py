"""Exports each renamed metric under its old name too. It is copied as it is scraped, so a request pays nothing."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import Any

from aliasing.changes.serving import metrics
from aliasing.patching.edits import Edits, Found
from aliasing.patching.wrappers import Function, wrap_method, wraps

_OLD = {change.new: change.name for change in metrics.changes if change.action == "translate"}


def export_old_names(found: Found, edits: Edits) -> None:
    def wrap(own: Function) -> Function:
        @wraps(own)
        def collect(registry: Any) -> Iterator[Any]:
            families = list(own(registry))
            yield from families
            names = {family.name for family in families}
            for family in families:
                if (old := _OLD.get(family.name)) and old not in names:
                    yield _renamed(family, old)

        return collect

    wrap_method(found.module.CollectorRegistry, "collect", edits, wrap)


def _renamed(family: Any, name: str) -> Any:
    twin = copy.copy(family)
    twin.name = name
    twin.samples = [each._replace(name=name + each.name.removeprefix(family.name)) for each in family.samples]
    return twin
