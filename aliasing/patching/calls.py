"""Adapts the calls of one function, method or constructor to what each caller's release meant by them."""

from __future__ import annotations

import inspect
from collections.abc import Iterable
from typing import Any, Protocol

from aliasing.patching.callees import Live, carry_out
from aliasing.patching.edits import Edits
from aliasing.patching.wrappers import Function, member_of, wrap
from aliasing.plan.calls import Planner
from aliasing.plan.change import Change
from aliasing.plan.releases import VLLM, release_key
from aliasing.runtime import callers
from aliasing.runtime.packages import UNSEEN, Package
from aliasing.runtime.setting_up import SETTING_UP

TYPE_CHECKING = False
if TYPE_CHECKING:
    from aliasing.plan.derived import Recipe

CALL_FORMS = ("keyword", "value", "position", "added")
#: These forms are in the data of a call, which a library may pass on for its caller. The rest are in how it is written.
_PASSED_ON = ("keyword", "later", "value")
_MARK = "_aliasing_calls"

#: Which planner a call needs: its caller's release, the earliest that its forms may be of, and whether it is passed on.
Audience = tuple[str, str, bool]
#: What to do with a call, in constants only, for the compiler: whom to plan it for, if anyone; how many arguments stay
#: positional; keywords for the rest; the defaults to add; the release to convert its result for; and whether
#: it may be in a declared order from before its caller's date.
Treatment = tuple[Audience | None, int, tuple[str, ...], tuple[tuple[str, Any], ...], str, bool]


class Past(Protocol):
    """What a callable's history adds to its declarations."""

    @property
    def lost(self) -> frozenset[str]:
        """Each keyword that it has lost."""

    def is_before(self, release: str) -> bool:
        """Whether the installed release is, so that a caller of that one may have keywords that are yet to come."""

    def parameters(self) -> Iterable[str]:
        """Those that it takes now, for a class that does not show them."""

    def changes(self, release: str, is_passed_on: bool) -> list[Change]:
        """The keywords that it lacks and that no declaration covers, for a caller of this release."""

    def recipe(self, caller: Package, count: int, keywords: tuple[str, ...]) -> Recipe | None:
        """How to give a call the order, the defaults and the result of its caller's release, where those differ."""

    def why_missing(self, error: str) -> str:
        """For Python's error about missing arguments: when those came to be required. Empty if they always were."""

    def convert(self, release: str, result: Any) -> Any: ...


class Subject:
    """A function, or a method as one class has it. Several classes may inherit one, each with a past of its own."""

    def __init__(self, target: Any, declared: Iterable[Change], past: Past | None, *, is_entry: bool = False) -> None:
        self._target, self.past, self.is_entry = target, past, is_entry
        self._declared = [each for each in declared if each.action != "note" and not each.by_hook]
        self._library = next((each.library for each in self._declared), VLLM)
        self._planners: dict[tuple[Audience, frozenset[str]], Planner] = {}
        self._live = Live(target)
        self.planner = Planner(self._live, self._declared)
        self.lost = frozenset(self.planner.lost) | (past.lost if past else frozenset())
        self._watched = self.lost.union(each.name for each in self.planner.values)
        self._stable = min((stable for _, stable in self.planner.orders), default=None)

    @property
    def is_needed(self) -> bool:
        return bool(self._watched or self.planner.added or self.planner.orders or self.past)

    def planner_for(self, audience: Audience, cls: Any) -> Planner:
        """A subclass that shares the constructor may have a lost name as a field of its own."""
        own = self.lost.intersection(_fields(cls) - _fields(self._target) if isinstance(self._target, type) else ())
        if (audience, own) not in self._planners:
            release, earliest, is_passed_on = audience
            with SETTING_UP:
                known = self.past.parameters() if self.past else ()
                derived = self.past.changes(release, is_passed_on) if self.past else []
            changes = (
                each
                for each in (*derived, *self._declared)
                if (each.form in _PASSED_ON or not is_passed_on)
                and (each.form == "later" or not earliest or release_key(earliest) <= release_key(each.last))
            )
            self._planners[audience, own] = Planner(self._live.taking([*known, *own]), changes)
        return self._planners[audience, own]

    def treatment(self, count: int, keywords: tuple[str, ...]) -> Treatment | None:
        is_vllms = self._library == VLLM
        author = callers.choosing_arguments(by_position=count > 0) if is_vllms else callers.direct(self._library)
        if author is UNSEEN and self.is_entry:  # A program may have Ray build its LLM, which vLLM never does.
            author = callers.behind()
        recipe = self.past.recipe(author, count, keywords) if self.past else None
        kept, names, defaults, steps = recipe or (count, (), {}, [])
        converts = author.release() if any(step.change.read for step in steps) else ""
        audience = self._audience(author, count, (*keywords, *names))
        if audience or names or defaults or converts:
            may_be_older = bool(self.planner.orders) and not author.ages[VLLM].is_firm
            return audience, kept, names, tuple(defaults.items()), converts, may_be_older
        return None

    def _audience(self, author: Package, count: int, keywords: tuple[str, ...]) -> Audience | None:
        library, has_old_data = self._library, not self._watched.isdisjoint(keywords)
        has_old_data |= bool(keywords and self.past and self.past.is_before(author.release()))
        if not (has_old_data or self.planner.added or (self._stable is not None and count > self._stable)):
            return None
        # An old keyword is of the nearest client, whichever code it has gone through since.
        caller = callers.behind(library) if has_old_data else author
        if caller.is_current(library):
            caller = author
        if caller.is_current(library):
            return None
        is_passed_on = not author.is_client and author.is_current(library)
        return caller.release(library), caller.ages[library].earliest, is_passed_on


