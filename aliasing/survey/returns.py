"""Find definitions that were gone for some releases and came back, as when a change is reverted."""

from __future__ import annotations

from collections.abc import Container, Mapping

from aliasing.catalog.periods import Place
from aliasing.survey.evidence import is_model_file
from aliasing.survey.fingerprint import body_likeness
from aliasing.survey.namesakes import DISTINCTIVE_SIZE
from aliasing.survey.platforms import is_for_one_platform, narrows_platform
from aliasing.survey.snapshot import Definition

#: After more releases than this, a definition of the same name is more likely new than back.
_BRIEF = 3


def returned_to(
    former: Place,
    lost: Definition,
    namesakes: Mapping[Place, Definition],
    arrived: Container[Place],
    skipped: int,
    alone: bool,
) -> Place | None:
    """Which of the current ``namesakes`` is what ``former`` held until ``skipped`` releases were without it.

    ``alone``: no other definition of that name was lost.
    """
    threshold = 0.6 if skipped <= _BRIEF and not is_model_file(former.module) else 0.9

    def is_return(place: Place, found: Definition) -> bool:
        if found.kind != lost.kind:
            return False
        likeness = body_likeness(lost.fingerprint, found.fingerprint)
        if place == former:
            return place in arrived and likeness >= 0.5
        if lost.per_file or lost.fingerprint.size < DISTINCTIVE_SIZE or narrows_platform(former, place, namesakes):
            return False
        if is_model_file(former.module) and is_for_one_platform(place) and not is_for_one_platform(former):
            return False  # a port of the model to more hardware, begun from its old code
        if place in arrived and alone and len(namesakes) == 1 and likeness >= threshold:
            return True
        # A function that had several exact copies when it went, of which one is left, is as good as back.
        copy = place in arrived or lost.kind == "function"
        return copy and lost.fingerprint.digest == found.fingerprint.digest and not is_for_one_platform(place)

    returns = [place for place, found in namesakes.items() if is_return(place, found)]
    return former if former in returns else returns[0] if len(returns) == 1 else None
