"""A client's subclass of one of vLLM's classes, as it is defined: would vLLM still call each of its overrides?

What is put on the class holds only text and functions, since a class may be pickled by value on its way to a worker.
"""

import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType, MethodType
from typing import Any, NoReturn

from aliasing import environment
from aliasing.catalog import changed
from aliasing.catalog.changed import ALIASED, CALL, IDLE, METHOD, RENAMED, Changed
from aliasing.catalog.periods import Place
from aliasing.general import bridging, fitting
from aliasing.general.context import Context, place_of
from aliasing.general.members import Use, add_member, message_of
from aliasing.general.texts import calls_method
from aliasing.imports.locate import is_running
from aliasing.libraries import ON_DEMAND
from aliasing.libraries.vllm.stand_ins import writes
from aliasing.patching.fields import raising
from aliasing.patching.members import definer
from aliasing.plan.releases import release_key
from aliasing.runtime import notices
from aliasing.runtime.packages import PACKAGES, Package


def review(cls: type, context: Context) -> None:
    if _is_current(cls):
        return
    own = [base for base in cls.__mro__ if not _is_current(base)]
    names = {name for base in own for name in vars(base)} - context.adapted
    author = PACKAGES.of_class(cls)
    entries = entries_of(cls, context)
    renamed = {
        entry.name
        for base, entry in entries
        if entry.kind == RENAMED and any(definer(base, name) for name in entry.names)
    }
    for base, entry in entries:
        if entry.name not in names or entry.kind == CALL or not author.may_use(_last_in(cls, entry, context)):
            continue
        if any(each.name == entry.name and each.by_hook for each in context.declared(base)):
            continue
        is_there = any(definer(each, entry.name) for each in cls.__mro__ if _is_vllms(each))
        if is_there != (entry.kind in (IDLE, ALIASED)) or is_still_called(cls, base, entry):
            continue
        if entry.kind == ALIASED or (entry.kind == RENAMED and entry.name in renamed):
            _bridge(cls, base, entry, context)
        elif entry.kind in (METHOD, RENAMED, IDLE) and entry.name not in renamed and not _calls_it(own, entry.name):
            _refuse_or_warn(cls, base, entry, own)
    fit_methods(cls, own, entries, context)


def fit_methods(cls: type, own: list[type], entries: list[tuple[type, Changed]], context: Context) -> None:
    """``own`` are those of its classes that are a client's."""
    for base, entry in (each for each in entries if each[1].kind == CALL):
        name = entry.name if entry.cls else "__init__"
        home, theirs = definer(cls, name), definer(base, name)
        if home and home in own and theirs:
            wrapper = fitting.fitted(vars(home)[name], vars(theirs)[name], home, base, name, context)
            if wrapper is not None:
                setattr(home, name, wrapper)


def entries_of(cls: type, context: Context) -> list[tuple[type, Changed]]:
    """Of each of vLLM's classes that it is or extends, the nearest first."""
    return [(base, entry) for base in cls.__mro__ for entry in _entries(base, context)]


def is_still_called(cls: type, base: type, entry: Changed) -> bool:
    """Whether a class of vLLM's that is nearer than ``base`` defines the method, and so has a history of its own."""
    nearer = cls.__mro__[: cls.__mro__.index(base)]
    held = (vars(each).get(entry.name) for each in nearer if _is_vllms(each))
    return entry.kind in (IDLE, ALIASED) and any(each and author_of(each) is None for each in held)


def author_of(value: Any) -> Package | None:
    """The client whose class, function, method or property this is, under any decorators of others."""
    if isinstance(value, type):
        package = PACKAGES.of_own(value)
        return package if package and package.is_client else None
    while isinstance(value, FunctionType | MethodType | staticmethod | classmethod | property | functools.partial):
        package = PACKAGES.of(value.__globals__) if isinstance(value, FunctionType) else None
        if package and package.is_client:
            return package
        inner = (getattr(value, name, None) for name in ("__func__", "fget", "func", "__wrapped__"))
        value = next(filter(None, inner), None)
    return None


def way_out(cls: type) -> str:
    name = f"{cls.__module__}.{cls.__name__}" if _is_vllms(cls) else ON_DEMAND
    return f"To run without it, set ALIASING_EXCLUDE={name}."


