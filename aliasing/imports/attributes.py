"""Serves the names that a module has lost, through a module ``__getattr__`` chained to any that it has."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from aliasing.imports.locate import LegacySpec, locate
from aliasing.imports.rules import Gone, Home, Rules, Split
from aliasing.runtime import callers, notices
from aliasing.runtime.packages import PACKAGES


class LostNames:
    """A module's ``__getattr__``. It keeps no value, so a later patch of a name's real home shows here too."""

    def __init__(self, module: ModuleType, rules: Rules, on_served: Callable[[LostNames], None]) -> None:
        self.module = module
        self.rules = rules
        self._on_served = on_served
        #: The module's own name, and the old names under which it has been imported.
        self.known_as: list[str] = []
        #: Served names that ``del`` has removed.
        self.deleted: set[str] = set()
        self._lazy: Any = None  # the module's own __getattr__, or else that of its class
        self._own: Any = None
        self._no_path = f"module {module.__name__!r} has no attribute '__path__'"

    def attach(self) -> None:
        """Idempotent, and needed again after a reload, which may bring back the module's own ``__getattr__``."""
        namespace = vars(self.module)
        if namespace.get("__getattr__") is not self:
            self._own = namespace.get("__getattr__")
            self._lazy = self._own or getattr(self.module, "__getattr__", None)
            namespace["__getattr__"] = self

    def detach(self) -> None:
        self.known_as = []
        namespace = vars(self.module)
        if namespace.get("__getattr__") is self:
            del namespace["__getattr__"]
            if self._own is not None:
                namespace["__getattr__"] = self._own

    def __call__(self, name: str) -> Any:
        if self._lazy is not None:
            try:
                return self._lazy(name)
            except AttributeError as error:
                found = None if error.name not in (None, name) else self.find(name)
                if found is None:
                    raise
        elif name == "__path__":  # Each `from module import …` asks for it, so this is the commonest case by far.
            if PACKAGES.has_old_code and callers.is_importing_submodule() and self._is_later_package():
                return []
            raise AttributeError(self._no_path)
        elif name == "__all__" and isinstance(self.module.__spec__, LegacySpec):
            return [name for name in self.served() if not name.startswith("_")]
        else:
            found = self.find(name)
        missing = f"module {self.module.__name__!r} has no attribute {name!r}"
        if found is None:
            raise AttributeError(missing, name=name, obj=self.module)
        old, answer = found
        is_import = callers.is_importing_name()
        if isinstance(answer, Home):
            answer = self.rules.withheld(old, name) or answer
        if isinstance(answer, Home):
            self._use(old, name, answer, is_import)
            value = fetch(answer)
            if value is not MISSING:
                return value
            answer = Gone(f"It should now be {answer}, but that module does not define it, or not yet.")
        # After an AttributeError, the statement would still find a submodule that is in sys.modules.
        if is_import and f"{self.module.__name__}.{name}" not in sys.modules:
            raise ImportError(f"cannot import name {name!r} from {old!r}. {answer.message}", name=old)
        raise AttributeError(f"{missing}. {answer.message}")

    def _is_later_package(self) -> bool:
        """Whether the caller's release has made a package of this module, and so has submodules to ask for."""
        return self.rules.module(self.module.__name__) == Split(is_package=True, is_later=True)

    def _use(self, old: str, name: str, home: Home, by_import: bool) -> None:
        if home.module != f"{old}.{name}" or home.name:  # A legacy submodule is noted when it is imported.
            message = f"{old}:{name} is a name of a later release; here it is {home}" * home.is_later
            notices.legacy_use(f"{old}:{name}", str(home), message=message)
            self._on_served(self)
            self.rules.used(old, name, by_import=by_import)

    def find(self, name: str) -> tuple[str, Home | Gone] | None:
        """The first of the module's names for which the rules know ``name``, and their answer."""
        if name == "__path__" or name in self.deleted:
            return None
        answers = [(old, answer) for old in self.known_as if (answer := self.rules.name(old, name)) is not None]
        # `from package import child` looks for an attribute before it looks for a submodule, and a real one must win.
        if not answers or ("__path__" in vars(self.module) and locate(f"{self.module.__name__}.{name}")):
            return None
        own = (self.module.__name__, name)
        answers = [(old, answer) for old, answer in answers if isinstance(answer, Gone) or answer[:2] != own]
        return min(answers, key=lambda found: isinstance(found[1], Gone), default=None)

    def served(self) -> dict[str, Home]:
        names = sorted({name for old in self.known_as for name in self.rules.names(old)})
        return {name: found[1] for name in names if (found := self.find(name)) and isinstance(found[1], Home)}


MISSING: Any = object()


def fetch(home: Home) -> Any:
    """Import ``home`` and return what is there, or MISSING."""
    try:
        module = importlib.import_module(home.module)
    except AttributeError as error:
        # From inside a __getattr__, an AttributeError would read as "no such name".
        raise RuntimeError(f"importing {home.module} raised AttributeError: {error}") from error
    return getattr(module, home.name, MISSING) if home.name else module
