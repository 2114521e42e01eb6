"""The patches and overrides of this process. It notes each as it is made, first runs, and is overwritten."""

from __future__ import annotations

import contextlib
import functools
import json
import weakref
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from aliasing.tools.auditing import callables
from aliasing.tools.auditing.callables import Site
from aliasing.tools.auditing.notes import BACK, MADE, OVERWRITTEN, RAN, RAN_AGAIN, Note, Notes
from aliasing.tools.auditing.overrides import Override
from aliasing.tools.auditing.tripwires import Tripwires


class _Place(NamedTuple):
    kind: str
    target: str


class _Placed(NamedTuple):
    """One function in one place. It holds no object of the program's, which would then not be freed."""

    #: The same in every process, and for each closure of one definition.
    key: str
    site: Site | None = None
    #: Gives what it replaced, while that exists.
    before: Callable[[], object] = object
    #: The id of the class whose objects it is called with, if it is a method.
    owner: int = 0
    #: Whether its code also serves others, as a mock's does.
    is_shared: bool = False


class Ledger:
    def __init__(self, notes: Notes, wires: Tripwires) -> None:
        self._notes, self._wires = notes, wires
        #: By the id of a core, where it has been put.
        self._places: dict[int, dict[_Place, _Placed]] = {}
        self._noted: dict[str, Note] = {}
        self._ran: set[str] = set()
        self._overwritten: set[str] = set()

    def knows(self, value: Any) -> bool:
        return id(callables.core(value)) in self._places

    def assigned(self, owner: Any, name: str, before: Any, after: Any, site: Site | None) -> None:
        """``before`` and ``after`` are None where there is no function. ``site`` is the client's line, if known."""
        old, new = callables.core(before), callables.core(after)
        place = _place(owner, name)
        gone, known = self._placed(old, place), self._placed(new, place)
        if new is old:
            return
        if known:
            self._is_back(known.key)
        if gone and gone.before() is new and (not site or not gone.site or site.path == gone.site.path):
            return  # Its author has taken it back.
        if not known and self._is_patch(old, new, site):
            known = self._add(place, owner, old, after, site)
        if gone and not (known and known.key == gone.key):
            self.displaced(owner, name, before, after, site)

    def displaced(self, owner: Any, name: str, before: Any, after: Any, site: Site | None = None) -> None:
        """If ``before`` was a patch, it is overwritten, unless ``after`` turns out to call it."""
        old, new = callables.core(before), callables.core(after)
        gone = self._placed(old, _place(owner, name))
        if gone and gone.key not in self._overwritten and not callables.passes_on_to(new, old):
            self._overwritten.add(gone.key)
            self._notes.add(OVERWRITTEN, key=gone.key, by=site or callables.definition(new))
            self._listen(gone, old, RAN_AGAIN)

    def overridden(self, override: Override) -> None:
        """It may be told again, once aliasing has adapted the class."""
        function = callables.core(override.value)
        defined = callables.definition(function)
        placed = _Placed(json.dumps([function.__name__, defined]))
        target = _place(override.base, override.name).target
        facts = {"kind": "override", "target": target, "site": defined, "defined": defined, "problem": override.problem}
        self._put(function, _Place("override", ""), placed, facts)

    def _placed(self, value: Any, place: _Place) -> _Placed | None:
        return self._places.get(id(value), {}).get(place)

    def _is_patch(self, old: Any, new: Any, site: Site | None) -> bool:
        if new is None or callables.package_of(new) == "aliasing":
            return False
        if callables.is_vllms(new):  # Otherwise it is being kept under a second name, or put back.
            return site is not None and old is not None and not self.knows(old)
        if self.knows(new) and (old is None or site is None):  # The same, or aliasing has passed a patch on.
            return False
        return site is not None or callables.clients_function(new) is not None

    def _add(self, place: _Place, owner: Any, old: Any, after: Any, site: Site | None) -> _Placed:
        new = callables.core(after)
        function = callables.clients_function(new)
        defined = callables.definition(new) if function else None
        is_shared = type(new) is not FunctionType
        caller = callables.class_of(new) if is_shared else owner if place.kind == "class" else None
        placed = _Placed(json.dumps([*place, defined or site]), site, _reference(old), id(caller), is_shared)
        problem = "vLLM has nothing of that name there" if old is None else ""
        self._put(new, place, placed, {**place._asdict(), "site": site, "defined": defined, "problem": problem})
        self._is_back(placed.key)
        return placed

    def _put(self, value: Any, place: _Place, placed: _Placed, facts: Note) -> None:
        if id(value) not in self._places:
            with contextlib.suppress(TypeError):  # Not everything has weak references.
                weakref.finalize(value, self._places.pop, id(value), None).atexit = False  # type: ignore[misc]
        places = self._places.setdefault(id(value), {})
        is_due = place not in places and placed.key not in self._ran
        places[place] = placed
        tokens = self._listen(placed, value, RAN) if is_due else []
        if tokens or self._noted.get(placed.key) != facts:
            self._noted[placed.key] = facts
            self._notes.add(MADE, key=placed.key, tokens=tokens, **facts)

    def _is_back(self, key: str) -> None:
        if key in self._overwritten:
            self._overwritten.remove(key)
            self._notes.add(BACK, key=key)

    def _listen(self, placed: _Placed, value: Any, event: str) -> list[str]:
        listener = functools.partial(self._heard, placed, self._places[id(value)], event)
        return [self._wires.add(function, listener) for function in callables.entrances(value)]

    def _heard(self, placed: _Placed, places: dict[_Place, _Placed], event: str, first: type | None) -> bool:
        if first is not None and not issubclass(first, type):
            classes = set(map(id, first.__mro__))
            is_anothers = placed.is_shared or any(each.owner in classes for each in list(places.values()))
            if is_anothers and placed.owner not in classes:
                return False
        if event == RAN_AGAIN and placed.key in self._overwritten:
            self._overwritten.remove(placed.key)
            self._notes.add(RAN_AGAIN, key=placed.key)
        if placed.key not in self._ran:
            self._ran.add(placed.key)
            self._notes.add(RAN, key=placed.key)
        return True


def _place(owner: Any, name: str) -> _Place:
    if issubclass(type(owner), ModuleType):
        return _Place("module", f"{owner.__name__}:{name}")
    cls = callables.class_of(owner)
    return _Place("class" if cls is owner else "object", f"{cls.__module__}:{cls.__qualname__}.{name}")


def _reference(value: Any) -> Callable[[], object]:
    try:
        return weakref.ref(value)
    except TypeError:
        return lambda: value
