"""The API history: what each function and class took and offered, in each release.

A definition is a set of facts, each a short text:

    (a b=1 * c)                  its parameters; for a class, those of its constructor, or its fields
    <vllm.a:Base torch.nn:Module   its bases
    run(a b=1)                   a method
    size                         any other member

A definition's facts lie under its last home, and cover all of its lineage. Each row has a first release, a last
release, and the facts that held for just that span.

vllm.lora.request:
    LoRARequest    0.6.3
        0.6.3    -    <msgspec:Struct    __hash__()    lora_name    lora_path
        0.6.3    0.13.0    local_path    long_lora_max_len    lora_local_path
        0.32.0    -    (lora_name lora_int_id lora_path='')

``async`` may follow a signature, then ``?`` if a decorator or a foreign base may change it, ``!`` if it ignores its
``**kwargs``, and the length of the tuple that it returns, or 1 for no tuple. An inherited member is recorded only with
the class that defines it.
"""

import os
from collections.abc import Iterator
from typing import NamedTuple

from aliasing.catalog.periods import INSTALLED, Place
from aliasing.catalog.resolver import Resolver
from aliasing.catalog.store import Catalog
from aliasing.catalog.table import Table
from aliasing.plan.signatures import Signature

BASES = "<"


class Fact(NamedTuple):
    """``first`` and ``last`` are ranks of releases."""

    member: str  # empty for the definition's own parameters, and BASES for its bases
    text: str
    first: float
    last: float


