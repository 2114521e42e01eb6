"""The text form of the API history: the facts of each definition, each with the releases in which it held."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from aliasing.catalog.periods import INSTALLED, Place

#: The releases in which a period's facts changed, each with its facts from then on.
Changes = list[tuple[str, frozenset[str]]]

Spans = dict[tuple[str, str], list[str]]


def format_installed(facts: Mapping[Place, frozenset[str]]) -> Iterator[str]:
    return format_blocks({(place, INSTALLED): {(INSTALLED, INSTALLED): sorted(own)} for place, own in facts.items()})


def format_blocks(blocks: Mapping[tuple[Place, str], Spans]) -> Iterator[str]:
    module = None
    for place, first in sorted(blocks, key=lambda key: (f"{key[0].module}:", key)):
        if place.module != module:
            module = place.module
            yield f"{module}:\n"
        yield f"\t{place.name}\t{first}\n"
        yield from ("\t".join(["", "", *span, *facts]) + "\n" for span, facts in blocks[place, first].items())
