"""Gives a class back the attributes that it has lost, or the reason why not."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NoReturn

from aliasing.patching.edits import Edits
from aliasing.patching.keywords import Translator, note_use
from aliasing.patching.verdict import Verdict


class LostAttribute:
    """It has no ``__set__``, so an object that really has the attribute wins."""

    def __init__(self, verdict: Verdict) -> None:
        self.verdict = verdict

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if instance is None:
            return self
        value = self._read(instance)
        note_use(self.verdict)
        return value

    def _read(self, instance: Any) -> Any:
        verdict = self.verdict
        if verdict.read is not None:
            return verdict.read(instance)
        name, _, key = verdict.new.partition(".")
        if verdict.action == "translate" and name.isidentifier():
            value = getattr(instance, name)
            if not key:
                return value
            if isinstance(value, Mapping):
                return value.get(key, self._default())
            return getattr(value, key, self._default())
        return self._default()

    def _default(self) -> Any:
        default = next(iter(self.verdict.inert), None)
        return default.copy() if isinstance(default, list | dict) else default


class LostField(LostAttribute):
    """Without one, assigning to a lost field succeeds and is ignored."""

    def __init__(self, verdict: Verdict, translator: Translator) -> None:
        super().__init__(verdict)
        self._translator = translator

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if instance is not None:
            return super().__get__(instance)
        if self.verdict.action == "refuse":  # Code that asks the class must not be sent down a branch that fails.
            raise AttributeError(self.verdict.message)
        return self._default()

    def __set__(self, instance: Any, value: Any) -> None:
        verdict, translator = self.verdict, self._translator
        if verdict.is_rename:
            note_use(verdict)
            setattr(instance, verdict.new, value)
            return
        fields = {name: getattr(instance, name) for name in translator.accepted if hasattr(instance, name)}
        before = dict(fields)
        found = translator.convert(verdict, value, fields)
        if verdict.action == "translate" and not verdict.is_inert(now := self._read(instance)):
            translator.merge(verdict, translator.undoing(verdict, now, fields), fields, overwrite=True)
        translator.merge(verdict, found, fields, overwrite=True)
        for name, field in fields.items():
            if field is not before.get(name):
                setattr(instance, name, field)


class OrphanedField:
    """Its successor is missing too. All that can be done is to keep an assignment from being ignored."""

    def __init__(self, verdict: Verdict) -> None:
        self._message = f"{verdict.message} This release has neither."

    def __get__(self, instance: Any, owner: type | None = None) -> NoReturn:
        raise AttributeError(self._message)

    def __set__(self, instance: Any, value: Any) -> NoReturn:
        raise TypeError(self._message)


def add_fields(cls: type, translator: Translator, renames: Iterable[Verdict], edits: Edits) -> None:
    for verdict in (*translator.verdicts.values(), *renames):
        if not _has(cls, verdict.name):
            edits.set(cls, verdict.name, LostField(verdict, translator))
    for verdict in translator.orphans:
        if not _has(cls, verdict.name):
            edits.set(cls, verdict.name, OrphanedField(verdict))


def add_attributes(cls: type, verdicts: Iterable[Verdict], edits: Edits) -> None:
    refused = {}
    for verdict in verdicts:
        if _has(cls, verdict.name):
            continue
        if verdict.action == "refuse":
            refused[verdict.name] = verdict.message
        else:
            edits.set(cls, verdict.name, LostAttribute(verdict))
    if refused and not hasattr(cls, "__getattr__"):

        def __getattr__(self: Any, name: str) -> Any:
            if name in refused:
                raise AttributeError(refused[name])
            return object.__getattribute__(self, name)  # Raises the true error, which may be a property's.

        edits.set(cls, "__getattr__", __getattr__)


def _has(cls: type, name: str) -> bool:
    return any(name in vars(base) for base in cls.__mro__)
