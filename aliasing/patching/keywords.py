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
        self.verdicts = {row.name: row for row in verdicts if row.name not in self.accepted and self._has_target(row)}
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
        for path, value in found.items():
            name, _, key = path.partition(".")
            if name not in self.accepted:
                raise TypeError(f"{verdict.message} This release has no {name}.")
            default = default_of(self.target, name)
            before = into.get(name, ABSENT)
            if isinstance(value, Derived):
                value = value.value
            elif key:
                holder = default if before is ABSENT or before is None else before
                value = _with_key(verdict, holder, path, value, overwrite)
            elif not overwrite:
                _require_agreement(verdict, path, before, value, default)
            into[name] = value

    def undoing(self, verdict: Verdict, value: Any, given: Mapping[str, Any]) -> Mapping[str, Any]:
        """The defaults of the new arguments that an old one set, for when it is put back to its own default."""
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

    def _has_target(self, verdict: Verdict) -> bool:
        """False for a rename that belongs to a later release than the target does."""
        return not verdict.is_rename or verdict.new in self.accepted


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


def _with_key(verdict: Verdict, holder: Any, path: str, value: Any, overwrite: bool) -> Any:
    """A copy of a mapping or a dataclass, with one more setting."""
    name, _, key = path.partition(".")
    if holder is ABSENT or holder is None or isinstance(holder, Mapping):
        holder = dict(holder) if isinstance(holder, Mapping) else {}
        if not overwrite:
            _require_agreement(verdict, path, holder.get(key, ABSENT), value, None)
        return {**holder, key: value}
    if isinstance(holder, type) or not dataclasses.is_dataclass(holder) or key not in holder.__dataclass_fields__:
        raise TypeError(f"{verdict.message} The {name} here, a {type(holder).__name__}, cannot take {key}.")
    default = default_of(type(holder), key)
    if not overwrite and getattr(holder, key) != default:  # An object cannot tell a default from a choice.
        _require_agreement(verdict, path, getattr(holder, key), value, default)
    return dataclasses.replace(holder, **{key: value})


def _require_agreement(verdict: Verdict, path: str, before: Any, value: Any, default: Any) -> None:
    # Callers pass "auto" and its like on for "not set". A switch has no such value.
    unset = before is ABSENT or before is None or (not isinstance(default, bool) and before == default)
    if not unset and before is not value and before != value:
        raise TypeError(
            f"{verdict.label} asks for {path}={value!r}, in conflict with {path}={before!r}. Give only one."
        )