class History:
    """Up to the resolver's vLLM. A definition is asked for by any path that it has had."""

    def __init__(self, resolver: Resolver) -> None:
        self.resolver = resolver
        catalog = resolver.catalog
        self.shipped = Catalog(catalog.directory) if catalog.learned else catalog
        self._table = Table(os.path.join(catalog.directory, "api.tsv"), catalog.root)
        # A catalog that was learned in format 1 has no facts, and so those of its nearest release stand.
        self._learned = catalog.learned if catalog.has_learned_facts else None
        self._base = int(catalog.rank(resolver.position.release))
        self.now = catalog.rank(INSTALLED) if self._learned else self._base
        self._facts: dict[Place, list[Fact]] = {}

    def signature(self, place: Place, method: str = "", release: str | None = None) -> Signature | None:
        """Of a function, a constructor or a method: now, or in an earlier release."""
        text = self._texts(place, method).get(self.now if release is None else self.shipped.rank(release))
        return Signature.decode(text) if text else None

    def signatures(self, place: Place, method: str = "") -> list[tuple[str, Signature]]:
        """Each that it has had, with the last release that had it, newest first."""
        lasts = {text: rank for rank, text in sorted(self._texts(place, method).items()) if text}
        return [(self.release(lasts[text]), Signature.decode(text)) for text in sorted(lasts, key=lambda t: -lasts[t])]

    def arrivals(self, place: Place, method: str, after: str) -> list[tuple[str, Signature]]:
        """Each signature that it has had since that release, with the first release that had it, oldest first."""
        texts = sorted(self._texts(place, method).items(), reverse=True)
        firsts = {text: rank for rank, text in texts if text and rank > self.shipped.rank(after)}
        return [(self.release(firsts[text]), Signature.decode(text)) for text in sorted(firsts, key=firsts.__getitem__)]

    def _texts(self, place: Place, method: str) -> dict[float, str]:
        """By rank. A class's own method hides its base's."""
        facts = [
            fact for fact in (self.facts(place) if method else self._own(place, self._base)) if fact.member == method
        ]
        return {
            rank: fact.text
            for fact in reversed(facts)
            for rank in (*range(int(fact.first + 0.5), int(fact.last) + 1), fact.last)
        }

    def members(self, place: Place) -> set[str]:
        """What a class has now, also by inheritance from vLLM's other classes."""
        return {fact.member for fact in self.facts(place) if fact.last >= self.now} - {"", BASES}

    def bases(self, place: Place) -> list[Place]:
        """Those that it has now, and theirs."""
        facts = (fact for fact in self.facts(place) if fact.member == BASES and fact.last >= self.now)
        return [Place.parse(base) for fact in facts for base in fact.text.split()]

    def lost_members(self, place: Place) -> dict[str, str]:
        """Each with the last release that had it."""
        last = {fact.member: fact.last for fact in sorted(self.facts(place), key=lambda fact: fact.last)}
        return {name: self.release(rank) for name, rank in last.items() if rank < self.now and name not in BASES}

    def has_moved(self, place: Place, member: str) -> bool:
        """Whether the class once defined the member itself, and no longer does."""
        lasts = [fact.last for fact in self._own(place, self._base) if fact.member == member]
        return bool(lasts) and max(lasts) < self.now

    def defines(self, place: Place, member: str, rank: float) -> bool:
        """Whether the class had the member itself in that release, as opposed to inheriting it."""
        return any(fact.member == member and fact.first <= rank <= fact.last for fact in self._own(place, self._base))

    def changed_parameters(self, place: Place, method: str = "") -> dict[str, str]:
        """Each parameter that has come or gone, with the last release that differed from this one in that."""
        signatures = self.signatures(place, method)
        now = set(signatures[0][1].names) if signatures else set()
        return {name: release for release, old in reversed(signatures) for name in now.symmetric_difference(old.names)}

    def release(self, rank: float) -> str:
        return self.shipped.releases[int(rank)].version if rank <= self._base else INSTALLED

    def facts(self, place: Place) -> list[Fact]:
        """Its own first, and then those of its bases, each for as long as it was one."""
        if place not in self._facts:
            self._facts[place] = list(self._inherited(place, self._base, ()))
        return self._facts[place]

    def search(self, word: str) -> list[Place]:
        """The definitions that have the word in their facts. This reads the whole history."""
        found: dict[Place, None] = {}
        module, place = "", Place("")
        for line in [*self._table.lines(), *(self._learned.lines() if self._learned else ())]:
            if not line.startswith("\t"):
                module = line.removesuffix(":")
            elif not line.startswith("\t\t"):
                place = Place(module, line.split("\t")[1])
            elif word in line:
                found[place] = None
        return list(found)

    def _inherited(self, place: Place, rank: float, seen: tuple[Place, ...]) -> Iterator[Fact]:
        own = self._own(place, rank)
        yield from own
        for bases in (fact for fact in own if fact.member == BASES):
            for base in map(Place.parse, bases.text.split()):
                for fact in self._inherited(base, bases.first, (*seen, place)) if base not in seen else ():
                    first, last = max(fact.first, bases.first), min(fact.last, bases.last)
                    if fact.member and first <= last:
                        yield fact._replace(first=first, last=last)

    def _own(self, place: Place, rank: float) -> list[Fact]:
        """Of what the place last held, up to that release. A block lies with the last home of an unbroken lineage."""
        catalog, facts, start = self.shipped, [], 0.0
        place = self.resolver.origins.get(place, place)
        begun = [period for period in catalog.periods(place) if catalog.rank(period.first) <= rank]
        for period in catalog.lineage(begun[-1]) if begun else ():
            block = list(self._block(self._table, period.place, period.first))
            facts += [fact._replace(first=max(fact.first, start), last=min(fact.last, self._base)) for fact in block]
            start = max([start, *(fact.last + 1 for fact in block)])
        if self._learned and (home := self.resolver.definition(place)):
            facts += self._block(self._learned, home.place, INSTALLED)
        return [fact for fact in facts if fact.first <= fact.last]

    def _block(self, table: Table, place: Place, first: str) -> Iterator[Fact]:
        rank = self.resolver.catalog.rank
        for line in table.nested(f"{place.module}:", f"{place.name}\t{first}"):
            since, until, *texts = line.split("\t")
            span = rank(since), rank(None if until == "-" else until)
            for text in texts:
                member, bracket, rest = text.partition("(")
                yield Fact(BASES, text[1:], *span) if text[0] == BASES else Fact(member, bracket + rest, *span)