def _fields(cls: Any) -> set[str]:
    return set(getattr(cls, "__struct_fields__", ()) or getattr(cls, "__pydantic_fields__", ()))


class Adapter:
    """On one function. ``bound`` is 1 if its first argument is an object or a class."""

    def __init__(self, bound: int) -> None:
        self.subjects: dict[Any, Subject] = {}

        @callers.untraced
        def decide(cls: Any, count: int, keywords: tuple[str, ...]) -> Treatment | None:
            return self.subject_of(cls).treatment(count, keywords) if self.subjects else None

        def call(wrapped: Function, cls: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
            try:
                return wrapped(*args, **kwargs)
            except TypeError as error:
                past = self.subject_of(cls).past if self.subjects else None
                is_own = str(error).startswith(f"{getattr(wrapped, '__qualname__', '')}() missing ")
                if past and is_own and not callers.direct().is_current() and (why := past.why_missing(str(error))):
                    error.args = (f"{error}. {why}",)
                raise

        def around(wrapped: Function, /, *args: Any, **kwargs: Any) -> Any:
            cls = (args[0] if isinstance(args[0], type) else type(args[0])) if bound and args else None
            treatment = decide(cls, len(args) - bound, tuple(kwargs))
            if treatment is None:
                return call(wrapped, cls, args, kwargs)
            audience, kept, names, defaults, converts, may_be_older = treatment
            if names and may_be_older and self.subject_of(cls).planner.old_order(args[bound:], kwargs):
                kept, names = len(args), ()  # The call's own shape says more than a date that is only the latest.
            kwargs = {**dict(zip(names, args[bound + kept :])), **dict(defaults), **kwargs}  # noqa: B905
            first, rest, attributes = args[:bound], args[bound : bound + kept], None
            if audience is not None:
                planner = self.subject_of(cls).planner_for(audience, cls)
                rest, kwargs, _, attributes = carry_out(planner.plan(rest, kwargs))
            result = call(wrapped, cls, (*first, *rest), kwargs)
            if attributes:
                vars(args[0]).update(attributes)
            past = self.subject_of(cls).past if converts else None
            return past.convert(converts, result) if past else result

        self.around = around

    def subject_of(self, cls: Any) -> Subject:
        for base in getattr(cls, "__mro__", ()):
            if base in self.subjects:
                return self.subjects[base]
        return next(iter(self.subjects.values()))

    def __reduce__(self) -> tuple[Any, ...]:
        """A client's wrapper may have copied our mark, and be pickled by value."""
        return tuple, ()


def adapter_of(owner: Any, name: str) -> Adapter | None:
    member = member_of(owner, name)[2]
    found = getattr(getattr(member, "__func__", member), _MARK, None)
    return found if isinstance(found, Adapter) and found.subjects else None


def adapt_calls(owner: Any, name: str, subject: Subject, edits: Edits) -> bool:
    """``owner`` is a module or a class. False for what cannot be wrapped, such as a kernel or an operator."""
    home, key, member = member_of(owner, name)
    function = getattr(member, "__func__", member)
    if not (inspect.isfunction(function) or hasattr(function, "cache_clear")) or vars(home).get("_is_protocol"):
        return False
    adapter = adapter_of(owner, name)
    if adapter is None:
        adapter = Adapter(int(isinstance(owner, type) and (not isinstance(member, staticmethod) or key == "__new__")))
        wrap(owner, name, adapter.around, edits)
        wrapper = vars(home)[key]
        setattr(getattr(wrapper, "__func__", wrapper), _MARK, adapter)
    else:
        edits.watch(home, key)
    adapter.subjects[owner] = subject
    edits.on_undo(lambda: adapter.subjects.pop(owner, None))
    return True
