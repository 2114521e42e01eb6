"""Finds the declarations on what the code uses, and words the planner's steps as outcomes."""

from __future__ import annotations

import ast
import contextlib
from typing import Any

from aliasing import libraries
from aliasing.catalog.periods import Place
from aliasing.libraries.resolvers import stand_ins
from aliasing.plan.arguments import NO_DEFAULT
from aliasing.plan.calls import DependsOnValue, Planner, Step, Unknown
from aliasing.plan.change import Arguments, Change, Refused, Target
from aliasing.plan.signatures import Signature
from aliasing.source.scopes import last_name
from aliasing.source.shapes import COMPUTED
from aliasing.tools.analysis.findings import Outcome
from aliasing.tools.analysis.values import Definition, Evaluator, Instance


class Declared:
    """Only the changes that the target vLLM has made."""

    def __init__(self, evaluator: Evaluator) -> None:
        self._library, self._evaluator = evaluator.library, evaluator
        self._stand_ins = stand_ins()
        self._targets: dict[Place, list[Target]] = {}
        for target in libraries.targets():
            self._targets.setdefault(self._key(Place.parse(target.path)), []).append(target)
        self._made = self._library.resolver.is_after
        #: The keywords that are still there, and no longer take some values.
        self.values = [each for each in libraries.all_changes() if each.form == "value" and self._made(each.last)]
        #: What needs no receiver to be known by: the variables, and the renamed methods of a model.
        self.variables, self.overrides = (
            {
                each.name: each
                for each in libraries.all_changes()
                if each.form == form and self._made(each.last) and each.target.patch != libraries.ON_DEMAND
            }
            for form in ("variable", "override")
        )

    def targets(self, thing: Definition | Instance) -> list[Target]:
        """Of a function, or of a class and its bases."""
        classes = self._evaluator.classes(thing)
        return [target for each in classes if each.place for target in self._targets.get(self._key(each.place), ())]

    def ever(self, thing: Definition | Instance, method: str = "") -> list[Change]:
        """Also those that it has yet to make."""
        return [change for target in self.targets(thing) for change in target.changes if change.method == method]

    def of(self, thing: Definition | Instance, method: str = "") -> list[Change]:
        return self._evaluator.remembered(
            ("declared", thing, method), lambda: [each for each in self.ever(thing, method) if self._made(each.last)]
        )

    def attribute(self, thing: Definition | Instance, name: str) -> Change | None:
        """Also a lost field, which was a keyword and an attribute at once."""
        for change in (change for change in self.of(thing) if change.name == name):
            if change.form == "attribute" or (change.form == "keyword" and self.is_record(change)):
                return change
        return None

    def is_record(self, change: Change) -> bool:
        """Whether each of its old parameters was a member too."""
        history, place = self._library.history, Place.parse(change.target.path)
        old = history.signature(place, release=change.last)
        return old is not None and set(old.names) <= {fact.member for fact in history.facts(place)}

    def assigned(self, change: Change, node: ast.expr | None) -> Outcome:
        callee = Described(self._library.history.signature(Place.parse(change.target.path)) or Signature())
        plan = Planner(callee, [change._replace(form="keyword")]).plan((), {change.name: value_of(node)}, False)
        return outcome_of(next(iter(plan.steps), Step(change)))

    def _key(self, place: Place) -> Place:
        # What a stand-in accepts, the successor that it builds does not.
        return place if place in self._stand_ins else self._library.identity(place)


class Described:
    """A callee as the planner sees it, from its signature. Whatever only vLLM could tell depends on a value."""

    def __init__(self, signature: Signature) -> None:
        self.names, self.positional = frozenset(signature.names), signature.positional
        self._defaults = signature.defaults

    def default(self, name: str) -> Any:
        text = self._defaults.get(name)
        return NO_DEFAULT if text is None else value_of(ast.parse("_" if text == COMPUTED else text, mode="eval").body)

    def convert(self, change: Change, value: Any, given: Arguments) -> Arguments:
        try:
            found = change.convert(value, given) if change.convert else None
        except Refused:
            raise
        except (TypeError, AttributeError) as error:  # The old vLLM did not take such a literal either.
            raise Refused(str(error)) from error
        if found is None:
            raise DependsOnValue
        return found


def value_of(node: ast.expr | None) -> Any:
    with contextlib.suppress(ValueError, TypeError):
        return ast.literal_eval(node or ast.Name("unknown"))
    return Unknown(last_name(node))


def outcome_of(step: Step) -> Outcome:
    """For an argument that is passed, or an attribute that is assigned."""
    change = step.change
    if step.refusal:
        return Outcome(change.label, "removed", step.refusal, fails=True, error=TypeError, last=_last(change))
    if change.action != "refuse":
        return accepted(change)
    if step.is_certain:
        return accepted(change, " This value is accepted.")
    message = f"{change.message} Its value cannot be read here, and decides whether this fails."
    return Outcome(change.label, "removed", message, error=TypeError, last=_last(change))


def read(change: Change) -> Outcome:
    """For an attribute of an object, or of ``vllm.envs``."""
    has_value = change.action != "refuse" or change.form == "keyword"
    if (change.harmless or change.read) if change.form == "variable" else has_value:
        return accepted(change)
    return Outcome(change.label, "removed", change.message, fails=True, error=AttributeError, last=_last(change))


def exported(change: Change, text: str | None) -> Outcome:
    """For a variable that is set. One that cannot be honoured only warns."""
    harmless = {str(int(value) if isinstance(value, bool) else value) for value in change.harmless}
    if change.action != "refuse" or text in harmless:
        return accepted(change)
    return Outcome(change.label, "removed", change.message, last=_last(change))


def accepted(change: Change, remark: str = "") -> Outcome:
    if change.action == "note":
        return Outcome(change.label, "changed", change.message)
    error = {"attribute": AttributeError, "variable": AttributeError, "override": None}.get(change.form, TypeError)
    new = change.new if change.action == "translate" else ""
    error = None if change.is_exact or change.form == "result" else error
    return Outcome(change.label, "adapted", change.message + remark, new or None, error=error, last=_last(change))


def _last(change: Change) -> str | None:
    """For these two forms, ``last`` is the release of the code itself."""
    return None if change.is_exact or change.form == "later" else change.last
