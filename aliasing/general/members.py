"""Makes a member that a class has lost, and that no declaration covers, say what became of it."""

import enum
import functools
import inspect
from typing import Any, NamedTuple, NoReturn

from aliasing.catalog.changed import ALIASED, FIELD, IDLE, MEMBER, RENAMED, Changed
from aliasing.general.context import Context, place_of
from aliasing.libraries import ON_DEMAND
from aliasing.patching import fields, members
from aliasing.patching.callees import planner_for
from aliasing.patching.members import Field, Member, definer, hasattr_static, is_record
from aliasing.runtime import callers, notices


class Use(NamedTuple):
    """What a client's source may do with a name."""

    is_assigned: bool = False
    is_read_from_class: bool = False


def add_member(cls: type, entry: Changed, context: Context, use: Use) -> None:
    name, heir, edits = entry.name, _heir(cls, entry), context.edits
    declared = [each for each in context.declared(cls) if each.name == name and each.form != "default"]
    if definer(cls, name) or vars(cls).get("_is_protocol"):  # A protocol would demand it.
        return
    if is_record(cls) and any(each.target.patch == ON_DEMAND and not each.by_hook for each in declared):
        planned = (each for each in context.declared(cls) if each.target.patch == ON_DEMAND)
        fields.add_fields(cls, planner_for(cls, planned), (), edits)
    refused = next((each for each in declared if each.form == "attribute" and each.action == "refuse"), None)
    if refused and use.is_read_from_class and name not in vars(cls):  # Only then, since ``dir`` of the class lists it.
        members.add(cls, Member(name, refused.last, fields.raising(AttributeError, refused.message)), edits)
    is_written = use.is_assigned and entry.kind == MEMBER and not is_layer(cls)
    was_only_read = is_written and type(vars(cls).get(name)) is Member  # by an earlier client
    if (name in vars(cls) and not was_only_read) or any(each.by_hook or each.form == "attribute" for each in declared):
        return
    if name in context.adapted:
        entry = entry._replace(kind=MEMBER)
    message = message_of(entry, heir)
    if entry.kind == RENAMED and heir:
        members.add(cls, Member(name, entry.last, _forwarding(entry, heir)), edits)
        return
    refuse = _refusing(entry, message)
    if entry.kind == FIELD or is_written or (entry.kind == MEMBER and is_record(cls)):
        if was_only_read or not hasattr_static(cls, name):
            write = functools.partial(_assign, cls, entry, message, context)
            members.add(cls, Field(name, entry.last, refuse, write), edits)
    elif entry.kind != MEMBER or not is_layer(cls):  # A layer's own attributes come by way of __getattr__.
        members.add(cls, Member(name, entry.last, refuse), edits)
    elif use.is_read_from_class:
        members.add(cls, members.OfLayerClass(name, entry.last, refuse), edits)
    if isinstance(cls, enum.EnumMeta) and hasattr(type(cls), "__getattr__"):
        if members.MESSAGES not in vars(type(cls)):
            cls.__class__ = type(type(cls).__name__, (type(cls),), {})
        members.explain(type(cls), name, entry.last, message, edits)
    elif definer(cls, "__getattr__"):
        members.explain(cls, name, entry.last, message, edits, is_method=entry.kind != MEMBER)


def _refusing(entry: Changed, message: str) -> members.Reader:
    """``getattr`` with a default and ``hasattr`` swallow the error, and old code then takes another path."""

    @callers.untraced
    def report_probe(owner: type) -> None:
        lookup = inspect.unwrap(getattr(owner, "__getattr__", len))
        may_be_found = lookup.__module__.partition(".")[0] not in ("aliasing", "builtins", "torch")
        if not may_be_found and callers.is_probing(entry.name, entry.names) and callers.direct().predates(entry.last):
            advice = "This probe for it now finds nothing."
            notices.legacy_use(f"{entry.cls}.{entry.name}?", message=f"{message} {advice}", always_warn=True)

    def read(instance: Any, owner: type) -> NoReturn:
        report_probe(owner)
        raise AttributeError(message)

    return read


def _forwarding(entry: Changed, new: str) -> members.Reader:
    old, label, message = entry.name, f"{entry.cls}.{entry.name}", message_of(entry, new)

    def read(instance: Any, owner: type) -> Any:
        notices.legacy_use(label, new, message=message)
        # Past an override of the old name, only super() leads here. It wants what that override replaced.
        overriding = [cls for cls in owner.__mro__ if old in vars(cls) and not isinstance(vars(cls)[old], Member)]
        target = owner if instance is None else instance
        return getattr(super(overriding[-1], target) if overriding else target, new)

    return read


def _assign(cls: type, entry: Changed, message: str, context: Context, instance: Any, value: Any) -> None:
    """What was a keyword is refused. A subclass, or a note that a plugin keeps there, only gets a warning."""
    keywords = context.deriver.keywords(place_of(cls), "", ()) if entry.kind == FIELD or is_record(cls) else ()
    keyword = next((each for each in keywords if each.name == entry.name), None)
    is_default, is_vllms = bool(keyword and keyword.is_harmless(value)), type(instance).__module__.startswith("vllm.")
    message = f"{message} vLLM ignores its value."
    if keyword and not is_default and is_vllms:
        raise TypeError(message)
    notices.legacy_use(f"{entry.cls}.{entry.name}", message=message, always_warn=not is_default)
    if not (is_default and is_vllms):
        members.store(instance, entry.name, value)


def message_of(entry: Changed, heir: str) -> str:
    if entry.kind in (IDLE, ALIASED):
        start = f"vLLM last called {entry.cls}.{entry.name} in release {entry.last}"
        return f"{start}; it now calls {heir}." if heir else f"{start}."
    start = f"{entry.cls}.{entry.name} was last in release {entry.last}"
    if entry.kind == RENAMED and heir:
        return f"{start}; it is now {heir}."
    if heir:
        return f"{start}; {heir} came as it went, and may be its successor."
    return f"{start}, and has no known successor."


def is_layer(cls: type) -> bool:
    return any(base.__module__ == "torch.nn.modules.module" for base in cls.__mro__)


def _heir(cls: type, entry: Changed) -> str:
    """The newest that this vLLM has."""
    if not entry.names:
        return ""
    has = (name for name in entry.names[::-1] if definer(cls, name) or name in vars(cls).get("__annotations__", ()))
    return next(has, entry.names[0] if entry.kind != RENAMED else "")
