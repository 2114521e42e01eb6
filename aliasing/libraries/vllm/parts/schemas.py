"""Adds a validator or a serializer to a pydantic model that has been built."""

from __future__ import annotations

import dataclasses
import sys
from collections.abc import Callable
from typing import Any, get_args

import pydantic

from aliasing.patching.edits import Edits

Data = dict[str, Any]


def amend(
    cls: Any,
    edits: Edits,
    read: Callable[[type, Data], Data] | None = None,
    write: Callable[[Any, Data], None] | None = None,
) -> None:
    """``read`` sees the input before vLLM's validators do, and ``write`` the output after its serializer."""
    decorators = cls.__pydantic_decorators__
    own = next((each.func for each in decorators.model_serializers.values()), None)

    def before(cls: type, data: Any) -> Any:
        return read(cls, data) if read and isinstance(data, dict) else data

    def after(self: Any, handler: Any):  # type: ignore[no-untyped-def]  # An annotation would replace the schema.
        data = own(self, handler) if own else handler(self)
        if write:
            write(self, data)
        return data

    members: Data = {"_aliasing_read": pydantic.model_validator(mode="before")(classmethod(before))} if read else {}
    members |= {"_aliasing_write": pydantic.model_serializer(mode="wrap")(after)} if write else {}
    donor: Any = type(cls.__name__, (pydantic.BaseModel,), {"__module__": __name__, **members}, defer_build=True)
    added = donor.__pydantic_decorators__
    edits.on_undo(lambda: _rebuild(cls))
    for name in members:
        edits.set(cls, name, vars(donor)[name])
    validators = {**decorators.model_validators, **added.model_validators}
    serializers = added.model_serializers or decorators.model_serializers
    amended = dataclasses.replace(decorators, model_validators=validators, model_serializers=serializers)
    edits.set(cls, "__pydantic_decorators__", amended)
    _rebuild(cls)


def _rebuild(cls: Any) -> None:
    """Also the models of its module that hold one. Those of other modules have yet to be defined."""
    rebuilt = [cls]
    cls.model_rebuild(force=True)
    for each in list(vars(sys.modules[cls.__module__]).values()):
        is_own = type(each) is type(cls) and each.__module__ == cls.__module__
        if is_own and any(_holds(field.annotation, rebuilt) for field in each.model_fields.values()):
            rebuilt.append(each)
            each.model_rebuild(force=True)


def _holds(annotation: Any, models: list[type]) -> bool:
    return annotation in models or any(_holds(each, models) for each in get_args(annotation))
