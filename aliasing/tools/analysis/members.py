"""Overrides, patches and uses of the members of vLLM's classes. All but declared changes need vLLM's source."""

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
from aliasing.tools.analysis.findings import Outcome
from aliasing.tools.analysis.values import Definition, Evaluator, Foreign, Instance, Member, Value

Receiver = Definition | Instance

_DEAD = ", so this overrides nothing"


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
        if not self._library.installed or find(receiver, name) or (error and find(receiver, "__getattr__")):
            return None
        if getattr(receiver, "is_interface", False) or not all(cls.node for cls in self._evaluator.classes(receiver)):
            return None
        cls = receiver.cls if isinstance(receiver, Instance) else receiver
        if (name == "forward" or name.startswith("__")) and (error or self._has_foreign_base(cls)):
            return None  # Python or torch has it, and calls it.
        for place in self.vllm_classes(receiver):
            if (last := self._history.lost_members(place).get(name)) and not self._is_still_read(receiver, name):
                message = f"{place.name}.{name} was last in vLLM {last}{consequence}."
                if (renamed := self._declared.overrides.get(name)) and find(receiver, renamed.new):
                    return declared.accepted(renamed)
                if (
                    (rename := self._rename(receiver, name))
                    and find(receiver, rename.new)
                    and (error or consequence == _DEAD)
                ):
                    return declared.accepted(rename)
                return Outcome(f"{place}.{name}", "removed", message, fails=True, error=error)
        return None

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

    def _is_still_read(self, receiver: Receiver, name: str) -> bool:
        """Then something else sets it, as a quantization method does a layer's ``weight``."""
        nodes = (
            node for cls in self._evaluator.classes(receiver) if cls.place and cls.node for node in ast.walk(cls.node)
        )
        return any(isinstance(node, ast.Attribute) and ast.unparse(node) == f"self.{name}" for node in nodes)

    def _has_foreign_base(self, cls: Definition) -> bool:
        others = (base for base in self._evaluator.ancestry(cls) if not isinstance(base, Definition))
        return any(not isinstance(base, Foreign) or base.path.rpartition(".")[2] not in PLAIN_BASES for base in others)

    def override(self, cls: Definition, method: Function, is_called: bool) -> Outcome | None:
        above = Instance(cls, is_super=True)
        bases = self.vllm_classes(above)
        if (
            not bases
            or not all(base.node for base in self._evaluator.classes(above))
            or has_decorator(method, "overload", "setter")
        ):
            return None
        if self._evaluator.find_member(above, method.name):
            return self._replacement(above, method.name, method, "override")
        if method.name.startswith("__") or all(isinstance(each, ast.Raise | ast.Pass) for each in method.body):
            return None  # It only filled in an abstract method.
        gone = self.vanished(above, method.name, _DEAD, None)
        if gone is None and _claims_to_override(method) and not self._has_foreign_base(cls):
            message = (
                f"{bases[0].name} has no {method.name} in vLLM {self._library.version}, so this overrides nothing."
            )
            return Outcome(f"{bases[0]}.{method.name}", "removed", message, fails=True)
        if gone and gone.fails and is_called and not _claims_to_override(method):
            return gone._replace(fails=False, message=f"{gone.message} This file calls it itself.")
        return gone

    def patch(self, receiver: Receiver, name: str, values: list[Value], node: ast.expr | None) -> Outcome | None:
        """For ``receiver.name = node``."""
        if not self._evaluator.find_member(receiver, name):
            return self.vanished(receiver, name, ", so assigning it changes nothing in vLLM", None)
        for function in _functions(values, node):
            if isinstance(receiver, Definition):
                return self._replacement(receiver, name, function, "patch")
        return None

    def function_patch(self, place: Place, values: list[Value], node: ast.expr | None) -> Outcome | None:
        """For an assignment to a module's function."""
        originals = _functions(self._evaluator.at(place), None)
        for own, original in zip(_functions(values, node), originals, strict=False):
            if differences := overrides.differences(signature_of(own), signature_of(original)):
                return self._changed(str(place), signature_of(original), "patch", list(differences.values()), "")
        return None

    def _replacement(self, receiver: Receiver, name: str, own: Function | ast.Lambda, role: str) -> Outcome | None:
        members = [value for value in self._evaluator.attribute(receiver, name) if isinstance(value, Member)]
        base = members[-1].function if members else None
        if base is None or base.place is None or not isinstance(base.node, Function) or name == logits.METHOD:
            return None
        if base.place.name == "LogitsProcessor" and name == "forward" and logits.takes_metadata(own):
            return logits.PROCESSOR if logits.metadata_is_gone(self._library) else None
        is_static = has_decorator(base.node, "staticmethod")
        own_is_static = is_static if isinstance(own, ast.Lambda) else has_decorator(own, "staticmethod")
        theirs = signature_of(base.node, bound=not is_static)
        mine = signature_of(own, bound=not (own_is_static or (is_static and role == "patch")))
        when, has_moved = self._parameter_history(receiver, name)
        differences = overrides.differences(mine, theirs, keep=when)
        is_constructor = name == "__init__" and role == "override"
        if is_constructor:
            # A subclass may have a constructor of its own. One that mirrored its base's is called as that is.
            older = {parameter for parameter in theirs.names if parameter not in when}
            if len(older) < 2 or not older <= set(mine.names):
                return None
        if is_constructor or (self._library.resolver.position.known and not has_moved):
            # What has always differed is the user's design, not vLLM's change.
            is_reordered = when and not is_constructor and any("another place" in text for text in differences.values())
            differences = {each: text for each, text in differences.items() if each in when or is_reordered}
        if not differences:
            return None
        since = max(
            (when[each] for each in differences if each in when), key=self._library.resolver.catalog.rank, default=""
        )
        outcome = self._changed(f"{base.place}.{name}", theirs, role, list(differences.values()), since)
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

    def _changed(self, name: str, now: Signature, role: str, differences: list[str], since: str) -> Outcome:
        short = name.partition(":")[2]
        when = f"changed after vLLM {since}" if since else f"in vLLM {self._library.version} has other parameters"
        shown = "; ".join(differences[:4]) + (f"; and {len(differences) - 4} more" if differences[4:] else "")
        return Outcome(name, "changed", f"{short} {when}: this {role} {shown}.", f"{short}{now}", fails=True)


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
