"""A module that is gone re-exports its names from where they are now."""

from __future__ import annotations

from collections.abc import Iterator

from aliasing.catalog.periods import Place
from aliasing.tools.analysis.library import Library


def served_names(module: str, library: Library) -> dict[str, Place]:
    answers = (library.resolver.resolve(Place(module, name)) for name in library.resolver.catalog.names(module))
    return {answer.place.name: answer.home for answer in answers if answer.is_served and answer.home}


def module_stub(module: str, library: Library) -> Iterator[str]:
    if moved := library.module(module).home:
        yield f"from {moved.module} import *"
    homes = served_names(module, library)
    for name, home in homes.items():
        yield f"from {home.module} import {home.name} as {name}" if home.name else f"import {home.module} as {name}"
    yield f"__all__ = {list(homes)!r}"  # A stub exports a renamed import only if it is listed.
