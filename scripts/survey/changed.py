"""Makes the index of what has changed, from the API history."""

from __future__ import annotations

import builtins
import functools
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path

from aliasing.catalog.changed import ALIASED, BASE, CALL, FIELD, IDLE, MEMBER, METHOD, PROBED, RENAMED, Changed
from aliasing.catalog.history import BASES, History
from aliasing.catalog.periods import Period, Place
from aliasing.catalog.store import Catalog
from aliasing.libraries import resolvers
from aliasing.plan.signatures import Signature
from aliasing.source.shapes import PLAIN_BASES
from scripts.survey.callers import Callers
from scripts.survey.successors import NOT_RENAMED, Sources, on_the_same_subject, similar

#: For each member, and under "" for the definition itself, its parameters or "" in each release that had it.
Timeline = dict[str, dict[int, str]]

_CALLED_BY_TORCH = ("extra_repr", "forward", "train")


def format_changed(catalog: Catalog, tree_of: Callable[[str], Path]) -> Iterator[str]:
    index = _Index(catalog, Sources(tree_of), Callers(tree_of))
    for period in (period for period in index.periods if period.kind == "class"):
        list(index.members(period))  # What one class shows to be a rename counts for the others, so go over them twice.
    modules: dict[str, set[str]] = {}
    for period in index.periods:
        of_class = (
            (*index.members(period), *index.bases(period), *index.uncalled(period)) if period.kind == "class" else ()
        )
        for each in (*index.calls(period), *of_class):
            modules.setdefault(period.place.module, set()).add(each.encode())
    return (f"{module}\t{' '.join(sorted(modules[module]))}\n" for module in sorted(modules))


