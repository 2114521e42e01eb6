"""Methods that a client assigns to one of vLLM's classes, or to an object of one. Each is treated as an override is.

Python tells nobody of an assignment to a class. So what a class holds is compared with what it held: when it builds an
object, when an engine is configured, and when a request reaches the engine or a worker.
"""

import time
from collections.abc import Callable, Iterable, Mapping
from types import FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from aliasing.catalog.changed import ALIASED, CALL, FIELD, IDLE, MEMBER, METHOD, RENAMED, Changed
from aliasing.general import bridging, fitting, overrides
from aliasing.general.context import Context
from aliasing.general.members import message_of
from aliasing.general.texts import calls_method
from aliasing.libraries.homes import find
from aliasing.patching.edits import ABSENT
from aliasing.patching.members import Member, definer, is_record
from aliasing.patching.wrappers import Function, intercept, member_of, wrap
from aliasing.runtime import callers, notices
from aliasing.runtime.packages import Package
from aliasing.runtime.setting_up import SETTING_UP

#: Each method before which all is compared. A worker may have been patched by a call that it was sent.
_MOMENTS = (
    ("vllm.engine.arg_utils:EngineArgs", "create_engine_config"),
    ("vllm.v1.engine.processor:Processor", "process_inputs"),
    ("vllm.v1.worker.gpu_worker:Worker", "execute_model"),
)
#: Code with no source to read has every changed method watched. Comparing so many takes at most this share of the time.
_MANY, _SHARE = 2000, 0.01


class _Bridge(NamedTuple):
    name: str
    before: Any
    after: Any