def _last_in(cls: type, entry: Changed, context: Context) -> str:
    """One of vLLM's subclasses may have kept a member for longer than the class that introduced it."""
    lost = (context.deriver.history.lost_members(place_of(base)) for base in cls.__mro__ if _is_vllms(base))
    return max((each.get(entry.name, entry.last) for each in lost), key=release_key, default=entry.last)


def _is_vllms(cls: type) -> bool:
    return cls.__module__.startswith("vllm.")


def _is_current(cls: type) -> bool:
    package = PACKAGES.of_own(cls)
    return package is None or package.is_current()


def _entries(base: type, context: Context) -> Iterator[Changed]:
    if _is_vllms(base) and not environment.excludes(f"{base.__module__}.{base.__name__}"):
        found = [
            *context.renames.get(base.__module__, ()),
            *changed.entries(context.resolver, base.__module__, f"{base.__name__},"),
        ]
        yield from (entry for entry in found if (entry.cls or entry.name) == base.__name__)
    elif writes.is_served(base):  # It has only some of the methods of the class that it stands for.
        history, place = context.deriver.history, Place.parse(writes.declaration_of(base.__name__).target.path)
        lasts = {
            fact.member: fact.last for fact in sorted(history.facts(place), key=lambda fact: fact.last) if fact.text
        }
        for name in (name for name in lasts if name.isidentifier() and not definer(base, name)):
            yield Changed(name, base.__name__, METHOD, history.release(lasts[name]))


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
        bridging.bridge(cls, name, new, is_still_there=entry.kind == ALIASED)
        if entry.kind == RENAMED:
            add_member(base, entry, context, Use())


def _refuse_or_warn(cls: type, base: type, entry: Changed, own: list[type]) -> None:
    heirs = [name for name in entry.names if definer(base, name)]
    home = definer(cls, entry.name)
    member = home and vars(home)[entry.name]
    function = (
        member.fget if entry.kind == IDLE and isinstance(member, property) else getattr(member, "__func__", member)
    )
    if home is None or home not in own or not isinstance(function, FunctionType):
        return
    if any(name in vars(each) for each in own for name in heirs):
        return
    label = f"{home.__name__}.{entry.name}"
    author, is_private = PACKAGES.of_class(home), entry.name.startswith("_")
    if (is_private or entry.kind == IDLE) and calls_method(author, entry.name):
        return
    what = "vLLM last called" if entry.kind == IDLE else "was last"
    start = f"{label} overrides a method that {what} in release {entry.last}, so vLLM never calls it"
    # Any other may only have answered a question that vLLM no longer asks, or be called by torch.
    has_changed_vllm = (is_private or _extends(function, entry.name)) and not _only_answers(function)
    is_meant = author.predates(entry.last) and has_changed_vllm and entry.name != "forward"

    def warn(kind: type) -> None:
        notices.legacy_use(label, message=f"{start}.", always_warn=True)

    if heirs and (is_meant or not is_private):
        message = f"{start}. Define {heirs[-1]}, which came as it went and has another contract."
        _refuse(cls, heirs[-1], message, is_optional=bool(vars(base).get("_is_protocol")))
    elif is_meant:
        _before_building(cls, raising(TypeError, f"{start}. {way_out(base)}"))
    elif is_running(sys.modules.get(cls.__module__)):  # A library defines classes that this program may never use.
        _before_building(cls, warn)
    else:
        warn(cls)


def _only_answers(function: FunctionType) -> bool:
    """Whether it gives a truth value or a constant."""
    inner = inspect.unwrap(function)
    is_constant = isinstance(inner, FunctionType) and not inner.__code__.co_names and not inner.__code__.co_freevars
    return is_constant or function.__annotations__.get("return") in (bool, "bool")


def _extends(function: FunctionType, name: str) -> bool:
    """Whether it calls the method that it overrides."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    return _mentions(code, "super") and _mentions(code, name)


def _refuse(cls: type, heir: str, message: str, *, is_optional: bool) -> None:
    """Once it is used: a class that is only defined does no harm, and may yet be given the method.

    A protocol is for a feature that may be off, such as an encoder's CUDA graphs, so there only the call is refused.
    """

    def refusal(*args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError(message)

    setattr(cls, heir, refusal)
    if not is_optional:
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
