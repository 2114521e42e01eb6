"""Answers for the modules of watched packages. What is really installed always wins."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

from aliasing.hook import HOOK
from aliasing.imports.aliased import AliasLoader
from aliasing.imports.assignments import Assignments
from aliasing.imports.attributes import LostNames
from aliasing.imports.locate import LegacySpec, being_imported_under, import_lock_released, locate
from aliasing.imports.rules import Gone, Moved, Rules, Split
from aliasing.runtime import callers, notices


class Finder:
    def __init__(self, rules: Rules, on_loaded: Callable[[ModuleType], None]) -> None:
        self._rules = rules
        self._on_loaded = on_loaded
        #: Our entries in sys.modules.
        self._served: dict[str, ModuleType] = {}
        self._lost: dict[ModuleType, LostNames] = {}
        self._assignments: dict[ModuleType, Assignments] = {}

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None) -> ModuleSpec | None:
        # Under an aliased package, the path finder would run the target's files a second time.
        if not self._served or not self._is_alias(name.rpartition(".")[0]):
            spec = HOOK.find_watched(name, path, target)
            if spec is not None:
                return spec
        with import_lock_released():  # Dating whoever asks may import, and wait for a thread that does.
            return self._legacy_spec(name)

    def _legacy_spec(self, name: str) -> ModuleSpec | None:
        answer = self.resolve(name)
        if isinstance(answer, Moved | Split):
            answer = self._rules.withheld(name) or answer
        if isinstance(answer, Moved):
            return self._alias_spec(name, answer.target)
        if isinstance(answer, Split):
            return LegacySpec(name, self, origin="aliasing", loader_state=answer, is_package=answer.is_package)  # type: ignore[arg-type]
        if answer is not None and callers.is_importing_module():  # ``find_spec`` must not raise where ``import`` does.
            closer = self.resolve(being_imported_under(name))
            message = closer.message if isinstance(closer, Gone) else answer.message
            raise ModuleNotFoundError(f"No module named {name!r}. {message}", name=name)
        return None

    def resolve(self, name: str, seen: tuple[str, ...] = ()) -> Moved | Split | Gone | None:
        """What becomes of a module that does not exist. A move's target exists, or is itself served."""
        if name in seen or len(seen) > 50:
            return Gone("Its aliases lead in a circle.")
        answer = self._rules.module(name)
        parent, _, child = name.rpartition(".")
        if not isinstance(answer, Moved) and parent and not locate(parent):
            above = self.resolve(parent, seen)
            if isinstance(above, Moved):
                heir = self._follow(f"{above.target}.{child}", (*seen, name))
                return heir if isinstance(heir, Moved) else answer
        return self._follow(answer.target, (*seen, name)) if isinstance(answer, Moved) else answer

    def _follow(self, target: str, seen: tuple[str, ...]) -> Moved | Gone:
        if locate(target):
            return Moved(target)
        answer = self.resolve(target, seen)
        if isinstance(answer, Split):
            return Moved(target)
        return answer or Gone(f"It is an alias of {target}, which does not exist either.")

    def _alias_spec(self, name: str, target: str) -> ModuleSpec:
        real = locate(target)
        loader = AliasLoader(name, target, self._publish, self._rules)
        spec = LegacySpec(name, loader, origin=real.origin if real else "aliasing")  # type: ignore[arg-type]
        if real is not None and real.submodule_search_locations is not None:
            spec.submodule_search_locations = list(real.submodule_search_locations)
        return spec

    def _is_alias(self, name: str) -> bool:
        return name in self._served and self._served[name].__name__ != name

    def _publish(self, old: str, module: ModuleType) -> None:
        self.serve_names(module, old)
        self._served[old] = sys.modules[old] = module
        if "__path__" not in vars(module):
            return
        # importlib binds each submodule that it loads on its parent. Where the package has since given that name to
        # something else, as `from .run import run` does, loading old.run would overwrite it: so have it loaded already.
        prefix = f"{module.__name__}."
        for name, child in sys.modules.copy().items():
            if name.startswith(prefix) and child is not None:
                parent, _, attribute = name.rpartition(".")
                if getattr(sys.modules.get(parent), "__dict__", {}).get(attribute, child) is not child:
                    alias = f"{old}.{name.removeprefix(prefix)}"
                    self._served[alias] = sys.modules[alias] = child

    # The finder is also the loader of facades: empty modules whose every name is a lost one.

    def create_module(self, spec: ModuleSpec) -> None:
        self._rules.used(spec.name, by_import=True)
        # One statement is one use: a package is passed through, and `from facade import name` reports the name.
        if spec.loader_state == Split(False) and not callers.is_importing_name(ahead=1):
            heirs = ", ".join(self._rules.successors(spec.name))
            notices.legacy_use(spec.name, heirs, message=f"{spec.name} is a legacy module; see {heirs or 'its names'}")

    def exec_module(self, module: ModuleType) -> None:
        self._served[module.__name__] = module
        self.loaded(module)

    def get_code(self, name: str) -> None:
        """``python -m`` reports that a facade has no code to run."""

    def loaded(self, module: ModuleType) -> None:
        self.serve_names(module, module.__name__)
        self._on_loaded(module)

    def failed(self, module: ModuleType) -> None:
        """Withdraw the aliases that an import cycle made to a module which then failed, so that it can be retried."""
        if getattr(module.__spec__, "_initializing", False):  # A module whose reload fails stays.
            for name in [name for name, served in self._served.copy().items() if served is module]:
                self._withdraw(name)

    def serve_names(self, module: ModuleType, known_as: str) -> None:
        """Have ``module`` serve what the module called ``known_as`` has lost. One that lost nothing is not touched."""
        is_facade = isinstance(module.__spec__, LegacySpec)
        loss = "definitions" if is_facade else self._rules.loss(known_as, vars(module))
        if loss != "nothing":
            lost = self._lost_names(module)
            if known_as not in lost.known_as:
                lost.known_as.append(known_as)
            if loss == "definitions":
                self._watch_assignments(lost)
        if module in self._lost:
            self._lost[module].attach()

    def _lost_names(self, module: ModuleType) -> LostNames:
        # A module is left its class until old code appears or a name is served, as it is to a patch that saves the
        # original: then an assignment would otherwise succeed with no effect.
        return self._lost.setdefault(module, LostNames(module, self._rules, self._watch_assignments))

    def _watch_assignments(self, lost: LostNames) -> None:
        if lost.known_as and lost.module not in self._assignments:
            assignments = Assignments(lost)
            if self._assignments.setdefault(lost.module, assignments) is assignments:  # Another thread may have won.
                assignments.attach()

    def withdraw(self) -> None:
        """Undo everything that has been served."""
        for name in list(self._served):
            self._withdraw(name)
        while self._assignments:
            self._assignments.popitem()[1].detach()
        while self._lost:
            self._lost.popitem()[1].detach()

    def _withdraw(self, name: str) -> None:
        module = self._served.pop(name)
        if sys.modules.get(name) is module:
            del sys.modules[name]
        parent, _, child = name.rpartition(".")
        package = sys.modules.get(parent)
        # Under an aliased package the binding may be the target's own.
        if package and vars(package).get(child) is module and not locate(f"{package.__name__}.{child}"):
            del vars(package)[child]