class Patched:
    def __init__(self, context: Context) -> None:
        self._context = context
        #: For each class, what it last held under each name that is watched.
        self._seen: dict[type, dict[str, Any]] = {}
        self._originals: dict[tuple[type, str], Any] = {}
        self._bridges: dict[tuple[type, str], _Bridge] = {}
        self._refusals: dict[tuple[type, str], str] = {}
        #: Each is made at every moment, until it has passed.
        self.checks: list[Callable[[], None]] = []
        self._count, self._resume_at = 0, 0.0
        self._built: set[type] = set()
        self._hooked: set[tuple[type, str]] = set()
        self._moments = [(find(path, context.resolver)[0], method) for path, method in _MOMENTS]

    def watch(self, cls: type, names: set[str], *, is_named: bool) -> None:
        """``is_named`` is whether a client mentions the class."""
        for name in names.difference(self._seen.setdefault(cls, {})):
            self._count += 1
            self._look(cls, name)
        if is_named:
            self._watch_building(cls)

    def add_moments(self, loaded: Mapping[str, ModuleType]) -> None:
        """Once there is something to compare."""
        for place, method in self._moments if self._seen or self.checks else ():
            cls = vars(loaded[place.module]).get(place.name) if place.module in loaded else None
            if isinstance(cls, type) and self._is_new(cls, method):
                wrap(cls, method, self._before_work, self._context.edits)

    def _is_new(self, cls: type, method: str) -> bool:
        is_new = (cls, method) not in self._hooked
        self._hooked.add((cls, method))
        return is_new

    def _watch_building(self, cls: type) -> None:
        home, key, member = member_of(cls, "")
        is_own = key == "__init__" and key in vars(home) and isinstance(member, FunctionType)
        if is_own and not vars(home).get("_is_protocol") and self._is_new(home, key):

            @callers.untraced
            def building(kind: type) -> None:
                self._built.update(kind.__mro__)
                self._compare(kind.__mro__)

            def init(wrapped: Function, instance: Any, /, *args: Any, **kwargs: Any) -> Any:
                building(type(instance))
                return wrapped(instance, *args, **kwargs)

            wrap(cls, "", init, self._context.edits)

    def watch_objects(self, cls: type) -> None:
        """This slows each assignment to them, so it is only for a name that a client's source assigns to."""
        if is_record(cls) or vars(cls).get("_is_protocol") or not self._is_new(cls, "__setattr__"):
            return
        names = self._seen[cls]

        def around(wrapped: Function, instance: Any, name: str, value: Any) -> None:
            if name in names and callable(value):
                value = self._assigned(wrapped, instance, name, value)
            wrapped(instance, name, value)

        intercept(cls, "__setattr__", around, self._context.edits)

    def _before_work(self, wrapped: Function, /, *args: Any, **kwargs: Any) -> Any:
        while self.checks:
            self.checks[0]()
            del self.checks[:1]
        step = args[1] if len(args) > 1 else kwargs.get("scheduler_output")
        if getattr(step, "scheduled_new_reqs", True) and (start := time.monotonic()) >= self._resume_at:
            self._compare(list(self._seen))
            if self._count > _MANY:
                self._resume_at = start + (time.monotonic() - start) / _SHARE
        return wrapped(*args, **kwargs)

    def _compare(self, classes: Iterable[type]) -> None:
        for cls in classes:
            namespace = vars(cls)
            for name, value in list(self._seen.get(cls, {}).items()):
                if namespace.get(name, ABSENT) is not value:
                    self._look(cls, name)
                if self._refusals and cls in self._built and (cls, name) in self._refusals:
                    raise TypeError(self._refusals[cls, name])

    def _look(self, cls: type, name: str) -> None:
        """At what has come to be there, which may be vLLM's own again."""
        with SETTING_UP:
            self._refusals.pop((cls, name), None)
            bridge = self._bridges.pop((cls, name), None)
            if bridge and vars(cls).get(bridge.name) is bridge.after:
                delattr(cls, bridge.name) if bridge.before is ABSENT else setattr(cls, bridge.name, bridge.before)
            value = vars(cls).get(name, ABSENT)
            author = overrides.author_of(value)
            if author is None and name in self._seen[cls] and _is_data(value) and self._original(cls, name) is None:
                self._warn_of_value(cls, name)
            elif author is None:
                self._originals[cls, name] = value
            elif not author.is_current():
                self._treat(cls, name, author)
            self._seen[cls][name] = vars(cls).get(name, ABSENT)

    def _warn_of_value(self, cls: type, name: str) -> None:
        """Nothing shows whose it is."""
        for base, entry in self._entries(cls, name):
            if entry.kind in (FIELD, MEMBER, METHOD, RENAMED) and not self._context.is_adapted(base, name):
                label, history = f"{cls.__name__}.{name}", message_of(entry, next(iter(entry.names), ""))
                message = f"{history} vLLM ignores what has been assigned to {label}."
                notices.legacy_use(f"{label} = …", message=message, always_warn=True)

    def _treat(self, cls: type, name: str, author: Package) -> None:
        self._fit(cls, name, self._original(cls, name))
        entry, heir = self._loss(cls, name, author)
        if entry is None:
            return
        if entry.kind in (RENAMED, ALIASED) and heir:
            before = vars(cls).get(heir, ABSENT)
            notices.legacy_use(f"{cls.__name__}.{name} = …", heir, message=message_of(entry, heir))
            original = self._original(cls, heir)
            bridging.bridge(cls, name, heir, is_still_there=entry.kind == ALIASED)
            self._fit(cls, heir, original)
            self._bridges[cls, name] = _Bridge(heir, before, vars(cls)[heir])
        elif message := _warn(cls, entry, heir, author):
            self._refusals[cls, name] = message
            self._watch_building(cls)

    def _fit(self, cls: type, name: str, original: Any) -> None:
        fitted = self._fitted(cls, name, vars(cls)[name], original)
        if fitted is not None:
            setattr(cls, name, fitted)

    def _fitted(self, cls: type, name: str, member: Any, original: Any) -> Any:
        base = next((base for base, entry in self._entries(cls, name) if entry.kind == CALL), None)
        return base and fitting.fitted(member, original, cls, base, name, self._context)

    def _original(self, cls: type, name: str) -> Any:
        """What vLLM has there, whatever has replaced it."""
        held = (self._originals.get((base, name), vars(base).get(name, ABSENT)) for base in cls.__mro__)
        own = (each for each in held if each is not ABSENT and not isinstance(each, Member))
        return next((each for each in own if overrides.author_of(each) is None), None)

    def _entries(self, cls: type, name: str) -> list[tuple[type, Changed]]:
        entries = overrides.entries_of(cls, self._context)
        return [(base, entry) for base, entry in entries if (entry.name if entry.cls else "__init__") == name]

    def _loss(self, cls: type, name: str, author: Package) -> tuple[Changed | None, str]:
        """Why vLLM no longer calls it, and its successor. A client that has replaced that too knows of the change."""
        is_there = self._original(cls, name) is not None
        for base, entry in self._entries(cls, name):
            is_lost = entry.kind in ((IDLE, ALIASED) if is_there else (MEMBER, METHOD, RENAMED))
            if is_lost and author.may_use(entry.last) and not self._context.is_adapted(base, name):
                heir = next((each for each in entry.names[::-1] if definer(cls, each)), "")
                is_known = heir and overrides.author_of(vars(cls).get(heir)) is author
                return (None, "") if is_known or overrides.is_still_called(cls, base, entry) else (entry, heir)
        return None, ""

    def _assigned(self, setter: Function, instance: Any, name: str, value: Any) -> Any:
        """What an object is to hold."""
        cls, author = type(instance), overrides.author_of(value)
        if author is None or author.is_current() or not callers.direct().is_client:
            return value
        entry, heir = self._loss(cls, name, author)
        if entry and entry.kind == RENAMED and heir:
            notices.legacy_use(f"{cls.__name__}.{name} = …", heir, message=message_of(entry, heir))
            setter(instance, heir, self._fitted_to_object(cls, heir, value))
        elif entry and (message := _warn(cls, entry, heir, author)):
            raise TypeError(message)
        return self._fitted_to_object(cls, name, value)

    def _fitted_to_object(self, cls: type, name: str, value: Any) -> Any:
        is_bound = isinstance(value, MethodType)
        member = value.__func__ if is_bound else staticmethod(value)
        fitted = self._fitted(cls, name, member, self._original(cls, name))
        return value if fitted is None else MethodType(fitted, value.__self__) if is_bound else fitted.__func__


def _is_data(value: Any) -> bool:
    return value is not ABSENT and not hasattr(type(value), "__get__")


def _warn(cls: type, entry: Changed, heir: str, author: Package) -> str:
    """Gives the message to refuse it with, unless its release is unknown or it may be for the client's own use."""
    label = f"{cls.__name__}.{entry.name}"
    message = f"{message_of(entry, heir)} So vLLM never calls what {author.name} has assigned to {label}."
    if calls_method(author, entry.name):
        return ""
    notices.legacy_use(f"{label} = …", message=message, always_warn=True)
    return f"{message} {overrides.way_out(cls)}" if author.predates(entry.last) else ""
