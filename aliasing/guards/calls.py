"""Guards a function, a method or a constructor: for the keywords that it lacks, and for callers of other releases."""

import functools
import inspect
import sys
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal

from aliasing.catalog.changed import Changed
from aliasing.catalog.periods import Place
from aliasing.guards.callers import caller_of
from aliasing.guards.clients import Client
from aliasing.guards.context import Context
from aliasing.patching import structs
from aliasing.patching.callees import carry_out
from aliasing.patching.members import definer
from aliasing.patching.wrappers import Function, of_the_kind
from aliasing.runtime import notices
from aliasing.runtime.written_for import CURRENT, ORIGINS, RELAYS, Origin, package_of

if TYPE_CHECKING:
    from aliasing.guards.callee import Guarded

_GUARD = "_aliasing_guard"
_MOST_SHAPES = 256  # of calls, whose orders a guard keeps

#: What to do with a call: the release to plan its keywords for, how many arguments stay positional, keywords for the
#: rest, the defaults to add, and the release to convert its result for. It holds only constants, for the compiler.
Orders = tuple[str | None, int, tuple[str, ...], tuple[tuple[str, Any], ...], str]


class Guard:
    """On one function. Several classes may inherit it, each with a history of its own."""

    def __init__(self, function: Function, bound: int, context: Context) -> None:
        self._context = context
        self._entries: dict[Any, Changed] = {}
        self._guarded = functools.cache(self._describe)
        self.lost: frozenset[str] = frozenset()
        self.releases: frozenset[str] = frozenset()  # of the clients that mention it
        self.has_callers = False  # whether there are any, in a form that older compilers can trace
        self._decided: dict[object, Orders | Literal[False] | None] = {}

        @notices.untraced
        def decide(cls: Any, count: int, keywords: tuple[str, ...]) -> Orders | None:
            if not self.releases and self.lost.isdisjoint(keywords):  # Older compilers cannot trace these sets.
                return None
            return self._decide(caller_of(sys._getframe(1)), cls, count, keywords)

        def call(*args: Any, **kwargs: Any) -> Any:
            if not (self.has_callers or kwargs):
                return function(*args, **kwargs)
            cls = (args[0] if isinstance(args[0], type) else type(args[0])) if bound and args else None
            orders = decide(cls, len(args) - bound, tuple(kwargs))
            if orders is None:
                return function(*args, **kwargs)
            release, kept, names, defaults, converts = orders
            kwargs = {**dict(zip(names, args[bound + kept :])), **dict(defaults), **kwargs}  # noqa: B905
            first, rest, attributes = args[:bound], args[bound : bound + kept], None
            if release is not None:
                rest, kwargs, _, attributes = carry_out(self.owner(cls).planner(release).plan(rest, kwargs))
            result = function(*first, *rest, **kwargs)
            if attributes:
                vars(args[0]).update(attributes)
            return self.owner(cls).convert(converts, result) if converts else result

        self.wrapper = of_the_kind(function, call)
        vars(self.wrapper)[_GUARD] = self
        for name in ("cache_clear", "cache_info", "cache_parameters"):
            if hasattr(function, name):
                setattr(self.wrapper, name, getattr(function, name))

    def __reduce__(self) -> tuple[Any, ...]:
        """A client's wrapper may have copied our mark, and be pickled by value."""
        return tuple, ()

    def add(self, owner: Any, entry: Changed, release: str) -> None:
        self._entries.setdefault(owner, entry)
        self._decided.clear()
        self.lost |= set(entry.names)
        resolver = self._context.resolver
        if release and (entry.has_turned(resolver, release) or resolver.is_before(release)):
            self.releases, self.has_callers = self.releases | {release}, True

    def owner(self, cls: Any) -> "Guarded":
        known = (base for base in getattr(cls, "__mro__", ()) if base in self._entries)
        fields = getattr(cls, "__struct_fields__", ()) or getattr(cls, "__pydantic_fields__", ())
        return self._guarded(next(known, next(iter(self._entries))), self.lost.intersection(fields))

    def _describe(self, owner: Any, own_fields: frozenset[str]) -> "Guarded":
        from aliasing.guards.callee import Guarded

        return Guarded(owner, self._entries[owner], self._context, own_fields)

    def _decide(self, caller: Any, cls: Any, count: int, keywords: tuple[str, ...]) -> Orders | None:
        origin, doubt = ORIGINS.of(caller), ""
        if origin.release == CURRENT and package_of(caller) in RELAYS:  # It has lost whose call it is making.
            doubt = min(self.releases, key=self._context.resolver.catalog.rank, default="")
            origin = ORIGINS.for_all() if doubt and self.owner(cls).is_built_by_users else Origin("", "")
        else:
            doubt = ORIGINS.doubt(origin)
        if not (origin.is_known or doubt) and self.lost.isdisjoint(keywords):
            return None
        shape = origin, doubt, cls, count, keywords
        if (orders := self._decided.get(shape, False)) is False:
            guarded = self.owner(cls)
            orders = guarded.decide(origin, doubt, count, keywords)
            if len(self._decided) < _MOST_SHAPES and not guarded.may_be_unpickled(count, keywords):
                self._decided[shape] = orders
        return orders


