"""Whether one function can take the calls that are made to another."""

from __future__ import annotations

from collections.abc import Container, Iterator
from typing import NamedTuple

from aliasing.plan.signatures import Signature


class Mismatch(NamedTuple):
    """How a replacement differs from the function whose calls it gets."""

    lacks: list[str]  # parameters that it would be given and does not take
    requires: list[str]  # those that it needs and would not be given
    misplaces: list[str]  # those that both have, in different positions


def _compare(replacement: Signature, original: Signature) -> Mismatch:
    def plain(name: str) -> str:
        return name.strip("_")

    own, theirs = [plain(name) for name in replacement.names], [plain(name) for name in original.names]
    lacks = [
        name
        for index, name in enumerate(original.names)
        if plain(name) not in own
        and not (
            replacement.takes_keywords
            and (name not in original.required or name in original.keyword_only or replacement.takes_args)
        )
        and not (replacement.takes_args and len(replacement.positional) <= index < len(original.positional))
    ]
    is_open = original.takes_args or original.takes_keywords
    requires = [name for name in replacement.names if name in replacement.required and plain(name) not in theirs]
    misplaces = [
        name
        for index, name in enumerate(original.positional)
        if name in replacement.positional and replacement.positional.index(name) != index
    ]
    return Mismatch(lacks, [] if is_open else requires, misplaces)


def differences(own: Signature, original: Signature, keep: Container[str] = ()) -> Iterator[tuple[str, str]]:
    """Each parameter that is amiss, and how. Another name in the same place only counts if it is in ``keep``."""
    mismatch = _compare(own, original)
    renamed = {
        name
        for mine, theirs in zip(own.positional, original.positional, strict=False)
        if mine not in original.names and theirs not in own.names and mine not in keep and theirs not in keep
        for name in (mine, theirs)
    }
    yield from ((name, f"lacks {name}") for name in mismatch.lacks if name not in renamed)
    yield from ((name, f"requires {name}") for name in mismatch.requires if name not in renamed)
    if not mismatch.lacks and not mismatch.requires:
        yield from ((name, f"has {name} in another place") for name in mismatch.misplaces[:1])
