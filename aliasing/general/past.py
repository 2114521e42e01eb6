"""What the history says of one callable's calls. The history itself is read only once a call has need of it."""

from __future__ import annotations

import functools
import linecache
import re
import sys
from typing import Any

from aliasing.catalog import changed
from aliasing.catalog.changed import CALL, Changed
from aliasing.catalog.periods import Place
from aliasing.catalog.resolver import Resolver
from aliasing.patching.callees import fields_of, note_use
from aliasing.plan.change import Change
from aliasing.runtime import notices
from aliasing.runtime.dating.ages import VARIABLE
from aliasing.runtime.packages import PACKAGES, UNSEEN, Package
from aliasing.runtime.setting_up import SETTING_UP

TYPE_CHECKING = False
if TYPE_CHECKING:
    from aliasing.general.context import Context
    from aliasing.plan.derived import OldCalls, Recipe
    from aliasing.plan.signatures import Signature


class CallHistory:
    def __init__(self, resolver: Resolver, place: Place, owner: Any, entry: Changed) -> None:
        """``owner`` is the function, or the class of a constructor or a method."""
        self._resolver, self._place, self._owner, self._entry = resolver, place, owner, entry
        self._method = entry.name if entry.cls else ""
        self.name, self.lost = entry.name, frozenset(entry.names)
        self.old_calls = functools.cache(self._old_calls)
        self._recipe = functools.lru_cache(256)(self._make_recipe)

    @classmethod
    def of(cls, resolver: Resolver, place: Place, owner: Any, method: str) -> CallHistory | None:
        """None if its signature has never changed."""
        key = (method, place.name, CALL) if method else (place.name, "", CALL)
        entry = next((each for each in changed.entries(resolver, place.module, ",".join(key)) if each[:3] == key), None)
        return cls(resolver, place, owner, entry) if entry else None

    def _context(self) -> Context:
        with SETTING_UP:
            from aliasing.general.context import context_of

            return context_of(self._resolver)

    def _declared(self) -> list[Change]:
        return self._context().declared(self._owner, self._method)

    def _now(self) -> Signature | None:
        return self._context().deriver.history.signature(self._place, self._method)

    def is_before(self, release: str) -> bool:
        return self._resolver.is_before(release)

    def parameters(self) -> list[str]:
        now, fields = self._now(), fields_of(self._owner) if isinstance(self._owner, type) and not self._method else {}
        return [name for name in (now.names if now else ()) if name not in fields or fields[name].init]

    def changes(self, release: str, is_passed_on: bool) -> list[Change]:
        now = self._now()
        if now is None or (now.takes_keywords and is_passed_on):  # vLLM may rely on a keyword's being ignored.
            return []
        lacked = self._context().deriver.keywords(self._place, self._method, self._declared(), release)
        if hasattr(self._owner, "model_validate") and not self._method:  # A validator of pydantic's may still read it.
            return [each for each in lacked if not self._mentions(f"""["']{each.name}["']""")]
        if not now.takes_keywords or now.ignores_keywords:
            return lacked
        why = "here it goes into **kwargs, and may be ignored"
        passed_on = (each for each in lacked if not each.new and not self._mentions(rf"\b{each.name}\b"))
        return [
            *(each for each in lacked if each.new),
            *(
                each._replace(form="value", action="note", why=why, when=_always, convert=_kept(each))
                for each in passed_on
            ),
        ]

    def why_missing(self, error: str) -> str:
        came = self._context().deriver.became_required(self._place, self._method)
        missing = (name for name in came if f"'{name}'" in error)
        return " ".join(f"{name} became required after release {came[name]}." for name in missing)

    def _mentions(self, pattern: str) -> bool:
        """Whether vLLM's own source for it does."""
        modules = {sys.modules.get(each.__module__) for each in getattr(self._owner, "__mro__", [self._owner])}
        paths = {str(getattr(module, "__file__", "")) for module in modules}
        return any(re.search(pattern, "".join(linecache.getlines(path))) for path in paths)

    def may_differ(self, release: str) -> bool:
        """Whether a call that was written for this release may mean something else here."""
        return self._entry.has_turned(self._resolver, release) or self.is_before(release)

    def _old_calls(self, release: str) -> OldCalls | None:
        return self._context().deriver.old_calls(self._place, self._method, self._declared(), release)

    def _make_recipe(self, release: str, count: int, keywords: tuple[str, ...]) -> tuple[Recipe | None, bool]:
        """Also whether it may be pickle's call, which rebuilds an object from all of today's fields, with no frame."""
        # A parameter that has gone from the end changes no call's meaning, but may have been given by position.
        old_calls = self.old_calls(release) if self.may_differ(release) or (self.lost and count) else None
        recipe = old_calls.recipe(count, keywords) if old_calls else None
        is_reduced = not self._method and isinstance(self._owner, type) and _is_pickled_by_position(self._owner)
        return recipe, bool(recipe) and is_reduced and not keywords and count == len(self.parameters())

    def recipe(self, caller: Package, count: int, keywords: tuple[str, ...]) -> Recipe | None:
        release = PACKAGES.oldest_release() if caller is UNSEEN else caller.release()
        if not release:
            return None
        recipe, may_be_pickles = self._recipe(release, count, keywords)
        if recipe is None or may_be_pickles:
            if may_be_pickles:
                self.warn_of_calls_left(caller)
            return None
        if caller is UNSEEN:
            _warn_of_unseen_caller(recipe)
            return None
        for step in recipe.steps:
            if step.warns:
                note_use(step.change, warn=True)
            else:
                caller.restored[step.change.label] = None
        return recipe

    def warn_of_calls_left(self, package: Package) -> None:
        """Where its calls cannot be wrapped, or cannot be told from pickle's."""
        from aliasing.general.texts import has_call

        release = package.release()
        is_meant = release and self.may_differ(release) and has_call(package, self.name)
        old_calls = self.old_calls(release) if is_meant else None
        for change in old_calls.changes if old_calls else ():
            advice = f"aliasing cannot adapt its calls, so check those in {package.name} by hand."
            notices.legacy_use(change.label, message=f"{change.message} {advice}", always_warn=True)

    def convert(self, release: str, result: Any) -> Any:
        old_calls = self.old_calls(release)
        assert old_calls and old_calls.result and old_calls.result.read
        return old_calls.result.read(result)


def _always(*arguments: object) -> bool:
    return True


def _kept(change: Change) -> Any:
    return lambda value, given: {change.name: value}


def _is_pickled_by_position(cls: type) -> bool:
    return issubclass(cls, tuple | BaseException) or hasattr(cls, "__struct_fields__")


def _warn_of_unseen_caller(recipe: Recipe) -> None:
    advice = f"Its caller cannot be seen, and may expect the first. Name its release, or current, in {VARIABLE}."
    for change in (step.change for step in recipe.steps):
        if recipe.defaults.get(change.name, "") is not None:
            notices.legacy_use(change.label, message=f"{change.message} {advice}", always_warn=True)
