"""``aliasing explain``, for what is no module or top-level name: a keyword, a member, a flag or a variable."""

from __future__ import annotations

from collections.abc import Iterator

from aliasing import libraries
from aliasing.catalog.history import Fact, History
from aliasing.catalog.periods import Place
from aliasing.catalog.resolver import Resolver
from aliasing.plan.change import Change
from aliasing.plan.signatures import Signature

#: What to print, and whether code that uses the thing works here.
Story = tuple[str, bool]


def declared(owners: list[str], name: str) -> Iterator[Change]:
    """``owners`` are the words that stood before the name."""
    for change in (each for each in libraries.all_changes() if each.name == name and each.form != "name"):
        heirs = [each.name for each in libraries.targets() if each.passes_to == change.target.path]
        words = {*change.target.path.replace(":", ".").split("."), change.method, f"Async{change.target.name}", *heirs}
        if words.issuperset(owners[-2:]):
            yield change


def story_of(change: Change, resolver: Resolver) -> Story:
    is_made = resolver.is_after(change.last)
    harmless = f", and accepts {' or '.join(map(repr, change.harmless))} with no warning" if change.harmless else ""
    here = "nothing is altered" if change.action == "note" else f"aliasing {change.action}s it{harmless}"
    if change.is_for_known_callers:
        here = "aliasing restores it for code whose release is known"
    text = f"{change.message}\n  vLLM {resolver.tree.version}: {here if is_made else 'the old form is still there'}."
    return text, change.action != "refuse" or not is_made


def from_history(owners: list[str], name: str, history: History) -> list[Story]:
    """What is lost comes first, and among that a base class before its subclasses."""
    rows = (
        row for row in history.resolver.catalog if row.place.name in owners[-2:] and row.kind in ("class", "function")
    )
    # Once for each definition, however often it has moved. An owner may only inherit the member.
    found = {history.resolver.lineage(row)[-1]: row.place for row in rows}.values() if owners else history.search(name)
    stories = {}
    for place in sorted(found, key=lambda place: any(fact.text.startswith("vllm") for fact in history.facts(place))):
        facts = history.facts(place)
        own = [fact for fact in facts if fact.member == name]
        calls = {"": own} if own else {}
        for fact in () if own else facts:
            if fact.text.startswith("(") and name in Signature.decode(fact.text).names:
                calls.setdefault(fact.member, []).append(fact)
        for method, held in calls.items():
            label = f"{place}.{name}" if own else f"{'.'.join(filter(None, [str(place), method]))}({name}=)"
            if not owners or owners[-1] in (place.name, method):
                stories[label] = _story(label, place, held, bool(own), history)
    return sorted(stories.values(), key=lambda story: story[1])


def _story(label: str, place: Place, held: list[Fact], is_member: bool, history: History) -> Story:
    end = max(held, key=lambda fact: fact.last)
    first, last = history.release(min(fact.first for fact in held)), history.release(end.last)
    here = f"vLLM {history.resolver.tree.version}:"
    if end.last >= history.now:
        return f"{label}\n  since {first}\n  {here} it is there.", True
    text = f"{label}\n  {first} to {last}\n  {here} it is gone, and only the general rules apply."
    before = {fact.member for fact in history.facts(place) if fact.first < end.last} | {end.member}
    came = (fact for fact in history.facts(place) if fact.member not in before and fact.first <= end.last + 1)
    if is_member and end.text and (heirs := [fact.member for fact in came if fact.text == end.text]):
        text += f" As it went, {' and '.join(dict.fromkeys(heirs))} came, with the same parameters."
    return text, False
