"""Overrides, patches and uses of the members of vLLM's classes, by the API history."""

from __future__ import annotations

import ast

from aliasing.catalog import changed
from aliasing.catalog.periods import Place
from aliasing.plan.change import Change, Target
from aliasing.plan.signatures import Signature
from aliasing.source.scopes import Function, last_name, statements
from aliasing.source.shapes import PLAIN_BASES, has_decorator, signature_of
from aliasing.tools.analysis import declared, logits, overrides
from aliasing.tools.analysis.declared import Declared
from aliasing.tools.analysis.findings import NEVER, Outcome
from aliasing.tools.analysis.values import Definition, Evaluator, Foreign, Instance, Member, Value

Receiver = Definition | Instance

#: torch calls the first, and a quantization method registers the others.
_OF_TORCH = ("forward", "weight", "bias")
_UNCALLED = (changed.IDLE, changed.ALIASED)
_DEAD, _IGNORED = ", so this overrides nothing", ", so assigning it changes nothing in vLLM"


class Members:
    def __init__(self, evaluator: Evaluator, declared: Declared) -> None:
        self._evaluator = evaluator
        self._library = evaluator.library
        self._declared = declared
        self._history = self._library.history

    def vllm_classes(self, receiver: Receiver) -> list[Place]:
        return [cls.place for cls in self._evaluator.classes(receiver) if cls.place]

    def change(self, receiver: Receiver, name: str) -> Change | None:
        """The declaration on an attribute, unless the code has that name for something of its own."""
        change = self._declared.attribute(receiver, name)
        found = change and self._evaluator.find_member(receiver, name)
        if change and found:
            # Only a lost field is still reached by an assignment to ``self``.
            is_assigned = not found[0].place and not isinstance(found[1][0].scope.node, ast.ClassDef)
            is_field = change.form == "keyword" or (change.is_rename and self._declared.is_record(change))
            return change if is_assigned and is_field else None
        return change

    def vanished(
        self, receiver: Receiver, name: str, consequence: str, error: type[Exception] | None
    ) -> Outcome | None:
        """If the classes once had the member, and no longer do."""
        find = self._evaluator.find_member
        if getattr(receiver, "is_interface", False) or self._has_stand_in(receiver):
            return None
        if find(receiver, name) or (error and find(receiver, "__getattr__")):
            return None
        cls = receiver.cls if isinstance(receiver, Instance) else receiver
        if (name in _OF_TORCH or name.startswith("__")) and (error or self._has_foreign_base(cls)):
            return None
        for place in self.vllm_classes(receiver):
            if last := self._history.lost_members(place).get(name):
                if (renamed := self._declared.overrides.get(name)) and find(receiver, renamed.new):
                    return declared.accepted(renamed)
                rename = self._rename(receiver, name)
                if rename and find(receiver, rename.new) and (error or consequence in (_DEAD, _IGNORED)):
                    return declared.accepted(rename)
                message = f"{place.name}.{name} was last in vLLM {last}{consequence}."
                # Other code registers buffers and parameters on a layer, so its class may have them without saying so.
                is_sure = self._history.signatures(place, name) or not self._is_layer(cls)
                message += "" if is_sure else " Other code may still set it on this layer."
                return Outcome(f"{place}.{name}", "removed", message, fails=bool(is_sure), error=error, last=last)
        return None

    def _is_layer(self, cls: Definition) -> bool:
        return any(
            isinstance(each, Foreign) and each.path.startswith("torch.") for each in self._evaluator.ancestry(cls)
        )

    def _has_stand_in(self, receiver: Receiver) -> bool:
        """The history does not tell what members that has."""
        return any(cls.is_stand_in for cls in self._evaluator.classes(receiver))

    def _rename(self, receiver: Receiver, name: str) -> Change | None:
        """One that the general rules bridge, for a call and for an override."""
        found = [each for each in self._declared.of(receiver) if each.form == "override" and each.name == name]
        for place in self.vllm_classes(receiver):
            for entry in changed.entries(
                self._library.resolver, place.module, f"{name},{place.name},{changed.RENAMED},"
            ):
                target = Target(str(place), "")
                found.append(Change(target, "", "override", entry.name, "translate", entry.last, entry.names[-1]))
        return next((each for each in found if each.name == name), None)

    def _uncalled(self, receiver: Receiver, name: str, role: str) -> Outcome | None:
        """For a method that is still there."""
        found, places = self._evaluator.find_member(receiver, name), self.vllm_classes(receiver)
        home = found[0].place if found else None
        for place in places[: places.index(home) + 1] if home else ():
            entries = changed.entries(self._library.resolver, place.module, f"{name},{place.name},")
            for entry in (each for each in entries if each.name == name and each.kind in _UNCALLED):
                label, heir = f"{place}.{name}", "".join(entry.names)
                start = f"vLLM last called {entry.cls}.{name} in {entry.last}"
                if heir:
                    message = f"{start}. It now calls {heir}, and aliasing has that run {role}."
                    return Outcome(label, "adapted", message, heir, last=entry.last)
                return Outcome(label, "changed", f"{start}, so it never runs {role}.", fails=True, last=entry.last)
        return None

    def _has_foreign_base(self, cls: Definition) -> bool:
        others = (base for base in self._evaluator.ancestry(cls) if not isinstance(base, Definition))
        return any(not isinstance(base, Foreign) or base.path.rpartition(".")[2] not in PLAIN_BASES for base in others)

    def override(self, cls: Definition, method: Function, is_called: bool) -> Outcome | None:
        above = Instance(cls, is_super=True)
        bases = self.vllm_classes(above)
        if not bases or self._has_stand_in(above) or has_decorator(method, "overload", "setter"):
            return None
        if self._evaluator.find_member(above, method.name):
            uncalled = self._uncalled(above, method.name, "this override")
            if uncalled and not (uncalled.fails and is_called):
                return uncalled
            return self._replacement(above, method.name, method, "override")
        if method.name.startswith("__") or all(isinstance(each, ast.Raise | ast.Pass) for each in method.body):
            return None  # It only filled in an abstract method.
        gone = self.vanished(above, method.name, _DEAD, None)
        if gone is None and _claims_to_override(method) and not self._has_foreign_base(cls):
            if not self._library.is_described:
                return None
            message = f"{bases[0].name} has no {method.name} in vLLM {self._library.version}{_DEAD}."
            return Outcome(f"{bases[0]}.{method.name}", "removed", message, fails=True, last=NEVER)
        if gone and gone.fails and is_called and not _claims_to_override(method):
            return gone._replace(fails=False, message=f"{gone.message} This file calls it itself.")
        return gone

    def patch(self, receiver: Receiver, name: str, values: list[Value], node: ast.expr | None) -> Outcome | None:
        """For ``receiver.name = node``."""
        if not self._evaluator.find_member(receiver, name):
            return self.vanished(receiver, name, _IGNORED, None)
        if uncalled := self._uncalled(receiver, name, "this patch"):
            return uncalled
        for function in _functions(values, node):
            if isinstance(receiver, Definition):
                return self._replacement(receiver, name, function, "patch")
        return None

    def function_patch(self, place: Place, values: list[Value], node: ast.expr | None) -> Outcome | None:
        """For an assignment to a module's function."""
        row = self._library.resolver.definition(place)
        theirs = self._history.signature(row.place) if row and row.kind == "function" else None
        for mine in map(signature_of, _functions(values, node)[:1]):
            if row and theirs and self._library.is_described and (found := overrides.differences(mine, theirs)):
                past = self._history.signatures(row.place)
                last = next((release for release, old in past if not overrides.differences(mine, old)), NEVER)
                return self._changed(str(place), theirs, "patch", list(found.values()), last)
        return None

    def _replacement(self, receiver: Receiver, name: str, own: Function | ast.Lambda, role: str) -> Outcome | None:
        found = self._evaluator.find_member(receiver, name)
        base = found[0].place if found else None
        theirs = base and self._history.signature(base, "" if name == "__init__" else name)
        if base is None or theirs is None or name == logits.METHOD:
            return None
        if base.name == "LogitsProcessor" and name == "forward" and logits.takes_metadata(own):
            return logits.PROCESSOR if logits.metadata_is_gone(self._library) else None
        mine = signature_of(own, bound=_takes_receiver(own, theirs, role))
        when, has_moved = self._parameter_history(receiver, name)
        differences = overrides.differences(mine, theirs, keep=when)
        is_constructor = name == "__init__" and role == "override"
        if is_constructor:
            # A subclass may have a constructor of its own. One that mirrored its base's is called as that is.
            older = {parameter for parameter in theirs.names if parameter not in when}
            if len(older) < 2 or not older <= set(mine.names):
                return None
        if is_constructor or not has_moved:
            # What has always differed is the user's design, not vLLM's change.
            is_reordered = when and not is_constructor and any("another place" in text for text in differences.values())
            differences = {each: text for each, text in differences.items() if each in when or is_reordered}
        if not differences:
            return None
        changes = [when[each] for each in differences if each in when] or when.values()
        last = max(changes, key=self._library.resolver.catalog.rank, default=NEVER)
        outcome = self._changed(f"{base}.{name}", theirs, role, list(differences.values()), last)
        if is_constructor and differences.keys().isdisjoint([*theirs.required, *mine.required]):
            return outcome._replace(fails=False)  # Only if vLLM builds this class, and with those options.
        supplied = {change.name: change for change in self._declared.of(receiver, name) if change.by_hook}
        return declared.accepted(supplied[max(differences)]) if differences.keys() <= supplied.keys() else outcome

    def _parameter_history(self, receiver: Receiver, method: str) -> tuple[dict[str, str], bool]:
        """The release after which each parameter came or went, and whether the method has left one of the classes."""
        when: dict[str, str] = {}
        has_moved = False
        for cls in self.vllm_classes(receiver):
            when |= self._history.changed_parameters(cls, "" if method == "__init__" else method)
            has_moved |= self._history.has_moved(cls, method)
        return when, has_moved

    def _changed(self, name: str, now: Signature, role: str, differences: list[str], last: str) -> Outcome:
        short = name.partition(":")[2]
        when = f"changed after vLLM {last}" if last else f"in vLLM {self._library.version} has other parameters"
        shown = "; ".join(differences[:4]) + (f"; and {len(differences) - 4} more" if differences[4:] else "")
        message = f"{short} {when}: this {role} {shown}."
        return Outcome(name, "changed", message, f"{short}{now}", fails=True, last=last)


def _takes_receiver(own: Function | ast.Lambda, theirs: Signature, role: str) -> bool:
    """Whether its first parameter is ``self``. The history does not say which of vLLM's methods are static."""
    if not isinstance(own, ast.Lambda) and has_decorator(own, "staticmethod"):
        return False
    return role == "override" or signature_of(own).positional[:1] != theirs.positional[:1]


def _functions(values: list[Value], node: ast.expr | None) -> list[Function | ast.Lambda]:
    if isinstance(node, ast.Lambda):
        return [node]
    definitions = (value.function if isinstance(value, Member) else value for value in values)
    return [each.node for each in definitions if isinstance(each, Definition) and isinstance(each.node, Function)]


def _claims_to_override(method: Function) -> bool:
    calls = (getattr(node, "value", None) for node in statements(method.body))
    return has_decorator(method, "override") or any(
        isinstance(call, ast.Call)
        and last_name(call) == method.name
        and last_name(getattr(call.func, "value", None)) == "super"
        for call in calls
    )
