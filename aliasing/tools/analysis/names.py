"""Judges one step of an import or a dotted name, with what the library alone cannot tell: variables, and kinds."""

from __future__ import annotations

import builtins

from aliasing.catalog.periods import Place
from aliasing.libraries.vllm.leftovers import TYPES
from aliasing.source.scopes import Scope
from aliasing.tools.analysis import declared
from aliasing.tools.analysis.declared import Declared
from aliasing.tools.analysis.findings import Outcome
from aliasing.tools.analysis.library import Step, is_vllm
from aliasing.tools.analysis.values import Definition, Evaluator, Value


class Names:
    def __init__(self, evaluator: Evaluator, declared: Declared) -> None:
        self._evaluator = evaluator
        self._library = evaluator.library
        self._declared = declared

    def attribute(self, module: str, name: str) -> Step:
        step = self._library.attribute(module, name)
        if step.outcome is None:
            return step
        if (variable := self._declared.variables.get(name)) and variable.target.path == module:
            return Step(None, declared.read(variable)._replace(error=ImportError))
        if step.outcome.status == "served" and (change := self._change_of_kind(Place(module, name), step)):
            return Step(step.target, step.outcome._replace(status="changed", message=step.outcome.message + change))
        return step

    def _change_of_kind(self, place: Place, step: Step) -> str:
        kinds = {value.kind for value in self._evaluator.at(step.target) if isinstance(value, Definition)}
        if len(kinds) != 1:
            return ""
        now = kinds.pop()
        # A type alias that has become a class serves as it did.
        was = [kind for kind in self._library.kinds(place) if kind != now and (kind, now) != ("value", "class")]
        return f" It was a {was[0]}, and is now a {now}." if was else ""

    def starred(self, name: str, scope: Scope) -> Outcome | None:
        """For a name that nothing but a star import can have bound. Only a module that was split serves it so."""
        modules = [star.module for star in scope.top.stars if star.module and not star.level and is_vllm(star.module)]
        steps = {module: self.attribute(module, name) for module in modules}
        if hasattr(builtins, name) or any(step.outcome is None for step in steps.values()):
            return None
        for module, step in steps.items():
            real = self._library.module(module).home
            if step.outcome and self._library.resolver.resolve(Place(module, name)).lineage:
                if step.outcome.fails or real is None or self._library.binds(Place(real.module, name)):
                    return step.outcome._replace(error=NameError)
                message = f"{step.outcome.message} A star import cannot serve it; import it by name."
                return step.outcome._replace(status="changed", message=message, fails=True, error=NameError)
        return None

    def not_a_class(self, value: Value, use: str) -> Outcome | None:
        """For a base class, or the second argument of ``isinstance``."""
        if isinstance(value, Definition) and value.is_stand_in and value.place and use == "subclassed":
            last, _ = TYPES.get(value.place.name, ("", ""))
            message = f"{value.place} was last in vLLM {last}, and what aliasing serves for it cannot be subclassed."
            if last:
                return Outcome(str(value.place), "removed", message, fails=True, error=TypeError, last=last)
        if not isinstance(value, Definition) or value.kind != "function" or value.place is None:
            return None
        message = f"{value.place} is a function in vLLM {self._library.version}, so it cannot be {use}."
        last = self._library.last_as_class(value.place)
        return Outcome(str(value.place), "changed", message, fails=True, error=TypeError, last=last)

    def member_of_function(self, value: Value, name: str) -> Outcome | None:
        """For an attribute of what used to be a class."""
        if (
            not isinstance(value, Definition)
            or value.kind != "function"
            or value.place is None
            or name.startswith("__")
        ):
            return None
        if not (last := self._library.last_as_class(value.place)):
            return None
        if change := self._declared.attribute(value, name):
            return declared.read(change)
        message = f"{value.place} is a function in vLLM {self._library.version}, so it has no {name}."
        return Outcome(f"{value.place}.{name}", "changed", message, fails=True, error=AttributeError, last=last)

    def dotted(self, path: str) -> tuple[Step, list[str]]:
        """Follow a string as ``mock.patch`` does. Gives the last step through modules, and the parts after it."""
        parts = path.split(".")
        step = self._library.module(parts.pop(0))
        while parts and step.target and not step.target.name:
            step = self.attribute(step.target.module, parts.pop(0))
        return step, parts
