"""Warns at run time of the calls that stale_calls.py finds, as the code that has them imports the name."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from types import CodeType, FrameType

from aliasing import changes
from aliasing.catalog.drift import Drift, drift_of
from aliasing.catalog.history import History
from aliasing.catalog.periods import Place
from aliasing.runtime import notices


class Reviewer:
    def __init__(self, history: History) -> None:
        self.history = history
        self.drift = functools.cache(self._drift)
        self._reviewed: set[tuple[CodeType, str, str]] = set()
        self._found: dict[str, list[tuple[int, Drift]]] = {}

    def _drift(self, place: Place) -> list[Drift]:
        """Less what declarations deal with: an order that is translated, and defaults that are judged one by one."""
        found, definition = drift_of(place, self.history), self.history.resolver.definition
        for target in changes.targets() if found else ():
            if definition(Place.parse(target.path)) == definition(place):
                forms = {"order" if each.order else each.form for each in target.changes if not each.method}
                found = [each for each in found if ("default" if each.parameter else "order") not in forms]
        return found

    def review(self, module: str) -> None:
        """Look at the code that is using the legacy ``module``. Its file is read only if it has a name that drifted."""
        frame = notices.caller()
        path = frame.f_code.co_filename
        if (frame.f_code, path, module) in self._reviewed:
            return
        self._reviewed.add((frame.f_code, path, module))
        known = self.history.resolver.catalog.names(module)
        if any(self.drift(Place(module, name)) for name in set(_names_in(frame.f_code)) if name in known):
            for line, drift in self._stale_calls(frame):
                if drift.place.module == module:  # The file may have other old paths in a branch that does not run.
                    notices.legacy_use(drift.label, message=drift.message, always_warn=True, line=line)

    def _stale_calls(self, frame: FrameType) -> list[tuple[int, Drift]]:
        import linecache

        from aliasing.tools.analysis.stale_calls import stale_calls_in

        path = frame.f_code.co_filename
        if path not in self._found:
            self._found[path] = stale_calls_in("".join(linecache.getlines(path, frame.f_globals)), self.drift)
        return self._found[path]


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names_in(inner)
