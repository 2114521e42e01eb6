"""A client's subclass of one of vLLM's classes, as it is defined: would vLLM still call each of its overrides?

What is put on the class holds only text and functions, since a class may be pickled by value on its way to a worker.
"""

import inspect
import sys
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType
from typing import Any, NoReturn

from aliasing.catalog import changed
from aliasing.catalog.changed import CALL, METHOD, RENAMED, Changed
from aliasing.general import fitting
from aliasing.general.context import Context, place_of
from aliasing.general.members import add_member, message_of
from aliasing.imports.locate import is_running
from aliasing.patching.members import definer
from aliasing.plan.releases import release_key
from aliasing.runtime import notices
from aliasing.runtime.packages import PACKAGES


def review(cls: type, context: Context) -> None:
    if _is_current(cls):
        return
    own = [base for base in cls.__mro__ if not _is_current(base)]
    names = {name for base in own for name in vars(base)} - context.adapted
    author = PACKAGES.of_class(cls)
    entries = [(base, entry) for base in cls.__mro__ for entry in _entries(base, context)]
    renamed = {
        entry.name
        for base, entry in entries
        if entry.kind == RENAMED and any(definer(base, name) for name in entry.names)
    }
    for base, entry in entries:
        is_lost = entry.name in names and not any(definer(each, entry.name) for each in cls.__mro__ if _is_vllms(each))
        if not is_lost or entry.kind == CALL or not author.may_use(_last_in(cls, entry, context)):
            continue
        if any(each.name == entry.name and each.by_hook for each in context.declared(base)):
            continue
        if entry.kind == RENAMED and entry.name in renamed:
            _bridge(cls, base, entry, context)
        elif entry.kind in (METHOD, RENAMED) and entry.name not in renamed and not _calls_it(own, entry.name):
            _refuse_or_warn(cls, base, entry, own)
    for base, entry in entries:
        name = entry.name if entry.cls else "__init__"
        home = definer(cls, name) if entry.kind == CALL and not name.startswith("forward") else None
        if home in own and not context.is_adapted(base, name):
            past = context.deriver.history.signatures(place_of(base), entry.name if entry.cls else "")
            offered = {each.name for each in context.declared(base, name) if each.form == "offered"}
            fitting.fit(home, name, base, past, offered)


def _last_in(cls: type, entry: Changed, context: Context) -> str:
    """One of vLLM's subclasses may have kept a member for longer than the class that introduced it."""
    lost = (context.deriver.history.lost_members(place_of(base)) for base in cls.__mro__ if _is_vllms(base))
    return max((each.get(entry.name, entry.last) for each in lost), key=release_key)


def _is_vllms(cls: type) -> bool:
    return cls.__module__.startswith("vllm.")


def _is_current(cls: type) -> bool:
    package = PACKAGES.of_own(cls)
    return package is None or package.is_current()


def _entries(base: type, context: Context) -> Iterator[Changed]:
    if _is_vllms(base):
        found = [
            *context.renames.get(base.__module__, ()),
            *changed.entries(context.resolver, base.__module__, f"{base.__name__},"),
        ]
        yield from (entry for entry in found if (entry.cls or entry.name) == base.__name__)


def _is_overridden(cls: type, new: str, old: str) -> bool:
    """Whether the class has the new name from no further up than the old one. Then it is current."""
    order, homes = cls.__mro__.index, (definer(cls, new), definer(cls, old))
    return bool(homes[0] and homes[1] and not _is_vllms(homes[0]) and order(homes[0]) <= order(homes[1]))


def _bridge(cls: type, base: type, entry: Changed, context: Context) -> None:
    new, home = next((name for name in entry.names[::-1] if definer(base, name)), None), definer(cls, entry.name)
    if (
        new
        and home
        and not any(_is_overridden(cls, name, entry.name) for name in entry.names[entry.names.index(new) :])
    ):
        notices.legacy_use(f"{cls.__name__}.{entry.name}", new, message=message_of(entry, new))
        earlier = (name for name in entry.names[::-1] if _is_overridden(cls, name, entry.name))
        name = next(earlier, entry.name)  # It may have been written for several releases, all of them past.
        setattr(cls, new, vars(definer(cls, name))[name])
        add_member(base, entry, context)


def _refuse_or_warn(cls: type, base: type, entry: Changed, own: list[type]) -> None:
    heirs = [name for name in entry.names if definer(base, name)]
    home = definer(cls, entry.name)
    if home is None or not isinstance(
        getattr(vars(home)[entry.name], "__func__", vars(home)[entry.name]), FunctionType
    ):
        return
    if any(name in vars(each) for each in own for name in heirs):
        return
    label = f"{home.__name__}.{entry.name}"
    start = f"{label} overrides a method that was last in release {entry.last}, so vLLM never calls it"

    def warn(kind: type) -> None:
        notices.legacy_use(label, message=f"{start}.", always_warn=True)

    if heirs:
        _refuse(cls, heirs[-1], f"{start}. Define {heirs[-1]}, which came as it went and has another contract.")
    elif is_running(sys.modules.get(cls.__module__)):  # A library defines classes that this program may never use.
        _before_building(cls, warn)
    else:
        warn(cls)


def _refuse(cls: type, heir: str, message: str) -> None:
    """Once it is used: a class that is only defined does no harm, and may yet be given the method."""

    def refusal(*args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError(message)

    setattr(cls, heir, refusal)
    _before_building(cls, lambda kind: inspect.getattr_static(kind, heir) is refusal and refusal())


def _before_building(cls: Any, action: Callable[[type], object]) -> None:
    """Not in ``__init__``, which a dataclass would then not be given."""
    build = cls.__new__

    def __new__(kind: Any, *args: Any, **kwargs: Any) -> Any:
        action(kind)
        return build(kind) if build is object.__new__ else build(kind, *args, **kwargs)

    vars(__new__)["__wrapped__"] = cls.__init__  # For the class's signature.
    cls.__new__ = staticmethod(__new__)


def _calls_it(classes: list[type], name: str) -> bool:
    """Whether another of its methods does. Then it is the class's own, whatever vLLM once had of that name."""
    members = (member for cls in classes for key, member in vars(cls).items() if key != name)
    functions = (
        getattr(member, "__func__", getattr(member, "fget", member))
        for member in members
        if isinstance(member, FunctionType | staticmethod | classmethod | property)
    )
    return any(_mentions(getattr(inspect.unwrap(each), "__code__", None), name) for each in functions if callable(each))


def _mentions(code: object, name: str) -> bool:
    return isinstance(code, CodeType) and (
        name in code.co_names or any(_mentions(each, name) for each in code.co_consts)
    )
