"""The rules given to ``aliasing.alias``."""

from __future__ import annotations

from collections.abc import Mapping

from aliasing import environment
from aliasing.imports.rules import Home, Loss, Moved, Split


def _parse(text: str) -> tuple[str, str]:
    if not isinstance(text, str):
        raise TypeError(f'an alias is given as "pkg.mod" or "pkg.mod:Name", not as {type(text).__name__}')
    module, colon, name = text.partition(":")
    if not all(part.isidentifier() for part in [*module.split("."), *([name] if colon else [])]):
        raise ValueError(f'{text!r} is neither "pkg.mod" nor "pkg.mod:Name"')
    return module, name


class UserRules:
    def __init__(self) -> None:
        self._rules: dict[tuple[str, str], tuple[str, str]] = {}

    def add(self, old: str, new: str) -> tuple[str, str]:
        """Add a rule, and return the two modules that it concerns."""
        source, target = _parse(old), _parse(new)
        if target[1] and not source[1]:
            raise ValueError(f"the module {old} cannot be an alias of the name {new}")
        if self._rules.get(source, target) != target:
            raise ValueError(f"{old} is already an alias of {Home(*self._rules[source], True)}")
        step: tuple[str, str] | None = target
        while step is not None:
            if step == source:
                raise ValueError(f"an alias from {old} to {new} would lead back to itself")
            step = self._rules.get(step)
        self._rules = {**self._rules, source: target}  # A new dict, as other threads may be reading.
        return source[0], target[0]

    def module(self, module: str) -> Moved | Split | None:
        if environment.excludes(module):
            return None
        if (module, "") in self._rules:
            return Moved(self._rules[module, ""][0])
        if self._children(module):
            return Split(is_package=True)
        return Split(is_package=False) if self.names(module) else None

    def name(self, module: str, name: str) -> Home | None:
        if not self._rules or environment.excludes(f"{module}.{name}"):
            return None
        if (module, name) in self._rules:
            return Home(*self._rules[module, name], defined=True)
        return Home(f"{module}.{name}", "", defined=False) if name in self._children(module) else None

    def names(self, module: str) -> list[str]:
        return [name for owner, name in self._rules if owner == module and name]

    def successors(self, module: str) -> list[str]:
        return [self._rules[module, name][0] for name in self.names(module)]

    def loss(self, module: str, namespace: Mapping[str, object]) -> Loss:
        if not self._rules:
            return "nothing"
        if any(name not in namespace for name in self.names(module)):
            return "definitions"
        return "names" if any(child not in namespace for child in self._children(module)) else "nothing"

    def withheld(self, module: str, name: str = "") -> None:
        """A user's rule holds for all code."""

    def used(self, module: str, name: str = "", *, by_import: bool) -> None:
        """It says nothing of the code's age."""

    def _children(self, package: str) -> set[str]:
        prefix = f"{package}."
        return {old.removeprefix(prefix).partition(".")[0] for old, _ in self._rules if old.startswith(prefix)}
