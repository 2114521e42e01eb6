"""What holds for one callable: its declarations, and what the general rules make of its history.

The run time and ``check`` both ask here.
"""

import functools
import math
from collections.abc import Collection, Iterator
from typing import Any

from aliasing.catalog.history import History
from aliasing.catalog.periods import Place
from aliasing.catalog.resolver import Resolver
from aliasing.libraries import resolvers
from aliasing.libraries.vllm.defaults import LEFT_TO_THE_ENGINE, is_configuration
from aliasing.libraries.vllm.parts import layers
from aliasing.plan.change import Change, Target
from aliasing.plan.derived import OldCalls, literal, lost_keywords
from aliasing.plan.signatures import Signature


class Deriver:
    """``declared`` is all the declarations on the callable, also those that this vLLM has yet to make."""

    def __init__(self, history: History) -> None:
        self.history = history
        self._resolver = resolver = history.resolver
        self._history_of = functools.cache(lambda release: History(resolvers.for_release(release, history.shipped)))
        self._rank = resolver.catalog.rank

    def signature_in(self, release: str, place: Place, method: str = "") -> Signature | None:
        history = self._history_of(release) if self._resolver.is_before(release) else self.history
        return history.signature(place, method, release)

    def added_members(self, place: Place) -> dict[str, str]:
        """Those that came after the class's first release, each with the last release that lacked it."""
        facts = self.history.facts(place)
        start, firsts = min((fact.first for fact in facts), default=0), dict[str, float]()
        for fact in facts:
            firsts[fact.member] = min(fact.first, firsts.get(fact.member, fact.first))
        later = (name for name in self.history.members(place) if firsts[name] > start and not name.startswith("__"))
        return {name: self.history.release(math.ceil(firsts[name]) - 1) for name in later}

    def keywords(self, place: Place, method: str, declared: Collection[Change], release: str = "") -> list[Change]:
        """Those that it lacks, with no declaration: of earlier releases, and of ``release`` if that is later."""
        now, target = self.history.signature(place, method), Target(str(place), "")
        if now is None:
            return []
        lost = lost_keywords(target, method, self.history.signatures(place, method), now)
        found = [layers.settled(each, now.names) for each in lost]
        if self._resolver.is_before(release):
            later = self._history_of(release).arrivals(place, method, self._resolver.position.release)
            found = [
                *turned_round(declared, release, self._resolver),
                *lost_keywords(target, method, later, now, "later"),
                *found,
            ]
        taken = {each.name for each in declared if each.form == "keyword" and self._resolver.is_after(each.last)}
        return list({each.name: each for each in reversed(found) if each.name not in taken}.values())

    def became_required(self, place: Place, method: str) -> dict[str, str]:
        """The parameters that a call must give, each with the last release in which it did not have to."""
        now, earlier = self.history.signature(place, method), self.history.signatures(place, method)
        required = now.required if now else []
        return {name: last for last, then in reversed(earlier) for name in required if name not in then.required}

    def old_calls(self, place: Place, method: str, declared: Collection[Change], release: str) -> OldCalls | None:
        """None if the callable came after that release."""
        then, now = self.signature_in(release, place, method), self.history.signature(place, method)
        if then is None or now is None:
            return None
        made = [each for each in declared if self._rank(release) <= self._rank(each.last) < self.history.now]
        defaults = dict(_defaults(place, then, now, made))
        for other in {Place.parse(each.target.passes_to) for each in declared if each.target.passes_to and not method}:
            theirs, ours = self.signature_in(release, other), self.history.signature(other)
            passed_on = _defaults(other, theirs, ours, made) if theirs and ours else ()
            defaults |= {name: value for name, value in passed_on if name not in (*then.names, *now.names)}
        return OldCalls(Target(str(place), ""), method, release, (then, now), defaults, made)


def turned_round(declared: Collection[Change], release: str, resolver: Resolver) -> list[Change]:
    """The plain renames, for a caller of a later release and an engine that has yet to make them."""
    renames = (
        each for each in declared if each.form == "keyword" and each.is_rename and not resolver.is_after(each.last)
    )
    return [each._replace(form="later", name=each.new, new=each.name, last=release) for each in renames]


def _defaults(place: Place, then: Signature, now: Signature, declared: list[Change]) -> Iterator[tuple[str, Any]]:
    """To restore. None mostly asked vLLM to choose, and a default that is a name may be of a new type."""
    judged = {each.name: each.harmless for each in declared if each.form == "default"}
    for name in (name for name in now.names if name in then.defaults and then.defaults[name] != now.defaults.get(name)):
        old, new = literal(then.defaults[name]), literal(now.defaults.get(name))
        if name in judged:
            yield from ((name, value) for value in judged[name])
        elif name in now.required:
            yield from ((name, value) for value in old)
        elif old and new and old != new and isinstance(old[0], int | float | str):
            is_chosen = new[0] is None and is_configuration(place)
            if not is_chosen and name not in LEFT_TO_THE_ENGINE:
                yield name, old[0]
