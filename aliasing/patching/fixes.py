"""A fix: a change that needs code. It is declared with an id, its targets, its last release and whom it is for."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

from aliasing.patching.edits import Edits, Found, NotNeeded
from aliasing.patching.wrappers import Function, member_of, wrap
from aliasing.plan.change import Change
from aliasing.runtime import callers
from aliasing.runtime.packages import Package


class Audience(NamedTuple):
    """Whom a fix is for. With no ``asking``, the fix itself tells, from the request or the class that it is given."""

    description: str
    asking: Callable[[str], Package] | None
    #: False for a form that only an old release had, which undated code gets too. True for a behaviour.
    is_for_old_only: bool


CALLERS = Audience("old and undated callers", callers.direct, False)
OLD_CALLERS = Audience("old callers", callers.direct, True)
WORK = Audience("work that old or undated code asked for", callers.behind, False)
OLD_WORK = Audience("work that old code asked for", callers.behind, True)
REQUESTS = Audience("requests that have the old form", None, False)
OLD_REQUESTS = Audience("requests of old code", None, True)
PLUGINS = Audience("classes of old and undated code", None, False)
OLD_PLUGINS = Audience("classes of old code", None, True)
HTTP_CLIENTS = Audience("every client of the server", None, False)


class Fix:
    """``needs`` decides by the target's shape whether it goes on. Without that, the release decides.

    ``code`` is a wrapper's ``around``, or with ``is_setup`` a function of what was found and the edits to make.
    """

    def __init__(
        self,
        change: Change,
        paths: tuple[str, ...],
        audience: Audience,
        code: Function,
        *,
        is_setup: bool,
        is_early: bool,
        needs: Callable[[Found], object] | None,
    ) -> None:
        self.change, self.paths, self.audience, self.is_early = change, paths, audience, is_early
        self.code, self.is_setup, self.needs = code, is_setup, needs

    def is_for(self, package: Package) -> bool:
        change = self.change
        if not self.audience.is_for_old_only:
            return package.may_use(change.last, change.library)
        return is_restored(change, package)

    def is_asked_for(self) -> bool:
        """By whoever is asking now."""
        return self.audience.asking is None or self.is_for(self.audience.asking(self.change.library))

    def apply(self, found: Found, method: str | None, edits: Edits) -> None:
        """``method`` is None for a function or a whole class, and empty for a constructor."""
        owner, name = (found.module, found.name) if method is None else (found.value, method)
        is_missing = not self.is_setup and member_of(owner, name)[2] is None
        if is_missing or (self.needs and not self.needs(found)):
            raise NotNeeded(f"this {self.change.library} has no need of {self.change.name}")
        if self.is_setup:
            self.code(found, edits)
            return
        code = self.code
        is_asked_for: Callable[[], bool] = callers.untraced(lambda: self.is_asked_for())

        def around(wrapped: Function, /, *args: Any, **kwargs: Any) -> Any:
            return code(wrapped, *args, **kwargs) if is_asked_for() else wrapped(*args, **kwargs)

        wrap(owner, name, around if self.audience.asking else code, edits)


def is_restored(behaviour: Change, package: Package) -> bool:
    """Whether the package gets an old behaviour. If so, the report will show that."""
    if not package.predates(behaviour.last, behaviour.library):
        return False
    package.restored[behaviour.label] = None
    return True


def summary_of(code: Function) -> str:
    """The first paragraph of its docstring, on one line and without the full stop."""
    return " ".join(inspect.cleandoc(code.__doc__ or "").partition("\n\n")[0].split()).replace("``", "`").rstrip(".")


def always(found: Found) -> bool:
    """As ``needs``: the fix looks at each call, and does nothing where the release still takes the old form."""
    return True
