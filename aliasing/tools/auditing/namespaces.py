"""Finds what has changed in modules and classes. Python tells nobody of an assignment to a class."""

from __future__ import annotations

from collections.abc import Iterator
from operator import is_
from typing import Any, NamedTuple

from aliasing.patching.members import Member
from aliasing.tools.auditing.callables import is_function


class Change(NamedTuple):
    """Each value is a function, or None."""

    owner: Any
    name: str
    before: Any
    after: Any
    #: Whether the name was there before, with whatever value.
    was_there: bool


class _Snapshot:
    """It keeps only functions, and what aliasing serves in their place. A tensor that it held would not be freed."""

    def __init__(self, owner: Any) -> None:
        self.owner = owner
        self.live = vars(owner)
        items = self.live.copy()
        self.names = set(items)
        self.kept = {name: each for name, each in items.items() if is_function(each) or issubclass(type(each), Member)}

    def is_stale(self) -> bool:
        held = map(self.live.get, self.kept)
        return len(self.live) != len(self.names) or not all(map(is_, held, self.kept.values()))

    def function(self, name: str) -> Any:
        return self.kept[name] if is_function(self.kept.get(name)) else None


class Namespaces:
    def __init__(self) -> None:
        self._snapshots: dict[int, _Snapshot] = {}

    def watch(self, owner: Any) -> None:
        if id(owner) not in self._snapshots:
            self._snapshots[id(owner)] = _Snapshot(owner)

    def changes(self, name: str = "") -> Iterator[Change]:
        """Since the last look. It is much quicker to look only at the owners of one ``name``."""
        every = list(self._snapshots.values())
        if name:
            every = [each for each in every if name in each.live or name in each.names]
        for old in filter(_Snapshot.is_stale, every):
            new = self._snapshots[id(old.owner)] = _Snapshot(old.owner)
            for key in {**old.kept, **new.kept}:
                before, after = old.function(key), new.function(key)
                if before is not after:
                    yield Change(old.owner, key, before, after, key in old.names)
