"""One guarded callable with its history, which is read only once a call or a client has need of it."""

import functools
import linecache
import re
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from aliasing.catalog.changed import Changed
from aliasing.guards.context import Context, place_of
from aliasing.patching.callees import Live, note_use
from aliasing.plan.calls import Planner, Step
from aliasing.plan.change import Change
from aliasing.plan.derived import Recipe, Restorer
from aliasing.plan.signatures import Signature
from aliasing.runtime import notices
from aliasing.runtime.written_for import ORIGINS, VARIABLE, Origin

if TYPE_CHECKING:
    from aliasing.guards.calls import Orders


class Guarded:
    def __init__(self, owner: Any, entry: Changed, context: Context, own_fields: Iterable[str] = ()) -> None:
        """``own_fields`` are lost ones that a subclass has, which shares the constructor."""
        self._owner, self._context = owner, context
        self._where = place_of(owner), (method := entry.name if entry.cls else "")
        self._declared = context.declared(owner, method)
        self.now = context.deriver.history.signature(*self._where) or Signature(takes_keywords=True)
        self._callee = Live(getattr(owner, method) if method else owner, [*self.now.names, *own_fields])
        fields = {} if method else getattr(owner, "__dataclass_fields__", {})
        self._callee.names -= {name for name, field in fields.items() if not field.init}
        #: Such as LLM, which a program may have Ray build, and vLLM never does.
        self.is_built_by_users = not method and any(each.form == "default" for each in self._declared)
        self.lacked = functools.cache(self._lacked)
        self.planner = functools.cache(self._planner)
        self.restorer = functools.cache(self._restorer)

    def _restorer(self, release: str) -> Restorer | None:
        return self._context.deriver.restorer(*self._where, self._declared, release)

    def _planner(self, release: str) -> Planner:
        is_after = self._context.resolver.is_after
        made = [each for each in self._declared if not each.by_hook and each.action != "note" and is_after(each.last)]
        derived = [each for each in self.lacked(release) if not self._may_take(each)]
        return Planner(self._callee, [*derived, *(each for each in made if each.form != "flag")])

    def _lacked(self, release: str) -> list[Change]:
        return self._context.deriver.keywords(*self._where, self._declared, release)

    def _may_take(self, keyword: Change) -> bool:
        """Whether it may still have a use: in what ``**kwargs`` are passed on to, or in a validator of pydantic's."""
        if hasattr(self._owner, "model_validate") and not self._where[1]:
            return self._mentions(f"""["']{keyword.name}["']""")
        return self.now.takes_keywords and not self.now.ignores_keywords and not keyword.new

    def _mentions(self, pattern: str) -> bool:
        modules = {sys.modules.get(each.__module__) for each in getattr(self._owner, "__mro__", [self._owner])}
        paths = {str(getattr(module, "__file__", "")) for module in modules}
        return any(re.search(pattern, "".join(linecache.getlines(path))) for path in paths)

    def decide(self, origin: Origin, doubt: str, count: int, keywords: tuple[str, ...]) -> "Orders | None":
        """``doubt`` is the release that a caller whose own is not known may have been written for."""
        release, recipe = origin.release if origin.is_known else "", Recipe(count, (), {}, [])
        restorer = self.restorer(release or doubt) if release or doubt else None
        if restorer and (found := restorer.recipe(count, keywords)) and not self._is_unpickled(count, keywords):
            if release:
                recipe = found
                _note_restored(found.steps, origin)
            else:
                self._warn(found, origin)
        given, planner = {*keywords, *recipe.names}, self.planner(release)
        is_lost = not given.isdisjoint(planner.lost)
        if self.now.takes_keywords and origin.is_vllms:
            is_lost = False  # vLLM may rely on its being ignored.
        elif self.now.takes_keywords:
            self._warn_of_passing_on(release, given.difference(planner.lost, self._callee.names))
        converts = release if any(step.change.read for step in recipe.steps) else ""
        if is_lost or recipe.names or recipe.defaults or converts:
            return release if is_lost else None, recipe.kept, recipe.names, tuple(recipe.defaults.items()), converts
        return None

    def may_be_unpickled(self, count: int, keywords: tuple[str, ...]) -> bool:
        """pickle rebuilds a tuple, a Struct or an exception from all of today's fields, with no frame of its own."""
        return isinstance(self._owner, type) and count == len(self.now.positional) and not keywords

    def _is_unpickled(self, count: int, keywords: tuple[str, ...]) -> bool:
        is_whole = self.may_be_unpickled(count, keywords)
        return is_whole and not {"load", "loads"}.isdisjoint(notices.caller().f_code.co_names)

    def _warn_of_passing_on(self, release: str, keywords: set[str]) -> None:
        for change in self.lacked(release):
            if change.name in keywords and not self._mentions(rf"\b{change.name}\b"):
                message = f"{change.label} is of release {change.last}. Here it goes into **kwargs, and may be ignored."
                notices.legacy_use(change.label, message=message, always_warn=True)

    def _warn(self, recipe: Recipe, origin: Origin) -> None:
        has_order = any(each.order for each in self._declared)  # That is told by the call's own shape.
        for change in (step.change for step in recipe.steps):
            is_covered = has_order if change.form == "position" else recipe.defaults.get(change.name, "") is None
            what = f"(default of {change.name})" if change.name else "(positional arguments)"
            is_said = any(use.name.endswith(what) and f":{change.owner}" in use.name for use in notices.uses())
            if not is_covered and not is_said:  # Importing a name that has moved warns of its calls.
                who = f"{origin.package} uses names of that time" if origin.package else "Its caller cannot be seen"
                advice = f"{who}, and may expect the first. Name its release, or current, in {VARIABLE}."
                notices.legacy_use(change.label, message=f"{change.message} {advice}", always_warn=True)

    def convert(self, release: str, result: Any) -> Any:
        restorer = self.restorer(release)
        assert restorer and restorer.result and restorer.result.read
        return restorer.result.read(result)


def _note_restored(steps: list[Step], origin: Origin) -> None:
    for step in steps:
        if step.warns:
            note_use(step.change, warn=True)
        else:
            ORIGINS.note_restored(origin, step.change.label)
