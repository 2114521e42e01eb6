"""``aliasing explain``."""

from __future__ import annotations

import re
from difflib import get_close_matches

from aliasing import libraries
from aliasing.catalog.history import History
from aliasing.catalog.messages import why_missing
from aliasing.catalog.periods import IMPORTED, SUBMODULE, Period, Place
from aliasing.catalog.resolver import Resolution, Resolver
from aliasing.catalog.store import Catalog
from aliasing.catalog.trees import InstalledTree
from aliasing.libraries import resolvers
from aliasing.tools.analysis.findings import RULES
from aliasing.tools.commands import explain_members
from aliasing.tools.commands.target import resolver_for
from aliasing.tools.errors import CommandError

_MOST = 10
_LONGEST = 300


def _of_transformers(name: str) -> str:
    for change in (each for each in libraries.all_changes("transformers") if each.label == name):
        return f"In transformers: {change.message}"
    resolver = resolvers.for_latest("transformers") if name.startswith("transformers") else None
    answer = resolver and resolver.resolve(Place.parse(name))
    if not (resolver and answer and answer.lineage):
        return ""
    return f"{name} is served by {answer.home or 'its heirs'}." if answer.is_served else why_missing(answer, resolver)


def explain(name: str, vllm: str | None) -> int:
    if story := RULES.get(name.strip()) or _of_transformers(name.strip()):
        print(story)
        return 0
    # Also as a flag, or as it is written in a call.
    text = re.sub(r"=?\)$|=.*", "", name.strip()[:_LONGEST]).rstrip("(")
    labelled = [change for change in libraries.all_changes() if change.label == name.strip() and change.form != "name"]
    name = text.removeprefix("--").replace("-", "_") if text.startswith("--") else text.replace("(", ".")
    *owners, word = words = name.replace(":", ".", 1).split(".")
    if not labelled and (len(name) >= _LONGEST or not all(part.isidentifier() for part in words)):
        raise CommandError(f"{text!r} is not a name like vllm.lora.models:LoRAModel, LLM.set_tokenizer or swap_space")
    if vllm is None and InstalledTree.find() is None:
        vllm = Catalog().releases[-1].version
        print(f"vLLM is not installed, so this is for {vllm}.\n")
    resolver = resolver_for(vllm)
    history = History(resolver)
    stories = (
        [explain_members.story_of(change, resolver) for change in labelled or explain_members.declared(owners, word)]
        or [_story(resolver.resolve(place), resolver) for place in _places(name, resolver)]
        or explain_members.from_history(owners, word, history)
    )
    if not stories:
        print(f"No vLLM release in the catalog has {text}.")
        if near := _near(name, resolver.catalog):
            print("Did you mean:", *near, sep="\n  ")
        return 1
    print("\n\n".join(story for story, _ in stories[:_MOST]))
    if len(stories) > _MOST:
        print(f"\n…and {len(stories) - _MOST} more. Give the module or the class too.")
    return 0 if any(works for _, works in stories) else 1


def _places(name: str, resolver: Resolver) -> list[Place]:
    """What the text can mean: its last part may be a module or a name in one."""
    if name.isidentifier() and name != "vllm":
        rows = (row for row in resolver.catalog if row.place.name == name and row.kind not in (IMPORTED, SUBMODULE))
        return list(dict.fromkeys(row.place for row in rows))
    dotted = name.replace(":", ".")
    readings = [Place(dotted), Place(*dotted.rsplit(".", 1))] if dotted.partition(".")[0] == "vllm" else []
    return [place for place in dict.fromkeys(readings) if resolver.catalog.periods(place) or resolver.tree.has(place)]


def _story(answer: Resolution, resolver: Resolver) -> explain_members.Story:
    own = resolver.catalog.periods(answer.place)
    history = dict.fromkeys(
        [*own, *(resolver.lineage(answer.lineage[0] if answer.lineage else own[-1]) if own else ())]
    )
    summary = f"vLLM {resolver.tree.version}: {_summary(answer, resolver)}"
    return "\n  ".join(
        [str(answer.place), *map(_row, history), summary]
    ), answer.is_served or answer.status == "present"


def _row(period: Period) -> str:
    when = f"{period.first} to {period.last}" if period.last else f"since {period.first}"
    return f"{when:<24}{period.kind:<10}{period.place}"


def _summary(answer: Resolution, resolver: Resolver) -> str:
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


def _change_of_kind(answer: Resolution, resolver: Resolver) -> str:
    earlier = [
        period for period in resolver.catalog.periods(answer.place) if answer.lineage[-1] in resolver.lineage(period)
    ]
    kinds = [period.kind for period in resolver.lineage(earlier[0]) if resolver.has_begun(period)]
    was_class = "class" in kinds and kinds[-1] == "function"
    return " It was a class and is now a function: it can be called, but not subclassed." if was_class else ""


def _near(name: str, catalog: Catalog) -> list[str]:
    """Names whose last part is alike, those with the likest whole first."""
    by_last: dict[str, set[str]] = {}
    for period in catalog:
        if period.kind != SUBMODULE:
            by_last.setdefault(period.place.name or period.place.module.rpartition(".")[2], set()).add(
                str(period.place)
            )
    last = name.replace(":", ".").rpartition(".")[2]
    candidates = [place for match in get_close_matches(last, by_last, cutoff=0.75) for place in sorted(by_last[match])]
    return get_close_matches(name, candidates, n=5, cutoff=0)
