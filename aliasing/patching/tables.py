"""A class's table of annotations or of fields, with more entries for some who read it."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any


class Table(dict[str, Any]):
    """Whoever takes it out of the class's ``__dict__`` finds only today's entries."""

    #: Each is given the object that the table is read from, or None for the class.
    additions: tuple[Callable[[Any], dict[str, Any]], ...] = ()

    def __init__(self, plain: dict[str, Any]) -> None:
        super().__init__(plain)
        self._plain = plain  # msgspec takes no subclass of dict.

    @classmethod
    def of(cls, owner: type, name: str, more: Callable[[Any], dict[str, Any]]) -> Table:
        own = vars(owner)[name]
        table = own if isinstance(own, cls) else cls(own)
        table.additions += (more,)
        return table

    def __get__(self, instance: Any, owner: type) -> dict[str, Any]:
        added = {name: entry for more in self.additions for name, entry in more(instance).items()}
        return {**self._plain, **added} if added else self._plain

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (self._plain,)


def fields_like(defaults: dict[str, Any]) -> dict[str, Any]:
    """A dataclass's fields, with these names and defaults."""
    if not defaults:
        return {}
    fields = {each.name: each for each in dataclasses.fields(dataclasses.make_dataclass("Old", defaults, init=False))}
    for name, field in fields.items():
        field.default, field.type = defaults[name], Any
    return fields
