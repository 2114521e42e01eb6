"""Decide what became of each definition and module that one snapshot has and the next has not."""

from __future__ import annotations

from collections.abc import Container, Mapping
from typing import NamedTuple

from aliasing.catalog.periods import Place
from aliasing.survey.evidence import Evidence
from aliasing.survey.namesakes import moved_namesake
from aliasing.survey.renames import renames
from aliasing.survey.snapshot import Snapshot
from aliasing.survey.whole_moves import whole_moves
from aliasing.tools.errors import CommandError


class Matches(NamedTuple):
    successors: dict[Place, Place]  # of definitions and of modules
    twins: dict[Place, Place]  # for removed V0 classes, the V1 class of the same name
    hints: dict[Place, str]  # for other removed definitions, what vLLM itself uses in their stead


def match(
    old: Snapshot, new: Snapshot, once_defined: Container[Place], decided: Mapping[Place, Place | None]
) -> Matches:
    """Weigh the evidence, the strongest first. ``decided`` are the overrides, which outweigh all of it."""
    evidence = Evidence(old, new)
    _apply_overrides(evidence, decided)
    _follow_imports(evidence)
    _find_namesakes(evidence)
    _follow_shims(evidence)
    for place, successor in renames(evidence).items():
        evidence.settle(place, successor)
    _find_namesakes(evidence)
    _follow_shims(evidence)

    decided_modules = {place.module: target and target.module for place, target in decided.items() if not place.name}
    modules = whole_moves(evidence, once_defined, decided_modules)
    for place in evidence.unsettled():
        if old.definitions[place].per_file and place.module in modules:
            counterpart = Place(modules[place.module], place.name)
            if counterpart in new.definitions:
                evidence.settle(place, counterpart)

    successors = {place: successor for place, successor in evidence.moves.items() if successor}
    successors.update({Place(module): Place(target) for module, target in modules.items()})
    replaced = ((place, evidence.replaced_by_library(place)) for place in evidence.unsettled())
    hints = {place: f"{other.module}.{other.name}" for place, other in replaced if other}
    return Matches(successors, _twins(evidence), hints)


def _apply_overrides(evidence: Evidence, decided: Mapping[Place, Place | None]) -> None:
    old, new = evidence.old, evidence.new
    for place, target in decided.items():
        if place.name:
            before, after = old.definitions.get(place), new.definitions.get(place)
            left = before is not None and (after is None or after.kind != before.kind)
            there = target is None or target in new.definitions
        else:
            left = place.module in old.modules and place.module not in new.modules
            there = target is None or (not target.name and target.module in new.modules)
        if not left:
            raise CommandError(f"override for {place}: that is not its last release")
        if not there:
            raise CommandError(f"override for {place}: the next release does not define {target}")
        if place.name:
            evidence.settle(place, target)


def _follow_imports(evidence: Evidence) -> None:
    """The old place now imports the name, or serves it by a shim: vLLM itself says what it is."""
    for place in evidence.unsettled():
        target = evidence.new.imports.get(place)
        if target in evidence.new.definitions:
            evidence.settle(place, target)
        elif target:
            evidence.moves[place] = place  # the import's own period leads on, out of vLLM


def _follow_shims(evidence: Evidence) -> None:
    """It was no more than a deprecated name for another definition."""
    for place in evidence.unsettled():
        if target := evidence.old.definitions[place].stands_for:
            successor = target if target in evidence.new.definitions else evidence.moves.get(target)
            if successor:
                evidence.settle(place, successor)


def _find_namesakes(evidence: Evidence) -> None:
    """Each round's moves are evidence in the next. Within a round none is, so the order of names does not matter."""
    for most in (1, len(evidence.new.definitions)):  # names with rival claimants wait for the routes of the others
        while found := _namesakes_round(evidence, most):
            for place, successor in found.items():
                evidence.settle(place, successor)


def _namesakes_round(evidence: Evidence, most: int) -> dict[Place, Place]:
    places = (
        place
        for place in evidence.unsettled()
        if not evidence.old.definitions[place].per_file and len(evidence.new_by_name[place.name]) <= most
    )
    return {place: successor for place in places if (successor := moved_namesake(evidence, place))}


def _twins(evidence: Evidence) -> dict[Place, Place]:
    twins = {}
    for place in evidence.unsettled():
        found = [other for other in evidence.new_by_name[place.name] if evidence.is_v1_twin(place, other)]
        if len(found) == 1 and evidence.old.definitions[place].kind == "class":
            twins[place] = found[0]
    return twins
