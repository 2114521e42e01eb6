"""Applies verdicts to a set of keyword arguments: renames, drops and refuses them."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from aliasing import notices
from aliasing.patching.edits import ABSENT
from aliasing.patching.verdict import Derived, Refused, Verdict


class Translator:
    """For one class or function. It holds only the verdicts on keywords that ``target`` does not take."""

    def __init__(self, target: Any, verdicts: Iterable[Verdict]) -> None:
        self.target = target
        self.accepted = accepted_keywords(target)
        lost = [row for row in verdicts if row.name not in self.accepted]
        #: Renames of which the target has neither name: it is older than both, or has changed again.
        self.orphans = [row for row in lost if row.is_rename and row.new not in self.accepted]
        self.verdicts = {row.name: row for row in lost if row not in self.orphans}
        self.names = frozenset(self.verdicts)

    def translate(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """``arguments`` in the current form. No value that it was given is modified."""
        current = {name: value for name, value in arguments.items() if name not in self.names}
        for name, value in arguments.items():
            if name in self.names:
                self.merge(self.verdicts[name], self.convert(self.verdicts[name], value, current), current)
        return current

    def convert(self, verdict: Verdict, value: Any, given: Mapping[str, Any]) -> Mapping[str, Any]:
        """The new arguments that one old one stands for. The use is recorded."""
        inert = verdict.is_inert(value)
        found: Mapping[str, Any] = {}
        if verdict.convert is not None and not inert:
            try:
                found = verdict.convert(value, given)
            except Refused as refusal:
                raise TypeError(f"{verdict.message} Here, {refusal}.") from None
        elif verdict.action == "refuse" and not inert:
            raise TypeError(verdict.message)
        elif verdict.action == "translate" and not inert:
            found = {verdict.new: value}
        note_use(verdict, warn=verdict.action == "drop" and not inert)
        return found

    def merge(self, verdict: Verdict, found: Mapping[str, Any], into: dict[str, Any], overwrite: bool = False) -> None:
        nested: dict[str, dict[str, Any]] = {}  # A holder's keys go in together, since it may check them together.
        for path, value in found.items():
            name, _, key = path.partition(".")
            if name not in self.accepted:
                raise TypeError(f"{verdict.message} This release has no {name}.")
            if key:
                nested.setdefault(name, {})[key] = value
            elif isinstance(value, Derived):
                into[name] = value.value
            else:
                if not overwrite:
                    _require_agreement(verdict, name, into.get(name), value, default_of(self.target, name))
                into[name] = value
        for name, settings in nested.items():
            holder = default_of(self.target, name) if into.get(name) is None else into[name]
            into[name] = _with_settings(verdict, name, holder, settings, overwrite)

    def undoing(self, verdict: Verdict, value: Any, given: Mapping[str, Any]) -> Mapping[str, Any]:
        """The defaults of the new arguments that an old one set, for when it is given another value."""
        undone = {}
        for path in verdict.convert(value, given) if verdict.convert else [verdict.new]:
            name, _, key = path.partition(".")
            default = default_of(self.target, name)
            if not key:
                undone[name] = default
            elif isinstance(given[name], Mapping):
                undone[name] = {each: kept for each, kept in given[name].items() if each != key} or default
            else:
                undone[path] = default_of(type(given[name]), key)
        return undone


def note_use(verdict: Verdict, warn: bool = False) -> None:
    new = verdict.new if verdict.action == "translate" else ""
    notices.legacy_use(verdict.label, new, message=verdict.message, always_warn=warn)


def accepted_keywords(target: Any) -> Collection[str]:
    """Without building a signature, which would be slow for a class of 250 fields."""
    if isinstance(target, type):
        if hasattr(target, "__struct_fields__"):
            return frozenset(target.__struct_fields__)
        if dataclasses.is_dataclass(target):
            return frozenset(vars(target).get("__dataclass_fields__") or target.__dataclass_fields__)
        target = target.__init__  # type: ignore[misc]
    code = inspect.unwrap(target).__code__
    return frozenset(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])


def default_of(target: Any, name: str) -> Any:
    """A fresh default of a field or parameter, or ABSENT."""
    field = getattr(target, "__dataclass_fields__", {}).get(name)
    if field is None:
        parameter = inspect.signature(target).parameters[name]
        return ABSENT if parameter.default is parameter.empty else parameter.default
    if field.default_factory is not dataclasses.MISSING:
        return field.default_factory()
    if hasattr(field.default, "get_default"):  # pydantic's Field
        return field.default.get_default(call_default_factory=True)
    return ABSENT if field.default is dataclasses.MISSING else field.default


def _with_settings(verdict: Verdict, name: str, holder: Any, settings: dict[str, Any], overwrite: bool) -> Any:
    """A copy of a mapping or a dataclass, with these settings."""
    if holder is ABSENT or holder is None:
        return settings
    for key, value in settings.items():
        if isinstance(holder, Mapping):
            before, default = holder.get(key), None
        elif not isinstance(holder, type) and key in getattr(holder, "__dataclass_fields__", ()):
            before, default = getattr(holder, key), default_of(type(holder), key)
        else:
            raise TypeError(f"{verdict.message} The {name} here, a {type(holder).__name__}, cannot take {key}.")
        if not overwrite and before != default:  # An object cannot tell a default from a choice.
            _require_agreement(verdict, f"{name}.{key}", before, value, default)
    return {**holder, **settings} if isinstance(holder, Mapping) else dataclasses.replace(holder, **settings)


def _require_agreement(verdict: Verdict, path: str, before: Any, value: Any, default: Any) -> None:
    # Callers pass "auto" and its like on for "not set". A switch has no such value.
    unset = before is None or (not isinstance(default, bool) and before == default)
    if not unset and before is not value and before != value:
        raise TypeError(
            f"{verdict.label} asks for {path}={value!r}, in conflict with {path}={before!r}. Give only one."
        )
