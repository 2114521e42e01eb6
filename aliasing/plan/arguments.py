"""Puts what old arguments have become among a call's other arguments, and finds the conflicts."""

from __future__ import annotations

import copy
import dataclasses
import functools
import inspect
from collections.abc import Collection, Mapping
from typing import Any, Protocol

from aliasing.plan.change import Arguments, Change, Derived, Refused

NO_DEFAULT: Any = object()
_signature = functools.lru_cache(64)(inspect.signature)  # That of SamplingParams takes twenty times as long as a call.


class Conflict(Refused):
    """The old spelling and the new ask for different things."""


class Callee(Protocol):
    """A live function or class, or what the checker knows of one."""

    @property
    def names(self) -> Collection[str]: ...

    @property
    def positional(self) -> tuple[str, ...]: ...

    def default(self, name: str) -> Any: ...

    def convert(self, change: Change, value: Any, given: Arguments) -> Arguments:
        """Call the change's conversions."""


class Merger:
    """Changes ``values``, but no object in it. With ``overwrite``, as for an assignment, nothing is a conflict."""

    def __init__(self, callee: Callee, values: dict[str, Any], overwrite: bool = False) -> None:
        self._callee = callee
        self._values = values
        self._overwrite = overwrite
        #: For each argument that holds settings, those to put in it. They go in together, as it may check them so.
        self.settings: dict[str, dict[str, tuple[Change, Any]]] = {}

    def add(self, change: Change, found: Arguments, renamed_later: Collection[str] = ()) -> None:
        for path, value in found.items():
            name, _, key = path.partition(".")
            if name != "self" and name not in self._callee.names and name not in renamed_later:
                raise Refused(f"{change.message} This release has no {name}.")
            if key:
                settings = self.settings.setdefault(name, {})
                self._require_agreement(change, path, settings.get(key, (change, None))[1], value, None)
                settings[key] = change, value
            elif isinstance(value, Derived):
                self._values[name] = value.value
            else:
                if (before := self._values.get(name)) is not None:
                    self._require_agreement(change, name, before, value, self._callee.default(name))
                self._values[name] = value

    def take_attributes(self) -> dict[str, Any]:
        return {key: value for key, (_, value) in self.settings.pop("self", {}).items()}

    def fill(self, name: str) -> None:
        """Replace the argument by a copy that has its settings."""
        holder = self._callee.default(name) if self._values.get(name) is None else self._values[name]
        holder = {} if holder is NO_DEFAULT or holder is None else holder
        for key, (change, value) in self.settings[name].items():
            if isinstance(holder, Mapping):
                before, default = holder.get(key), None
            elif not isinstance(holder, type) and key in getattr(holder, "__dataclass_fields__", ()):
                before, default = getattr(holder, key), default_of(type(holder), key)
            else:
                raise Refused(f"{change.message} The {name} here, a {type(holder).__name__}, cannot take {key}.")
            if before != default:  # An object cannot tell a default from a choice.
                self._require_agreement(change, f"{name}.{key}", before, value, default)
        settings = {key: value for key, (_, value) in self.settings[name].items()}
        if isinstance(holder, Mapping):
            self._values[name] = {**holder, **settings}
        elif self._overwrite:  # The next assignment may be what makes it valid.
            self._values[name] = copy.copy(holder)
            vars(self._values[name]).update(settings)
        else:  # Not dataclasses.replace: pydantic has defaults that it would not take as arguments.
            own = {field.name: getattr(holder, field.name) for field in dataclasses.fields(holder) if field.init}
            chosen = {key: value for key, value in own.items() if value != default_of(type(holder), key)}
            self._values[name] = type(holder)(**chosen | settings)

    def _require_agreement(self, change: Change, path: str, before: Any, value: Any, default: Any) -> None:
        # Callers pass "auto" and its like on for "not set". A switch has no such value.
        if self._overwrite or before is None or before is value or before == value:
            return
        if isinstance(default, bool) or before != default:
            raise Conflict(
                f"{change.label} asks for {path}={value!r}, in conflict with {path}={before!r}. Give only one."
            )


def default_of(target: Any, name: str) -> Any:
    """A fresh default of a field or parameter, or NO_DEFAULT."""
    field = getattr(target, "__dataclass_fields__", {}).get(name)
    if field is None:
        parameter = _signature(target).parameters.get(name)
        return NO_DEFAULT if parameter is None or parameter.default is parameter.empty else parameter.default
    # pydantic's Field may have a factory of its own.
    for source in (field, field.default):
        if callable(factory := getattr(source, "default_factory", None)):
            return factory()
    default = field.default.get_default() if hasattr(field.default, "get_default") else field.default
    return NO_DEFAULT if default is dataclasses.MISSING else default
