"""Holds the keys that pydantic and msgspec decode to the rules for keywords. Both ignore unknown ones."""

import functools
import json
import sys
import typing
from collections.abc import Mapping
from typing import Any

from aliasing.general.context import Context
from aliasing.patching.callees import carry_out
from aliasing.patching.calls import Subject
from aliasing.patching.edits import Edits
from aliasing.patching.members import is_record
from aliasing.patching.wrappers import Function, wrap, wrapper_of
from aliasing.runtime import callers

_subjects: dict[type, Subject] = {}


def adapt_decoders(cls: type, subject: Subject, context: Context) -> None:
    edits = context.edits
    if not _subjects:
        edits.on_undo(_subjects.clear)
        _adapt_libraries(edits)
    _subjects[cls] = subject
    _leads_to_adapted.cache_clear()


def _adapt_libraries(edits: Edits) -> None:
    if pydantic := sys.modules.get("pydantic.main"):
        wrap(pydantic.BaseModel, "model_validate", _validate, edits)
        wrap(pydantic.BaseModel, "model_validate_json", _validate_json, edits)
    if adapters := sys.modules.get("pydantic.type_adapter"):
        wrap(adapters.TypeAdapter, "validate_python", _validate, edits)
        wrap(adapters.TypeAdapter, "validate_json", _validate_json, edits)
    if msgspec := sys.modules.get("msgspec"):
        for module in (msgspec.json, msgspec.msgpack):
            edits.rebind(module, "Decoder", _decoder_class(module.Decoder))
            edits.rebind(module, "decode", wrapper_of(module.decode, functools.partial(_decode, msgspec.convert)))
        edits.rebind(msgspec, "convert", wrapper_of(msgspec.convert, _convert))


def _is_wanted(kind: Any) -> bool:
    return isinstance(kind, typing.Hashable) and not callers.direct().is_current() and _leads_to_adapted(kind)


def _validate(wrapped: Function, owner: Any, *args: Any, **options: Any) -> Any:
    kind = owner if isinstance(owner, type) else owner._type
    return wrapped(owner, *([_current(args[0], kind), *args[1:]] if args and _is_wanted(kind) else args), **options)


def _validate_json(wrapped: Function, owner: Any, *args: Any, **options: Any) -> Any:
    kind = owner if isinstance(owner, type) else owner._type
    if args and _is_wanted(kind):
        try:
            old = json.loads(args[0])
        except (ValueError, TypeError):  # pydantic has its own words for that.
            old = None
        if (new := _current(old, kind)) is not old:
            args = (json.dumps(new), *args[1:])
    return wrapped(owner, *args, **options)


def _convert(wrapped: Function, data: Any, type: Any, **options: Any) -> Any:
    return wrapped(_current(data, type) if _is_wanted(type) else data, type, **options)


def _decode(convert: Function, wrapped: Function, data: Any, /, **options: Any) -> Any:
    if _is_wanted(kind := options.get("type")):
        old = wrapped(data)
        if (new := _current(old, kind)) is not old:
            return convert(new, **{name: options[name] for name in options.keys() & {"type", "strict", "dec_hook"}})
    return wrapped(data, **options)


def _decoder_class(real: Any) -> type:
    """msgspec's own cannot be changed or extended. This builds one of those, except for a type that has lost keys."""
    untyped, convert = real().decode, sys.modules["msgspec"].convert

    class Kind(type):
        def __instancecheck__(cls, value: object) -> bool:
            return isinstance(value, real) or type(value) is cls

    class Decoder(metaclass=Kind):
        def __new__(cls, *args: Any, **options: Any) -> Any:
            own = real(*args, **options)
            if not _is_wanted(own.type):
                return own
            decoder = super().__new__(cls)
            vars(decoder)["_own"] = own
            return decoder

        def __class_getitem__(cls, item: Any) -> type:
            return cls

        def __getattr__(self, name: str) -> Any:
            return getattr(vars(self)["_own"], name)

        def decode(self, data: Any) -> Any:
            old = untyped(data)
            if (new := _current(old, self.type)) is old:
                return self._own.decode(data)
            return convert(new, self.type, strict=self.strict, dec_hook=self.dec_hook)

        def decode_lines(self, data: Any) -> list[Any]:
            return [self.decode(line) for line in data.splitlines() if line.strip()]

    return Decoder


def _parts(kind: Any) -> dict[str, Any]:
    """The types of a class's fields, as far as they can be resolved."""
    if hasattr(kind, "model_validate"):
        return {name: field.annotation for name, field in kind.model_fields.items()}
    try:
        return typing.get_type_hints(kind) if isinstance(kind, type) and is_record(kind) else {}
    except NameError:  # It is imported only for type checkers, so no decoder can use it either.
        return {}


@functools.lru_cache(256)
def _leads_to_adapted(kind: Any) -> bool:
    seen = [kind]
    for each in seen:  # The list grows.
        if _subject_of(each):
            return True
        seen += [part for part in (*typing.get_args(each), *_parts(each).values()) if part not in seen]
    return False


def _subject_of(kind: Any) -> Subject | None:
    return next((_subjects[base] for base in getattr(kind, "__mro__", ()) if base in _subjects), None)


def _current(data: Any, kind: Any) -> Any:
    """The very same object if it has no old key. ``kind`` is a class, or a list, a dict or a union of such."""
    if not isinstance(data, list | tuple | Mapping) or not isinstance(kind, typing.Hashable):
        return data
    inner = next(
        (each for each in typing.get_args(kind) if isinstance(each, typing.Hashable) and _leads_to_adapted(each)), None
    )
    if inner and typing.get_origin(kind) not in (list, tuple, dict):
        return _current(data, inner)
    if not isinstance(data, Mapping):
        items = [_current(each, inner) for each in data]
        return data if all(old is new for old, new in zip(data, items, strict=True)) else items
    parts = _parts(kind)
    values = {key: _current(value, inner or parts.get(key)) for key, value in data.items()}
    if subject := _subject_of(kind):
        caller = callers.direct()
        planner = subject.planner_for((caller.release(), caller.ages["vllm"].earliest, False), kind)
        if not planner.lost.keys().isdisjoint(values):
            return carry_out(planner.plan((), values)).kwargs
    return data if all(values[key] is data[key] for key in data) else values
