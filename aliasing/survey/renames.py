"""Find definitions that go on under another name."""

from __future__ import annotations

import re
from collections import defaultdict

from aliasing.catalog.periods import Place
from aliasing.survey.evidence import Evidence
from aliasing.survey.namesakes import MARGIN
from aliasing.survey.platforms import narrows_platform

_NAME_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")


def renames(evidence: Evidence) -> dict[Place, Place]:
    """Pairs of a departure and an arrival, each of which is clearly the other's best match."""
    arrivals = evidence.arrived - set(evidence.moves.values())
    forward: defaultdict[Place, dict[Place, float]] = defaultdict(dict)
    backward: defaultdict[Place, dict[Place, float]] = defaultdict(dict)
    for place in evidence.unsettled():
        definition = evidence.old.definitions[place]
        if definition.per_file:
            continue
        size = definition.fingerprint.size
        for arrival in arrivals.intersection(evidence.surroundings(place)):
            like_size = size / 2 <= evidence.new.definitions[arrival].fingerprint.size <= size * 2
            if like_size and arrival.name != place.name and _is_plausible(evidence, place, arrival):
                score = evidence.likeness(place, arrival) + name_likeness(place.name, arrival.name) / 2
                forward[place][arrival] = backward[arrival][place] = score

    winners = {place: _clear_winner(scores) for place, scores in forward.items()}
    return {place: best for place, best in winners.items() if best and _clear_winner(backward[best]) == place}


def name_likeness(one: str, other: str) -> float:
    """The share of their words that two names have in common."""
    if _bare(one) == _bare(other):
        return 1.0
    these, those = set(_words(one)), set(_words(other))
    return 2 * len(these & those) / (len(these) + len(those) or 1)


def _words(name: str) -> list[str]:
    return [word.lower() for word in _NAME_WORD.findall(name)]


def _keeps_verb(old: str, new: str) -> bool:
    """``get_backend`` and ``check_backend`` may share all but the return statement."""
    before, after = _words(old), _words(new)
    return before[0] in after or after[0] in before


def _bare(name: str) -> str:
    return name.replace("_", "").lower()


def _is_plausible(evidence: Evidence, place: Place, arrival: Place) -> bool:
    likeness = evidence.likeness(place, arrival)
    if likeness < 0.5 or not evidence.comparable(place, arrival):
        return False
    followed = evidence.followed(place, arrival)
    near = place.module == arrival.module or evidence.accompanied(place, arrival)
    # A new model's classes are often copies of another's, so a like body in an unrelated file shows nothing.
    if not (near or followed) or _has_better_origin(evidence, place, arrival):
        return False
    if narrows_platform(place, arrival, evidence.new_by_name[arrival.name]) or _became_base(place.name, arrival.name):
        return False

    definition, interface = evidence.old.definitions[place], evidence.interface(place, arrival)
    size, names = definition.fingerprint.size, name_likeness(place.name, arrival.name)
    identical = evidence.identical(place, arrival)
    if _bare(place.name) == _bare(arrival.name):
        return interface >= 0.5
    if definition.kind == "value" or size < 12:
        return identical and names >= 0.5 and (followed or size >= 6)
    if definition.kind == "function":
        # A function that gets a new name and a new body at once mostly does something new: it returns logits
        # where it returned probabilities, say.
        same_use = interface == 1 or (interface >= 0.8 and likeness >= 0.95 and size >= 100)
        alike = likeness >= 0.9 and same_use and names >= 0.6 and _keeps_verb(place.name, arrival.name)
        return identical or (alike and (followed or place.module == arrival.module))
    return (likeness >= 0.85 and interface >= 0.6) or (likeness >= 0.65 and interface >= 0.7 and names >= 0.6)


def _became_base(old: str, new: str) -> bool:
    """The body went into a base class, and so the old class is one of its subclasses."""
    return any(new.endswith(suffix) and suffix not in old for suffix in ("Base", "Mixin"))


def _has_better_origin(evidence: Evidence, place: Place, arrival: Place) -> bool:
    """Whether the arrival is rather a new sibling of something that is still there."""
    likeness = evidence.likeness(place, arrival)
    others = [*evidence.old_by_module[place.module], *evidence.old_by_name.get(arrival.name, ())]
    return any(evidence.likeness(other, arrival) > likeness + MARGIN / 2 for other in others)


def _clear_winner(scores: dict[Place, float]) -> Place | None:
    best, *rivals = sorted(scores, key=lambda place: -scores[place])
    return None if rivals and scores[best] - scores[rivals[0]] < MARGIN else best
