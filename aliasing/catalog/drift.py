"""How the parameters of a served name have drifted in ways that raise nothing: in their order, or in a default."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from aliasing.catalog.history import History
from aliasing.catalog.periods import Place
from aliasing.plan.signatures import Signature

#: None is left out: it mostly asks for a choice, or spells the old value another way.
_CONSTANT = r"True|False|-?\d+(\.\d+)?(e[-+]\d+)?|'.*'"


class Given(NamedTuple):
    """What a call is seen to pass."""

    positional: int
    keywords: Collection[str | None]
    is_complete: bool  # False if ``*`` or ``**`` may bring more


class Drift(NamedTuple):
    place: Place
    release: str  # the last that had the name at that place, with the old order or default
    position: int  # from 0: the first that means something else, or the parameter's then; -1 if it was keyword-only
    was: str  # the parameter there, or the default as source code
    now: str
    parameter: str = ""  # whose default has changed; empty for the order

    def affects(self, given: Given) -> bool:
        if not self.parameter:
            return given.positional > self.position
        return given.is_complete and self.parameter not in given.keywords and not 0 <= self.position < given.positional

    @property
    def label(self) -> str:
        return f"{self.place}({f'default of {self.parameter}' if self.parameter else 'positional arguments'})"

    @property
    def message(self) -> str:
        change = f"was {self.was} in vLLM {self.release}, and is now {self.now}. This call"
        if self.parameter:
            advice = "leaves it out, so it may compute something else: pass the value that it needs"
            return f"The default of {self.parameter} in {self.place} {change} {advice}."
        advice = "passes it by position, so it may compute something else: pass it and the rest by keyword"
        return f"Argument {self.position + 1} of {self.place} {change} {advice}."


def drift_of(place: Place, history: History) -> list[Drift]:
    """Empty unless the history's vLLM serves the name from elsewhere."""
    resolver, rank = history.resolver, history.resolver.catalog.rank
    periods = list(filter(resolver.has_begun, resolver.catalog.periods(place)))
    if not periods or not resolver.has_ended(periods[-1]) or not (now := history.signature(place)):
        return []
    first = next(period.first for period in periods if resolver.is_one(period, periods[-1]))
    last = periods[-1].last or first
    old = history.signature(place, release=last)
    earlier = {
        release: each for release, each in history.signatures(place) if rank(first) <= rank(release) < rank(last)
    }
    found = list(between(place, {last: old, **earlier}, now)) if old else []
    return found if found and resolver.resolve(place).status == "served" else []


def between(place: Place, past: Mapping[str, Signature], new: Signature) -> Iterator[Drift]:
    """``past`` has the releases that had the name at ``place``, newest first.

    A default counts from any of them. An order counts only from the newest: orders change so often that going further
    back would question most positional calls.
    """
    last, old = next(iter(past.items()))
    if (index := first_misplaced(old, new)) is not None:
        yield Drift(place, last, index, old.positional[index], new.positional[index])
    for name, now in new.defaults.items():
        for release, old in past.items():
            if _differ(was := old.defaults.get(name, now), now):
                yield Drift(
                    place, release, old.positional.index(name) if name in old.positional else -1, was, now, name
                )
                break


def first_misplaced(old: Signature, new: Signature) -> int | None:
    """The first position that has come to mean something else. A parameter that was only renamed has not."""
    before, after = ([name.strip("_") for name in each.names] for each in (old, new))
    for index in range(min(len(old.positional), len(new.positional))):
        if before[index] != after[index] and (before[index] in after or after[index] in before):
            return index
    return None


def _differ(was: str, now: str) -> bool:
    if was == now or not (re.fullmatch(_CONSTANT, was) and re.fullmatch(_CONSTANT, now)):
        return False
    numbers = [{"True": "1", "False": "0"}.get(text, text) for text in (was, now) if text[0] != "'"]
    return len(numbers) < 2 or float(numbers[0]) != float(numbers[1])
