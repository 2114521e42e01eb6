"""Which changes of order and of defaults came with a name's move, and are not declared."""

from __future__ import annotations

import functools

from aliasing import libraries
from aliasing.catalog.drift import Drift, drift_of
from aliasing.catalog.history import History
from aliasing.catalog.periods import Place


class Reviewer:
    def __init__(self, history: History) -> None:
        self.history = history
        self.drift = functools.cache(self._drift)

    def _drift(self, place: Place) -> list[Drift]:
        """Less what declarations deal with: an order that is translated, and defaults that are judged one by one."""
        found, definition = drift_of(place, self.history), self.history.resolver.definition
        for target in libraries.targets() if found else ():
            if definition(Place.parse(target.path)) == definition(place):
                forms = {"order" if each.order else each.form for each in target.changes if not each.method}
                found = [each for each in found if ("default" if each.parameter else "order") not in forms]
        return found
