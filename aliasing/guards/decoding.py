"""Holds the keys that pydantic and msgspec decode to the rules for keywords. Both ignore unknown ones."""

import json
import sys
import typing
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from aliasing.guards.clients import Client
from aliasing.guards.context import Context
from aliasing.patching.callees import carry_out
from aliasing.patching.wrappers import Function, wraps
from aliasing.runtime.written_for import ORIGINS

if TYPE_CHECKING:
    from aliasing.guards.callee import Guarded

_MARK = "_aliasing_decoded"


def is_decoded(cls: type, client: Client) -> bool:
    is_record = hasattr(cls, "__struct_fields__") or hasattr(cls, "__dataclass_fields__")
    return hasattr(cls, "model_validate") or (is_record and "msgspec" in client.words)


def guard_decoders(cls: type, describe: Callable[[], "Guarded"], client: Client, context: Context) -> None:
    is_model = hasattr(cls, "model_validate")
    if _MARK not in vars(cls):
        context.edits.set(cls, _MARK, staticmethod(describe))
        for name, read in (("model_validate", _as_it_is), ("model_validate_json", _from_json)) if is_model else ():
            context.edits.set(cls, name, classmethod(_validating(getattr(cls, name).__func__, read)))
    if not is_model and (msgspec := sys.modules.get("msgspec")):
        for module, name in ((msgspec, "convert"), (msgspec.json, "decode"), (msgspec.msgpack, "decode")):
            if not hasattr(function := getattr(module, name), _MARK):
                context.edits.set(
                    module, name, _decoding(function, getattr(msgspec.convert, "__wrapped__", msgspec.convert))
                )
            wrapper = getattr(module, name)
            client.rebind(wrapper.__wrapped__, wrapper)


def _as_it_is(data: Any) -> Any:
    return data


def _from_json(text: Any) -> Any:
    try:
        return json.loads(text)
    except (ValueError, TypeError):  # pydantic has its own words for that.
        return None


def _validating(validate: Function, read: Function) -> Function:
    @wraps(validate)
    def wrapper(cls: type, data: Any = None, /, **options: Any) -> Any:
        data = options.pop("obj", options.pop("json_data", data))
        if not _is_vllms_call() and (new := _current(old := read(data), cls)) is not old:
            data = new if read is _as_it_is else json.dumps(new)
        return validate(cls, data, **options)

    return wrapper


def _decoding(decode: Function, convert: Function) -> Function:
    @wraps(decode)
    def wrapper(*args: Any, **options: Any) -> Any:
        kind = args[1] if len(args) > 1 else options.get("type")
        if args and _leads_to_guarded(kind) and not _is_vllms_call():
            old = args[0] if decode is convert else decode(args[0])
            if (new := _current(old, kind)) is not old:
                options.pop("ext_hook", None)
                return convert(new, **{**options, "type": kind})
        return decode(*args, **options)

    setattr(wrapper, _MARK, True)
    return wrapper


def _is_vllms_call() -> bool:
    return str(sys._getframe(2).f_globals.get("__name__")).startswith("vllm.")


def _leads_to_guarded(kind: Any) -> bool:
    return hasattr(kind, _MARK) or any(map(_leads_to_guarded, typing.get_args(kind)))


def _current(data: Any, kind: Any) -> Any:
    """The very same object if it has no old key. ``kind`` is a class, or a list, a dict or a union of such."""
    inner = next(filter(_leads_to_guarded, typing.get_args(kind)), None)
    if inner and typing.get_origin(kind) in (list, tuple, dict) and isinstance(data, list | tuple | dict):
        old = list(data.values() if isinstance(data, dict) else data)
        new = [_current(each, inner) for each in old]
        if all(before is after for before, after in zip(old, new, strict=True)):
            return data
        return dict(zip(data, new, strict=True)) if isinstance(data, dict) else new
    if inner or not isinstance(data, Mapping) or not hasattr(kind, _MARK):
        return _current(data, inner) if inner else data
    origin = ORIGINS.nearest()
    planner = getattr(kind, _MARK)().planner(origin.release * origin.is_known)
    lost = planner.lost.keys() - {*getattr(kind, "model_fields", ()), *getattr(kind, "__struct_fields__", ())}
    return data if lost.isdisjoint(data) else carry_out(planner.plan((), data)).kwargs
