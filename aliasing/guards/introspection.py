"""Shows the keywords of the release that is set for all code, to libraries that sift keywords by looking them up."""

import dataclasses
import inspect
import sys
from typing import Any

from aliasing.catalog.changed import Changed
from aliasing.guards.context import Context, place_of
from aliasing.patching.members import SHOWN
from aliasing.patching.wrappers import Function
from aliasing.plan.derived import literal
from aliasing.runtime.written_for import CURRENT, ORIGINS

_MARK = "_aliasing_shown"


class _OldField(dataclasses.Field[Any]):
    """A field to a client that lists a class's fields. To vLLM, ``asdict`` and subclasses it is a class variable."""

    __slots__ = ()

    @property
    def _field_type(self) -> Any:
        frame, is_field = sys._getframe(1).f_back, False
        if frame and frame.f_back and frame.f_code is dataclasses.fields.__code__:
            is_of_class = isinstance(frame.f_locals["class_or_instance"], type)
            is_field = is_of_class and ORIGINS.of(frame.f_back.f_globals).release != CURRENT
        return vars(dataclasses)["_FIELD" if is_field else "_FIELD_CLASSVAR"]

    @_field_type.setter
    def _field_type(self, value: Any) -> None:
        pass


def show_old_names(owner: Any, entry: Changed, wrapper: Function, context: Context) -> None:
    if vars(wrapper).setdefault(_MARK, mark := object()) is not mark:
        return
    method, release = entry.name * bool(entry.cls), ORIGINS.for_all().release
    then = context.deriver.signature_in(release, place_of(owner), method)
    is_class = isinstance(owner, type) and not method
    now = inspect.signature(owner if is_class else wrapper)
    old = (
        {name: next(iter(literal(then.defaults.get(name))), None) for name in then.names if name not in now.parameters}
        if then
        else {}
    )
    if not old:
        return
    vars(wrapper)["__signature__"] = _with(inspect.signature(wrapper), old)
    if not is_class:
        return
    if hasattr(owner, "__struct_fields__"):
        signature, plain = _with(now, old), type(owner).__mro__[1].__dict__["__signature__"]
        context.edits.set(
            type(owner), "__signature__", property(lambda cls: signature if cls is owner else plain.__get__(cls))
        )
    elif "__signature__" in vars(owner):
        context.edits.set(owner, "__signature__", _with(now, old))
    if fields := vars(owner).get("__dataclass_fields__"):
        context.edits.set(owner, "__dataclass_fields__", fields | {name: _field(name, old[name]) for name in old})
    if fields or hasattr(owner, "__struct_fields__"):
        context.edits.set(owner, "__annotations__", inspect.get_annotations(owner) | dict.fromkeys(old, SHOWN))


def _with(signature: inspect.Signature, old: dict[str, Any]) -> inspect.Signature:
    kind = inspect.Parameter.KEYWORD_ONLY
    more = [inspect.Parameter(name, kind, default=old[name]) for name in old if name not in signature.parameters]
    return inspect.Signature(
        sorted([*signature.parameters.values(), *more], key=lambda each: each.kind),
        return_annotation=signature.return_annotation,
    )


def _field(name: str, default: Any) -> Any:
    field = dataclasses.field(default=default, kw_only=True)
    field.name, field.type, field.__class__ = name, Any, _OldField
    return field
