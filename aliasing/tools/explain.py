"""``aliasing explain``."""

from __future__ import annotations

from difflib import get_close_matches

from aliasing.catalog.messages import why_missing
from aliasing.catalog.resolver import Answer, Resolver
from aliasing.catalog.stints import IMPORTED, SUBMODULE, Place, Stint
from aliasing.catalog.store import Catalog
from aliasing.catalog.trees import InstalledTree
from aliasing.tools import CommandError
from aliasing.tools.target import resolver_for

_MOST = 10
_LONGEST = 300


def explain(name: str, vllm: str | None) -> int:
    name = name.strip()
    if len(name) > _LONGEST or not all(part.isidentifier() for part in name.replace(":", ".", 1).split(".")):
        raise CommandError(f"{name[:_LONGEST]!r} is not a name like vllm.lora.models or vllm.lora.models:LoRAModel")
    if vllm is None and InstalledTree.find() is None:
        vllm = Catalog().releases[-1].version
        print(f"vLLM is not installed, so this is for {vllm}.\n")
    resolver = resolver_for(vllm)
    places = [place for place in _readings(name) if resolver.catalog.stints(place) or resolver.tree.has(place)]
    if not places and name.isidentifier():
        places = list(dict.fromkeys(row.place for row in _definitions(resolver.catalog) if row.place.name == name))
    if not places:
        print(f"No vLLM release in the catalog has {name}.")
        if near := _near(name, resolver.catalog):
            print("Did you mean:", *near, sep="\n  ")
        return 1
    answers = [resolver.resolve(place) for place in places]
    print("\n\n".join(_story(answer, resolver) for answer in answers[:_MOST]))
    if len(answers) > _MOST:
        print(f"\n…and {len(answers) - _MOST} more. Give the module too.")
    return 0 if any(answer.is_served or answer.status == "present" for answer in answers) else 1


def _readings(name: str) -> list[Place]:
    """What the text can mean: its last part may be a module or a name in one."""
    module, _, last = name.replace(":", ".").rpartition(".")
    if name.partition(".")[0].partition(":")[0] != "vllm":
        return []
    return [Place(name.replace(":", ".")), Place(module, last)] if module else [Place(name)]


def _story(answer: Answer, resolver: Resolver) -> str:
    own = resolver.catalog.stints(answer.place)
    history = dict.fromkeys(
        [*own, *(resolver.lineage(answer.lineage[0] if answer.lineage else own[-1]) if own else ())]
    )
    verdict = f"vLLM {resolver.tree.version}: {_verdict(answer, resolver)}"
    return "\n".join([str(answer.place), *(f"  {_row(stint)}" for stint in history), f"  {verdict}"])


def _row(stint: Stint) -> str:
    return (
        f"{f'{stint.first} to {stint.last}' if stint.last else f'since {stint.first}':<24}{stint.kind:<10}{stint.place}"
    )


def _verdict(answer: Answer, resolver: Resolver) -> str:
    if answer.status == "present":
        return "it is there."
    if answer.status == "adapted":
        return f"served by a stand-in, {answer.home}."
    if answer.status == "served" and answer.home is None:
        heirs = resolver.successors(answer.place.module)
        return (
            f"served, with names from {', '.join(heirs)}."
            if heirs
            else "served, for the names and submodules that live on."
        )
    if answer.status == "served":
        return f"served from {answer.home}.{_change_of_kind(answer, resolver)}"
    return why_missing(answer, resolver) if answer.lineage else "it has not arrived yet."


def _change_of_kind(answer: Answer, resolver: Resolver) -> str:
    earlier = [
        stint for stint in resolver.catalog.stints(answer.place) if answer.lineage[-1] in resolver.lineage(stint)
    ]
    kinds = [stint.kind for stint in resolver.lineage(earlier[0]) if resolver.has_begun(stint)]
    was_class = "class" in kinds and kinds[-1] == "function"
    return " It was a class and is now a function: it can be called, but not subclassed." if was_class else ""


def _definitions(catalog: Catalog) -> list[Stint]:
    return [stint for stint in catalog if stint.kind not in (IMPORTED, SUBMODULE)]


def _near(name: str, catalog: Catalog) -> list[str]:
    """Names whose last part is alike, those with the likest whole first."""
    by_last: dict[str, set[str]] = {}
    for stint in catalog:
        if stint.kind != SUBMODULE:
            by_last.setdefault(stint.place.name or stint.place.module.rpartition(".")[2], set()).add(str(stint.place))
    last = name.replace(":", ".").rpartition(".")[2]
    candidates = [place for match in get_close_matches(last, by_last, cutoff=0.75) for place in sorted(by_last[match])]
    return get_close_matches(name, candidates, n=5, cutoff=0)
