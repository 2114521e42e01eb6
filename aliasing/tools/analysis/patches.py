"""Whether vLLM would still reach what code assigns to its modules and to stand-ins, or adds to its workers."""

from __future__ import annotations

import ast

from aliasing.catalog.periods import DEFINED_KINDS, IMPORTED, Place
from aliasing.catalog.predecessors import period_in
from aliasing.libraries.vllm.parts.extensions import is_used_by_engine
from aliasing.libraries.vllm.stand_ins import writes
from aliasing.plan.change import Change
from aliasing.tools.analysis.findings import Outcome
from aliasing.tools.analysis.values import Definition, Evaluator, Value

_WORKER = Place("vllm.v1.worker.gpu_worker", "Worker")


class Patches:
    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator, self._library = evaluator, evaluator.library
        self._resolver = self._library.resolver

    def _stand_in(self, place: Place) -> Change | None:
        answer = self._resolver.resolve(place)
        return writes.declaration_of(answer.home.name) if answer.status == "adapted" and answer.home else None

    def member_of_stand_in(self, cls: Definition, name: str) -> Outcome | None:
        change = cls.place and self._stand_in(cls.place)
        if not change or writes.is_used_itself(change):
            return None
        label, verdict = f"{cls.place}.{name}", writes.is_passed_on(change, name, self._library.history)
        if verdict:
            new = f"{writes.SUCCESSORS[change.name][0]}.{name}"
            return Outcome(label, "adapted", f"This assignment is passed on to {new}.", new, last=change.last)
        refused = Outcome(label, "removed", writes.refusal(change, name), fails=True, error=TypeError, last=change.last)
        return None if verdict is None else refused

    def of_name(self, place: Place, target: Place | None, values: list[Value]) -> Outcome | None:
        """For an assignment to a module's name, which now stands for ``target``."""
        change = self._stand_in(place)
        if change is None:
            return (target and self._replaced_class(target, values)) or self._reexported(place)
        was_factory = self._library.written_for and place.name[0].isupper() and self._kind_in(place) == "function"
        if change.name in writes.REPLACEABLE | writes.VLLMS_OWN or was_factory:
            return None
        return Outcome(str(place), "removed", writes.refusal(change), fails=True, last=change.last)

    def _kind_in(self, place: Place) -> str:
        """Of what the name stood for in the code's own release."""
        rank, own = self._resolver.catalog.rank, self._library.written_for
        steps = self._resolver.catalog.follow(period_in(self._resolver, place, own))
        return next((each.kind for each in steps if each.kind != IMPORTED and rank(each.last) >= rank(own)), "")

    def _reexported(self, place: Place) -> Outcome | None:
        resolver = self._resolver
        now, home = resolver.latest(place), resolver.definition(place)
        if not (now and home and now.kind == IMPORTED and resolver.is_in_force(now) and resolver.was_defined(place)):
            return None
        defined = (each for each in resolver.catalog.periods(place) if each.kind in DEFINED_KINDS)
        last = [each.last for each in defined if resolver.has_ended(each)][-1]
        start, new = f"{place} was last defined there in vLLM {last}, and is now {home.place}", str(home.place)
        if self._library.written_for:
            return Outcome(str(place), "served", f"{start}. The assignment is passed on.", new, last=last)
        is_only_a_front = not any(
            each.kind in ("class", "function") and resolver.is_in_force(each)
            for each in resolver.catalog.block(place.module)
        )
        message = f"{start}. An assignment is passed on only for code whose release is known."
        return Outcome(str(place), "changed", message, new, fails=is_only_a_front, last=last)

    def _replaced_class(self, target: Place, values: list[Value]) -> Outcome | None:
        """By one that does not extend it."""
        row, find = self._resolver.definition(target), self._evaluator.find_member
        for own in (each for each in values if isinstance(each, Definition) and isinstance(each.node, ast.ClassDef)):
            is_plain = all(isinstance(base, Definition) and not base.place for base in self._evaluator.ancestry(own))
            if not row or row.kind != "class" or not is_plain or find(own, "__getattr__"):
                continue
            lacked = {
                name: last
                for name, last in self._added(row.place).items()
                if not name.startswith("_") and self._library.history.signature(row.place, name) and not find(own, name)
            }
            if lacked:
                names = ", ".join(f"{name} (after {last})" for name, last in sorted(lacked.items()))
                message = f"{row.place.name} has gained methods that this class, which takes its place, lacks: {names}."
                last = max(lacked.values(), key=self._resolver.catalog.rank)
                return Outcome(str(row.place), "changed", message, fails=bool(self._library.written_for), last=last)
        return None

    def of_extension(self, cls: Definition) -> list[Outcome]:
        """One for each of its names that the worker has gained."""
        found, installed = [], self._library.installed
        for name, last in sorted(self._added(_WORKER).items()):
            if self._evaluator.find_member(cls, name):
                start = f"The worker gained {name} after vLLM {last}, and this extension has that name too"
                is_refused = bool(installed and is_used_by_engine(name, installed.directory))
                ending = "The engine itself uses it, so rename yours" if is_refused else "The extension's is called"
                ending += "" if installed else ", unless the engine itself uses that name"
                label, message = f"{_WORKER}.{name}", f"{start}. {ending}."
                found.append(
                    Outcome(label, "changed" if is_refused else "adapted", message, fails=is_refused, last=last)
                )
        return found

    def _added(self, cls: Place) -> dict[str, str]:
        """Since the code's own release, where that is known."""
        rank, own = self._resolver.catalog.rank, self._library.written_for
        added = self._library.deriver.added_members(cls)
        return {name: last for name, last in added.items() if not own or rank(own) <= rank(last)}
