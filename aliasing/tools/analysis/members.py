"""Overrides, patches and uses of the members of vLLM's classes. All but declared verdicts need vLLM's source."""

from __future__ import annotations

import ast
from collections.abc import Container, Iterator

from aliasing.catalog.stints import Place
from aliasing.compat.verdicts import lookup as verdicts
from aliasing.patching.verdict import Verdict
from aliasing.tools.analysis import adapters, logits
from aliasing.tools.analysis.declared import Declared
from aliasing.tools.analysis.findings import Judgement
from aliasing.tools.analysis.member_history import ADDED, GONE, MemberHistory
from aliasing.tools.analysis.scopes import Function, last_name, statements
from aliasing.tools.analysis.signatures import PLAIN_BASES, Signature, compare, has_decorator
from aliasing.tools.analysis.values import Definition, Evaluator, Foreign, Instance, Member, Value

Receiver = Definition | Instance


class Members:
    def __init__(self, evaluator: Evaluator, declared: Declared) -> None:
        self._evaluator = evaluator
        self._library = evaluator.library
        self._declared = declared
        self._history = MemberHistory(self._library.resolver)

    def vllm_classes(self, receiver: Receiver) -> list[Place]:
        return [cls.place for cls in self._evaluator.classes(receiver) if cls.place]

    def verdict(self, receiver: Receiver, name: str) -> Verdict | None:
        owner = self._declared.owner(receiver)
        verdict = owner and self._declared.in_force(verdicts.attribute(owner, name))
        if not verdict:
            return None
        found = self._evaluator.find_member(receiver, name)
        is_in_body = found and isinstance(found[1][0].scope.node, ast.ClassDef)
        is_own = found and (found[0].place or is_in_body or owner not in verdicts.RECORDS)
        return None if is_own else verdict

    def vanished(
        self, receiver: Receiver, name: str, consequence: str, error: type[Exception] | None
    ) -> Judgement | None:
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
            if last := self._last_release_of(self._library.identity(place), name):
                message = f"{place.name}.{name} was last in vLLM {last}{consequence}."
                return adapters.allow_for(Judgement(f"{place}.{name}", "removed", message, fails=True, error=error))
        return None

    def _last_release_of(self, cls: Place, name: str, seen: tuple[Place, ...] = ()) -> str | None:
        if last := self._history.events(cls, GONE).get(name):
            return last
        for base, last in self._history.former_bases(cls).items():
            if base not in seen and (self._last_release_of(base, name, (*seen, cls)) or self._still_has(base, name)):
                return last
        return None

    def _still_has(self, cls: Place, name: str) -> bool:
        values = self._evaluator.at(cls) if self._library.binds(cls) else []
        return any(isinstance(value, Definition) and self._evaluator.find_member(value, name) for value in values)

    def _has_foreign_base(self, cls: Definition) -> bool:
        others = (base for base in self._evaluator.ancestry(cls) if not isinstance(base, Definition))
        return any(not isinstance(base, Foreign) or base.path.rpartition(".")[2] not in PLAIN_BASES for base in others)

    def override(self, cls: Definition, method: Function, is_called: bool) -> Judgement | None:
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
        if method.name.startswith("__"):
            return None
        gone = self.vanished(above, method.name, ", so this overrides nothing", None)
        if gone is None and _claims_to_override(method) and not self._has_foreign_base(cls):
            message = (
                f"{bases[0].name} has no {method.name} in vLLM {self._library.version}, so this overrides nothing."
            )
            return Judgement(f"{bases[0]}.{method.name}", "removed", message, fails=True)
        if gone and gone.fails and is_called and not _claims_to_override(method):
            return gone._replace(fails=False, message=f"{gone.message} This file calls it itself.")
        return gone

    def patch(self, receiver: Receiver, name: str, values: list[Value], node: ast.expr | None) -> Judgement | None:
        """For ``receiver.name = node``."""
        if not self._evaluator.find_member(receiver, name):
            return self.vanished(receiver, name, ", so assigning it changes nothing in vLLM", None)
        for function in _functions(values, node):
            if isinstance(receiver, Definition):
                return self._replacement(receiver, name, function, "patch")
        return None

    def function_patch(self, place: Place, values: list[Value], node: ast.expr | None) -> Judgement | None:
        """For an assignment to a module's function."""
        originals = _functions(self._evaluator.at(place), None)
        for own, original in zip(_functions(values, node), originals, strict=False):
            if differences := list(_differences(Signature.of(own), Signature.of(original))):
                return self._changed(str(place), Signature.of(original), "patch", [text for _, text in differences], "")
        return None

    def _replacement(self, receiver: Receiver, name: str, own: Function | ast.Lambda, role: str) -> Judgement | None:
        members = [value for value in self._evaluator.attribute(receiver, name) if isinstance(value, Member)]
        base = members[-1].function if members else None
        if base is None or base.place is None or not isinstance(base.node, Function) or name == logits.METHOD:
            return None
        if base.place.name == "LogitsProcessor" and name == "forward" and logits.takes_metadata(own):
            return logits.processor("aliasing passes None") if logits.metadata_is_gone(self._library) else None
        is_static = has_decorator(base.node, "staticmethod")
        own_is_static = is_static if isinstance(own, ast.Lambda) else has_decorator(own, "staticmethod")
        theirs = Signature.of(base.node, bound=not is_static)
        mine = Signature.of(own, bound=not (own_is_static or (is_static and role == "patch")))
        when, has_moved = self._parameter_history(receiver, name)
        differences = dict(_differences(mine, theirs, keep=when))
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
        changed = self._changed(f"{base.place}.{name}", theirs, role, list(differences.values()), since)
        if is_constructor and (theirs.required | mine.required).isdisjoint(differences):
            return changed._replace(fails=False)  # Only if vLLM builds this class, and with those options.
        return adapters.allow_for(changed, differences)

    def _parameter_history(self, receiver: Receiver, method: str) -> tuple[dict[str, str], bool]:
        """The release after which each parameter came or went, and whether the method has left one of the classes."""
        when: dict[str, str] = {}
        has_moved = False
        for cls in map(self._library.identity, self.vllm_classes(receiver)):
            events = self._history.events(cls, GONE) | self._history.events(cls, ADDED)
            when |= {name.partition(".")[2]: last for name, last in events.items() if name.startswith(f"{method}.")}
            has_moved |= self._last_release_of(cls, method) is not None
        return when, has_moved

    def _changed(self, name: str, now: Signature, role: str, differences: list[str], since: str) -> Judgement:
        short = name.partition(":")[2]
        when = f"changed after vLLM {since}" if since else f"in vLLM {self._library.version} has other parameters"
        shown = "; ".join(differences[:4]) + (f"; and {len(differences) - 4} more" if differences[4:] else "")
        return Judgement(name, "changed", f"{short} {when}: this {role} {shown}.", f"{short}{now}", fails=True)


def _differences(own: Signature, original: Signature, keep: Container[str] = ()) -> Iterator[tuple[str, str]]:
    """Each parameter that is amiss, and how. Another name in the same place only counts if it is in ``keep``."""
    mismatch = compare(own, original)
    renamed = {
        name
        for mine, theirs in zip(own.positional, original.positional, strict=False)
        if mine not in original.names and theirs not in own.names and mine not in keep and theirs not in keep
        for name in (mine, theirs)
    }
    yield from ((name, f"lacks {name}") for name in mismatch.lacks if name not in renamed)
    yield from ((name, f"requires {name}") for name in mismatch.requires if name not in renamed)
    if not mismatch.lacks and not mismatch.requires:
        yield from ((name, f"has {name} in another place") for name in mismatch.misplaces[:1])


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