def guard(module: ModuleType, entry: Changed, client: Client, context: Context) -> None:
    """Idempotent. What cannot be wrapped is left, with a warning where the client's calls may have changed meaning."""
    owner = vars(module)[entry.cls or entry.name]
    found = _on_class(owner, entry, context) if isinstance(owner, type) else _on_function(module, entry, context)
    if found:
        found.add(owner if isinstance(owner, type) else found.wrapper, entry, client.release)
    if client.origin.is_known or hasattr(owner, "model_validate") or "msgspec" in client.words:
        from aliasing.guards.around_calls import complete

        complete(
            Place(module.__name__, entry.cls or entry.name),
            owner,
            entry,
            found.wrapper if found else None,
            client,
            context,
        )


def _guard_of(function: Any, bound: int, context: Context) -> Guard | None:
    """None for what is no Python function, such as a kernel or an operator."""
    if isinstance(found := getattr(function, _GUARD, None), Guard) and found._context is context:
        return found
    is_plain = inspect.isfunction(function) or hasattr(function, "cache_clear")
    return Guard(function, bound, context) if is_plain else None


def _on_function(module: ModuleType, entry: Changed, context: Context) -> Guard | None:
    function = vars(module)[entry.name]
    found = _guard_of(function, 0, context)
    if found and not hasattr(function, _GUARD):
        context.edits.rebind(module, entry.name, found.wrapper)
        for client in context.clients.values():  # It may have imported it before it was known to be old.
            client.rebind(function, found.wrapper)
    return found


def _on_class(cls: type, entry: Changed, context: Context) -> Guard | None:
    name, home = entry.name, definer(cls, entry.name)
    if not entry.cls and hasattr(cls, "__struct_fields__"):
        if not structs.is_adaptable(cls):
            return None
        name, home, member = "__call__", type(cls), structs.builder(cls)
    else:
        if not entry.cls:
            home = definer(cls, name := "__new__" if issubclass(cls, tuple) else "__init__")
        if home is None or vars(home).get("_is_protocol"):
            return None
        member = vars(home)[name]
        if not home.__module__.startswith("vllm."):  # Another library's is shared with classes that are not vLLM's.
            home = cls if hasattr(cls, "model_validate") else None
    kind = type(member) if isinstance(member, staticmethod | classmethod) else None
    function = member.__func__ if kind else member
    found = home and _guard_of(function, int(kind is not staticmethod or name == "__new__"), context)
    if found and not hasattr(function, _GUARD):
        context.edits.set(home, name, kind(found.wrapper) if kind else found.wrapper)
    return found or None