class _Index:
    def __init__(self, catalog: Catalog, sources: Sources, callers: Callers) -> None:
        self._catalog, self._sources, self._callers = catalog, sources, callers
        self._versions = [release.version for release in catalog.releases]
        self._history = functools.cache(lambda rank: History(resolvers.for_release(self._versions[rank], catalog)))
        self._timeline = functools.cache(self._read)
        self._losses = functools.cache(self._lost)
        self._is_layer = functools.cache(self._extends_module)
        self.periods = [each for each in catalog if each.kind in ("class", "function")]
        self._before: dict[Period, list[Period]] = {}
        for period in self.periods:
            for heir in catalog.lineage(period)[1:]:
                self._before.setdefault(heir, []).append(period)

    def _span(self, period: Period) -> range:
        return range(int(self._catalog.rank(period.first)), self._versions.index(period.last or self._versions[-1]) + 1)

    def _read(self, period: Period) -> Timeline:
        """Up to the period's end, with what it inherits."""
        timeline: Timeline = {}
        for fact in reversed(self._history(self._span(period)[-1]).facts(period.place)):
            timeline.setdefault(fact.member, {}).update(
                dict.fromkeys(range(int(fact.first), int(fact.last) + 1), fact.text)
            )
        return timeline

    def _base_text(self, period: Period, rank: int) -> str:
        facts = self._history(self._span(period)[-1]).facts(period.place)
        return next((fact.text for fact in facts if fact.member == BASES and fact.first <= rank <= fact.last), "")

    def _bases(self, period: Period, rank: int) -> Iterator[Period]:
        for base in map(Place.parse, self._base_text(period, rank).split()):
            yield from (
                each for each in self._catalog.periods(base) if each.kind == "class" and rank in self._span(each)
            )

    def calls(self, period: Period) -> Iterator[Changed]:
        """A method is listed with the class that has a history of its own for it. Later changes count too."""
        span, own = self._span(period), self._timeline(period)
        later = [self._timeline(each) for each in self._catalog.lineage(period)[1:] if each.kind != "value"]
        for name, texts in own.items():
            if name == BASES or name.startswith("__") or texts.keys().isdisjoint(span):
                continue
            every = {rank: text for each in (*later, own) for rank, text in each.get(name, {}).items() if text}
            if len(set(every.values())) < 2:
                continue
            ranks = [rank for rank in span if rank in texts]
            if name and all(self._inherits(period, rank, name) for rank in (ranks[0], ranks[-1])):
                continue
            lost, turns = set[str](), list[str]()
            seen: list[Signature] = []  # since the last turn: a parameter may go, and another take its place later
            for (rank, text), (_, following) in pairwise(sorted(every.items())):
                if text != following:
                    seen.append(before := Signature.decode(text))
                    after = Signature.decode(following)
                    lost |= set(before.names) - set(after.names) if rank < span[-1] else set()
                    if not all(each.means_the_same(after) for each in seen):
                        turns.append(self._versions[rank])
                        seen = []
            owner = period.place.name * bool(name)
            yield Changed(name or period.place.name, owner, CALL, "/".join(turns), names=tuple(sorted(lost)))

    def bases(self, period: Period) -> Iterator[Changed]:
        """The built-in exceptions that it has ceased to be."""
        history, end = self._history(self._span(period)[-1]), self._span(period)[-1]
        facts = sorted((fact for fact in history.facts(period.place) if fact.member == BASES), key=lambda f: f.last)
        for name, last in {
            Place.parse(base).name: int(fact.last) for fact in facts for base in fact.text.split()
        }.items():
            kind = getattr(builtins, name, None)
            if last < end and isinstance(kind, type) and issubclass(kind, Exception) and kind is not Exception:
                yield Changed(name, period.place.name, BASE, self._versions[last])

    def _inherits(self, period: Period, rank: int, name: str) -> bool:
        history, own = self._history(self._span(period)[-1]), self._timeline(period)[name]
        if history.defines(period.place, name, rank):
            return False
        theirs = (self._timeline(base).get(name, {}) for base in self._bases(period, rank))
        return any(all(texts.get(at) == text for at, text in own.items() if at <= rank) for texts in theirs)

    def _lost(self, period: Period) -> dict[tuple[str, int], tuple[int, Period]]:
        """For each member and release without it, the last that had it, and where. Also of classes that it replaced."""
        own, found = self._timeline(period), dict[tuple[str, int], tuple[int, Period]]()
        for source in (*self._before.get(period, ()), period):
            since = 0 if source is period else self._span(source)[-1] + 1
            for name, texts in self._timeline(source).items() if source.kind == "class" else ():
                for rank in self._span(period) if name not in BASES and not name.startswith("__") else ():
                    last = max((at for at in texts if at < rank), default=-1) if rank not in own.get(name, ()) else -1
                    if rank >= since and last > found.get((name, rank), (-1, source))[0]:
                        found[name, rank] = last, source
        return found

    def members(self, period: Period) -> Iterator[Changed]:
        absences: dict[tuple[str, int, Period], list[int]] = {}
        for (name, rank), (last, source) in self._losses(period).items():
            absences.setdefault((name, last, source), []).append(rank)
        for (name, last, source), ranks in absences.items():
            if all(self._is_lost_above(period, name, rank) for rank in ranks):
                continue
            kind, heirs = self._successors(source, period, name, last, max(ranks))
            if kind == MEMBER and self._timeline(source)[name][last]:
                kind = PROBED if not heirs and self._sources.probes(self._versions[max(ranks)], name) else METHOD
            elif kind == MEMBER and not name.startswith("_"):
                kind = FIELD if self._is_record(source, last) or self._is_record(period, max(ranks)) else MEMBER
            is_back = max(ranks) < self._span(period)[-1]
            back = self._versions[max(ranks) + 1] if is_back else ""
            yield Changed(name, period.place.name, kind, self._versions[last], back, heirs)

    def uncalled(self, period: Period) -> Iterator[Changed]:
        """The methods that the class has defined and still has, perhaps from a base, and that vLLM no longer calls."""
        homes = {rank: each.place for each in (*self._before.get(period, ()), period) for rank in self._span(each)}
        span, callers, runs = self._span(period), self._callers, dict[tuple[str, int, str], list[int]]()
        ranks = sorted(rank for rank in homes if rank <= span[-1])
        lines = {rank: [homes[rank], *self._history(rank).bases(homes[rank])] for rank in ranks}
        for name in {name for rank in ranks for name in callers.methods(self._versions[rank], homes[rank])}:
            last, heir, was_within = -1, "", False
            for rank in ranks if not name.startswith("__") else ():
                release, method = self._versions[rank], (self._versions[rank], lines[rank], name)
                if not any(name in callers.methods(release, each) for each in lines[rank]):
                    last, heir, was_within = -1, "", False
                    continue
                is_within = callers.is_called_within(release, lines[rank], name)
                is_called = is_within or callers.is_called_elsewhere(release, name)
                if heir:
                    heir = heir if self._sources.passes_on_to(method) == heir else ""
                elif last == rank - 1 >= 0 and not is_within and (was_within or not is_called):
                    heir = self._sources.handed_over((self._versions[last], lines[last], name), method)
                was_within = is_within
                if is_called and not heir:
                    last = rank
                elif last >= 0 and rank in span:
                    runs.setdefault((name, last, heir), []).append(rank)
        foreign = {base.name for base in self._history(span[-1]).bases(period.place) if base.module[:4] != "vllm"}
        for (name, last, heir), ranks in runs.items():
            is_registered = self._sources.is_registered((self._versions[ranks[0]], lines[ranks[0]], name))
            if is_registered or name in _CALLED_BY_TORCH or not foreign <= {*PLAIN_BASES, "Module"}:
                continue  # Another library may call it.
            back = self._versions[ranks[-1] + 1] if ranks[-1] < span[-1] else ""
            yield Changed(name, period.place.name, ALIASED if heir else IDLE, self._versions[last], back, (heir,))

    def _is_lost_above(self, period: Period, name: str, rank: int) -> bool:
        """Whether a base can say so. A protocol cannot be given a member, and a layer's ``__getattr__`` comes first."""
        return any(
            (name, rank) in self._losses(base)
            and ":Protocol" not in self._base_text(base, rank)
            and self._is_layer(base) == self._is_layer(period)
            for base in self._bases(period, rank)
        )

    def _extends_module(self, period: Period) -> bool:
        return any(base.name == "Module" for base in self._history(self._span(period)[-1]).bases(period.place))

    def _is_record(self, period: Period, rank: int) -> bool:
        """Whether each parameter of its constructor is a member too."""
        timeline = self._timeline(period)
        names = Signature.decode(timeline.get("", {}).get(rank) or "()").names
        return bool(names) and all(rank in timeline.get(name, ()) for name in names) and not self._is_layer(period)

    def _successors(self, old: Period, new: Period, name: str, last: int, until: int) -> tuple[str, tuple[str, ...]]:
        """The member that took over, and each that took over from that. RENAMED if none of them changed anything."""
        before, after = self._timeline(old), self._timeline(new)
        kind, heirs = RENAMED, list[str]()
        while last < until and (step := self._successor(old, before, new, after, name, last)):
            name, is_same = step
            kind, last, before, old = kind if is_same else MEMBER, max(after[name]), after, new
            heirs.append(name)
        return kind if heirs else MEMBER, tuple(heirs)

    def _successor(
        self, old: Period, before: Timeline, new: Period, after: Timeline, name: str, last: int
    ) -> tuple[str, bool] | None:
        """It came while the old one was there, or as that went: vLLM often keeps both for a release or two."""
        start = max(min(before[name]) + 1, last - 5)
        came = {each: min(texts) for each, texts in after.items() if each not in BASES and last + 1 in texts}
        came = {
            each: rank
            for each, rank in came.items()
            if rank >= start and bool(after[each][rank]) == bool(before[name][last])
        }
        same = [
            each
            for each, rank in came.items()
            if after[each][rank]
            and after[each][rank].replace(")!", ")") == before[name].get(rank - 1, "").replace(")!", ")")
            and (name, each) not in NOT_RENAMED
            if self._sources.is_renamed(self._method(old, name, rank - 1), self._method(new, each, rank))
        ]
        if len(same) == 1:
            return same[0], True
        heir = similar(name, [each for each, rank in came.items() if rank >= last - 3])
        heir = heir or on_the_same_subject(name, [each for each, rank in came.items() if rank == last + 1])
        return (heir, False) if heir else None

    def _method(self, period: Period, name: str, rank: int) -> tuple[str, list[Place], str]:
        """Its release, the classes that it may be defined in, and its name."""
        homes = [each for each in (period, *self._before.get(period, ())) if rank in self._span(each)]
        places = [place for each in homes for place in (each.place, *self._history(rank).bases(each.place))]
        return self._versions[rank], places, name
