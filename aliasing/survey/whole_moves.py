"""Find modules and packages that moved whole, so that the old name can be the very same module as the new."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Container, Mapping

from aliasing.catalog.periods import Place
from aliasing.survey.evidence import Evidence, grouped


def whole_moves(
    evidence: Evidence, once_defined: Container[Place], decided: Mapping[str, str | None]
) -> dict[str, str]:
    """Where each vanished module went, if to one place.

    ``once_defined`` are the places that have held a definition: vLLM often leaves a file that only imports
    what it used to define. ``decided`` are the overrides.
    """
    vanished = evidence.old.modules.keys() - evidence.new.modules.keys()
    imports = grouped((place for place in evidence.old.imports if place.module in vanished), "module")
    children = defaultdict(list)
    for module in sorted(vanished):
        children[module.rpartition(".")[0]].append(module)

    moves: dict[str, str] = {}
    for module in sorted(vanished, reverse=True):  # children before their package
        own = [place for place in evidence.old_by_module[module] if not evidence.old.definitions[place].per_file]
        former = [place for place in imports[module] if place in once_defined]
        if module in decided:
            target = decided[module]
        else:
            target = _home_of_children(evidence, children[module], moves) or (
                None if children[module] else _home_of_names(evidence, module, own or former)
            )
            reexports = imports[module] if evidence.old.modules[module] == "package" else []
            if target and any(_clashes(evidence, place, target) for place in [*own, *former, *reexports]):
                target = None
        if target:
            moves[module] = target
    return moves


def _destination(evidence: Evidence, place: Place) -> Place | None:
    definition = evidence.old.denoted(place) or place
    return definition if definition in evidence.new.definitions else evidence.moves.get(definition)


def _home_of_names(evidence: Evidence, module: str, own: list[Place]) -> str | None:
    homes = Counter(destination.module for place in own if (destination := _destination(evidence, place)))
    if not homes:
        return None
    ((target, count),) = homes.most_common(1)
    if count < 0.8 * homes.total() or 2 * count <= len(own):
        return None
    # By count, the helpers would outvote the class that the file was for.
    sizes = {
        place: evidence.old.definitions[place].fingerprint.size for place in own if place in evidence.old.definitions
    }
    went = (size for place, size in sizes.items() if (to := _destination(evidence, place)) and to.module == target)
    if 2 * sum(went) < sum(sizes.values()):
        return None
    size = sum(not evidence.new.definitions[place].per_file for place in evidence.new_by_module[target])
    same_name = target.rpartition(".")[2] == module.rpartition(".")[2]
    return target if same_name or 2 * count >= size else None


def _home_of_children(evidence: Evidence, children: list[str], moves: Mapping[str, str]) -> str | None:
    moved = [child for child in children if child in moves]
    targets = {moves[child].rpartition(".")[0] for child in moved}
    if len(targets) != 1 or 2 * len(moved) <= len(children):
        return None
    (target,) = targets
    # A package that was there before has children of its own, which may be namesakes of ones removed earlier.
    if target in evidence.old.modules:
        return None
    for child in children:
        counterpart = f"{target}.{child.rpartition('.')[2]}"
        if moves.get(child) != (counterpart if counterpart in evidence.new.modules else None):
            return None
    return target


def _clashes(evidence: Evidence, place: Place, target: str) -> bool:
    """Whether the new module has this name for something else."""
    there = evidence.new.denoted(Place(target, place.name))
    if there not in evidence.new.definitions or there is None or evidence.new.definitions[there].per_file:
        return False
    return there != _destination(evidence, place)
