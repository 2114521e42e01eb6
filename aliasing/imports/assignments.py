"""Passes assignments to a lost name on to where the name is used now, so that legacy monkey-patches still bite.

An assignment to any name of a watched module also goes through the rule that ``follow`` has been given.
"""

from __future__ import annotations

import functools
import importlib
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from aliasing.imports.attributes import MISSING, LostNames, fetch
from aliasing.imports.rules import Home
from aliasing.runtime import callers, notices


class Assignments:
    """The assignments to one module's lost names."""

    def __init__(self, lost: LostNames) -> None:
        self._lost = lost
        #: For each name, the values that assignments have displaced, oldest first.
        self._displaced: dict[str, list[Any]] = {}

    def attach(self) -> None:
        _ATTACHED[self._lost.module] = self
        _intercept(self._lost.module)

    def detach(self) -> None:
        del _ATTACHED[self._lost.module]
        _release(self._lost.module)

    def loaded_names(self) -> list[str]:
        """For old code only, and where the home is loaded: a walk over ``sys.modules`` must not cause imports."""
        if not callers.direct().release():
            return []
        loaded = (name for name, home in self._lost.served().items() if home.module in sys.modules)
        return [name for name in loaded if self._find(name)]

    def assign(self, name: str, value: Any) -> bool:
        """Pass an assignment on. False if the module is to keep the value itself."""
        if isinstance(value, ModuleType) and vars(value).get("__name__") == f"{self._lost.module.__name__}.{name}":
            return False  # importlib is binding a submodule.
        self._lost.deleted.discard(name)
        found = self._find(name)
        if found is None:
            return False
        old, home = found
        current = vars(self._lost.module).get(name, MISSING)
        if current is MISSING:
            current = fetch(home)
        if current is MISSING:
            return False
        notices.legacy_use(f"{old}:{name}", str(home))
        value = _followed(old, name, current, value)
        held = (each for space in self._heirs(old, home) for each in list(space.values()))
        is_taken = callable(value) and any(each is value for each in held)  # The rule has passed it on.
        if not (
            home.defined or name in vars(self._lost.module) or is_taken or self._bindings(old, name, home, current)
        ):
            message = f"assigning to {old}:{name} has no effect: no loaded successor of that module uses it"
            notices.legacy_use(f"{old}:{name} = …", message=message, always_warn=True)
        displaced = self._displaced.setdefault(name, [])
        if displaced and value is displaced[-1]:
            displaced.pop()
        elif value is not current:
            displaced.append(current)
        self._rebind(old, name, home, current, value)
        return True

    def delete(self, name: str) -> bool:
        """Take back the latest assignment: ``mock.patch`` deletes a name that it did not find in ``__dict__``."""
        found = self._find(name)
        if found is None:
            return False
        old, home = found
        displaced = self._displaced.get(name)
        if displaced:
            current = getattr(self._lost.module, name)
            self._rebind(old, name, home, current, _followed(old, name, current, displaced.pop()))
            if not displaced:
                return True
        # This is a true deletion, or more than one assignment is open. If the name is missing, mock assigns it again.
        vars(self._lost.module).pop(name, None)
        self._lost.deleted.add(name)
        return True

    def _find(self, name: str) -> tuple[str, Home] | None:
        if name in vars(self._lost.module) and not self._displaced.get(name):
            return None  # The module really has it.
        found = self._lost.find(name)
        if found is None or not isinstance(found[1], Home) or not found[1].name:
            return None
        if not self._displaced.get(name) and self._lost.rules.withheld(found[0], name):
            return None
        return found[0], found[1]

    def _rebind(self, old: str, name: str, home: Home, current: Any, value: Any) -> None:
        """Replace ``current`` wherever code that once lived in the old module now looks it up."""
        module = self._lost.module
        if home.defined:
            setattr(sys.modules[home.module], home.name, value)
        elif self._displaced.get(name):
            vars(module)[name] = value
        else:
            vars(module).pop(name, None)
        for namespace, binding in self._bindings(old, name, home, current):
            namespace[binding] = value

    def _bindings(self, old: str, name: str, home: Home, current: Any) -> list[tuple[dict[str, Any], str]]:
        namespaces = self._heirs(old, home)
        return [(space, key) for space in namespaces for key in {name, home.name} if space.get(key, MISSING) is current]

    def _heirs(self, old: str, home: Home) -> list[dict[str, Any]]:
        """The namespaces of the old module's loaded successors, other than the name's home."""
        successors = {self._lost.module.__name__, *self._lost.rules.successors(old)} - {home.module}
        return [vars(other) for each in successors if isinstance(other := sys.modules.get(each), ModuleType)]


#: From a module's name, one of its names, what that holds and what is assigned, to what it is to hold.
Rule = Callable[[str, str, Any, Any], Any]

_ATTACHED: dict[ModuleType, Assignments] = {}
_WATCHED: set[ModuleType] = set()
_RULES: list[Rule] = []
_MARK = "_aliasing_plain_class"


def follow(rule: Rule) -> Callable[[], None]:
    """Gives the function that ends it."""

    def stop() -> None:
        _RULES.remove(rule)
        while _WATCHED:
            _release(_WATCHED.pop())

    _RULES.append(rule)
    return stop


def watch(module: ModuleType) -> None:
    _WATCHED.add(module)
    _intercept(module)


def _followed(module: str, name: str, current: Any, value: Any) -> Any:
    for rule in _RULES:
        value = rule(module, name, current, value)
    return value


def _intercept(module: ModuleType) -> None:
    """A module-level ``__setattr__`` is never called, so the module needs another class."""
    plain: type = type(module)
    if _MARK not in vars(plain):
        module.__class__ = _passing_assignments_on(plain)


def _release(module: ModuleType) -> None:
    if module not in _ATTACHED and module not in _WATCHED:
        module.__class__ = vars(type(module)).get(_MARK, type(module))


@functools.cache
def _passing_assignments_on(plain: type) -> type[ModuleType]:
    class Module(plain):  # type: ignore[misc]
        __slots__ = ()

        def __setattr__(self, name: str, value: Any) -> None:
            if self in _ATTACHED and _ATTACHED[self].assign(name, value):
                return
            is_replaced = _RULES and name in vars(self) and not name.startswith("__")
            if is_replaced and not isinstance(value, ModuleType) and not callers.is_own_assignment():
                value = _followed(self.__name__, name, vars(self)[name], value)
            super().__setattr__(name, value)

        def __delattr__(self, name: str) -> None:
            if self not in _ATTACHED or not _ATTACHED[self].delete(name):
                super().__delattr__(name)

        def __dir__(self) -> list[str]:
            return sorted({*super().__dir__(), *(_ATTACHED[self].loaded_names() if self in _ATTACHED else ())})

        def __reduce__(self) -> tuple[Any, ...]:
            # cloudpickle knows modules by their exact class.
            return importlib.import_module, (self.__name__,)

    Module.__name__ = Module.__qualname__ = plain.__name__
    Module.__doc__ = plain.__doc__
    setattr(Module, _MARK, plain)
    return Module
