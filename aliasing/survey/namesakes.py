"""Tell a definition that moved from another that only has its name."""

from __future__ import annotations

from aliasing.catalog.stints import Place
from aliasing.survey.evidence import Evidence

#: A body of fewer word pairs is like too many others to identify a definition.
DISTINCTIVE_SIZE = 8
#: Likenesses closer than this are a draw.
MARGIN = 0.1

_PLATFORMS = frozenset({"amd", "cpu", "cuda", "nvidia", "rocm", "tpu", "xpu"})


def moved_namesake(evidence: Evidence, place: Place) -> Place | None:
    """The definition of the same name that ``place`` has become."""
    candidates = [
        candidate
        for candidate in evidence.new_by_name.get(place.name, ())
        if evidence.comparable(place, candidate) and _is_plausible(evidence, place, candidate)
    ]
    if len(candidates) > 1:
        return _platform_selector(evidence, place, candidates) or _clear_best(evidence, place, candidates)
    return candidates[0] if candidates else None


def _is_plausible(evidence: Evidence, place: Place, candidate: Place) -> bool:
    definition = evidence.old.definitions[place]
    likeness = evidence.likeness(place, candidate)
    followed, accompanied = evidence.followed(place, candidate), evidence.accompanied(place, candidate)
    unique = len(evidence.old_by_name[place.name]) == 1 and len(evidence.new_by_name[place.name]) == 1
    distinctive = definition.fingerprint.size >= DISTINCTIVE_SIZE

    if _is_newcomer(evidence, place, candidate):
        if evidence.same_file(place, candidate):
            return True
        if definition.kind == "value":
            return followed or (likeness >= 0.3 if accompanied else likeness >= 0.6 and (unique or distinctive))
        interface = evidence.interface(place, candidate)
        if followed or accompanied:
            return likeness >= 0.25 or (likeness >= 0.1 and interface >= 0.5) or (followed and interface >= 0.5)
        if unique:
            return likeness >= 0.5 or (likeness >= 0.3 and interface >= 0.7)
        return likeness >= 0.85 and distinctive

    # It was there already: a copy made ahead of the deletion, or an independent definition.
    if definition.kind == "value":
        return likeness == 1 and (followed or accompanied or distinctive)
    if evidence.is_v1_twin(place, candidate):
        return likeness >= 0.8 and (distinctive or followed)
    if followed or accompanied:
        return likeness >= 0.6
    return likeness >= 0.8 and distinctive


def _is_newcomer(evidence: Evidence, place: Place, candidate: Place) -> bool:
    """Whether it has just appeared, and does not rather descend from another definition of that name."""
    if candidate not in evidence.arrived:
        return False
    likeness = evidence.likeness(place, candidate)
    return all(evidence.likeness(other, candidate) <= likeness + MARGIN for other in evidence.old_by_name[place.name])


def _platform_selector(evidence: Evidence, place: Place, candidates: list[Place]) -> Place | None:
    """Where one definition became one for each platform, the name that picks among them."""
    selectors = [
        selector
        for selector in evidence.new_by_name[place.name]
        if len(set(evidence.new.definitions[selector].choices).intersection(candidates, evidence.arrived)) > 1
    ]
    return min(selectors, key=lambda selector: (len(selector.module), selector), default=None)


def _clear_best(evidence: Evidence, place: Place, candidates: list[Place]) -> Place | None:
    def standing(candidate: Place) -> tuple[bool, bool, bool]:
        return (
            _is_newcomer(evidence, place, candidate),
            evidence.followed(place, candidate),
            evidence.accompanied(place, candidate),
        )

    top = max(map(standing, candidates))
    best, *rivals = sorted(
        (candidate for candidate in candidates if standing(candidate) == top),
        key=lambda candidate: (-evidence.likeness(place, candidate), candidate),
    )
    if any(_differ_by_platform(place, best, other) for other in candidates):
        return None  # the right one depends on the user's hardware
    if rivals and evidence.likeness(place, best) - evidence.likeness(place, rivals[0]) < MARGIN:
        return None
    return best


def _differ_by_platform(place: Place, one: Place, other: Place) -> bool:
    difference = set(one.module.split(".")) ^ set(other.module.split("."))
    return len(difference) > 1 and difference <= _PLATFORMS and not difference.intersection(place.module.split("."))
