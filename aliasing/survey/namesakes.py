"""Tell a definition that moved from another that only has its name."""

from __future__ import annotations

import re

from aliasing.catalog.periods import Place
from aliasing.survey.evidence import Evidence, is_model_file
from aliasing.survey.fingerprint import of_value
from aliasing.survey.platforms import narrows_platform

#: A body of fewer word pairs is like too many others to identify a definition.
DISTINCTIVE_SIZE = 8
#: Likenesses closer than this are a draw.
MARGIN = 0.1

_ROUTER = of_value(b"APIRouter()", "").digest
_MODEL_PACKAGE = re.compile(r"vllm\.models\.(?!common\.)(\w+)")


def moved_namesake(evidence: Evidence, place: Place) -> Place | None:
    """The definition of the same name that ``place`` has become."""
    namesakes = evidence.new_by_name.get(place.name, [])
    claimants = [other for other in namesakes if evidence.comparable(place, other)]
    if any(other in evidence.arrived and not _is_foreign(place, other) for other in claimants):
        claimants = [other for other in claimants if not _is_foreign(place, other)]
    plausible = [other for other in claimants if _is_like(evidence, place, other)]
    candidates = [other for other in plausible if not narrows_platform(place, other, namesakes)]
    if len(candidates) < len(plausible) and not any(evidence.followed(place, other) for other in candidates):
        selector = _platform_selector(evidence, place, plausible)
        if selector:
            return selector
    return _clear_best(evidence, place, candidates) if candidates else None


def _is_foreign(place: Place, candidate: Place) -> bool:
    """Whether they are in two models' own packages. New models often start as a copy of another's code."""
    models = {match[1] for module in (place.module, candidate.module) if (match := _MODEL_PACKAGE.match(module))}
    return len(models) == 2


def _is_like(evidence: Evidence, place: Place, candidate: Place) -> bool:
    if _is_foreign(place, candidate) and not evidence.identical(place, candidate):
        return False  # the other model's variant
    if _is_newcomer(evidence, place, candidate):
        return _has_moved(evidence, place, candidate)
    return _was_copied(evidence, place, candidate)


def _has_moved(evidence: Evidence, place: Place, candidate: Place) -> bool:
    """The name appeared there as it disappeared here. The more else points there, the more the body may differ."""
    if evidence.same_file(place, candidate):
        return True
    definition = evidence.old.definitions[place]
    likeness, interface = evidence.likeness(place, candidate), evidence.interface(place, candidate)
    followed, accompanied = evidence.followed(place, candidate), evidence.accompanied(place, candidate)
    unique = len(evidence.old_by_name[place.name]) == 1
    distinctive = definition.fingerprint.size >= DISTINCTIVE_SIZE
    if definition.fingerprint.digest == _ROUTER:  # It has the routes of its file, and no others.
        kinds = [evidence.old.definitions[each].kind for each in evidence.old_by_module[place.module]]
        if 2 * evidence.routes[place.module][candidate.module] < kinds.count("function"):
            return False
    if definition.kind == "value":
        is_state = place.name.startswith("_") and not place.name.isupper()  # such as ``_patched = False``
        telling = distinctive or (unique and not is_state)
        return followed or (likeness >= 0.3 if accompanied else likeness >= 0.6 and telling)
    if definition.kind == "function" and interface < 0.4 and likeness < 0.75:
        return False  # it takes other arguments and does other work
    if followed or accompanied:
        return likeness >= 0.25 or (interface >= 0.5 and (followed or likeness >= 0.15))
    if unique:
        return likeness >= 0.5 or (likeness >= 0.3 and interface >= 0.7)
    return likeness >= 0.85 and distinctive


def _was_copied(evidence: Evidence, place: Place, candidate: Place) -> bool:
    """It was there already: a copy made ahead of the deletion, unless it is an independent definition."""
    definition = evidence.old.definitions[place]
    likeness, followed = evidence.likeness(place, candidate), evidence.followed(place, candidate)
    identical = evidence.identical(place, candidate)
    distinctive = definition.fingerprint.size >= DISTINCTIVE_SIZE
    if definition.kind == "value":
        return identical and (followed or distinctive)
    if followed and definition.kind == "function" and evidence.interface(place, candidate) == 1:
        return True  # vLLM's own callers now make the same call to this one
    if evidence.is_v1_twin(place, candidate):
        return identical and definition.kind == "function" and distinctive
    if followed:
        return likeness >= 0.6
    # Two models' classes of one name differ in just the details that matter.
    if is_model_file(place.module) and is_model_file(candidate.module):
        return identical and distinctive
    return likeness >= 0.85 and evidence.interface(place, candidate) == 1 and distinctive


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
        if set(evidence.new.definitions[selector].choices).intersection(candidates, evidence.arrived)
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
    if rivals and evidence.likeness(place, best) - evidence.likeness(place, rivals[0]) < MARGIN:
        return None
    return best
