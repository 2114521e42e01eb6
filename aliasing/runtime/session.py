"""Wires the catalog, the import machinery and the patches together for this process."""

from __future__ import annotations

import functools
import importlib
import os
import sys
from collections.abc import Callable
from types import ModuleType

from aliasing import environment
from aliasing.catalog.rules import CatalogRules
from aliasing.catalog.trees import InstalledTree
from aliasing.hook import HOOK, is_transformers_5
from aliasing.imports.finder import Finder
from aliasing.imports.locate import is_running, locate, when_finished
from aliasing.imports.rules import Chain, Moved, Split
from aliasing.imports.user_rules import UserRules
from aliasing.libraries import resolvers
from aliasing.libraries.transformers import MADE, MAKERS
from aliasing.patching.edits import Edits, NotNeeded
from aliasing.patching.tracker import Patch, Tracker
from aliasing.plan.releases import LIBRARIES, TRANSFORMERS, VLLM
from aliasing.runtime import callers
from aliasing.runtime.activation import Activation
from aliasing.runtime.packages import PACKAGES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from aliasing.catalog.resolver import Resolver


class Session:
    def __init__(self) -> None:
        self._user_rules = UserRules()
        self.tracker = Tracker(self.homes, self._target)
        self.activation = Activation(self.tracker, self._serve_loaded)
        served = (
            CatalogRules(functools.partial(self._resolver, each), each, self.activation.mention) for each in LIBRARIES
        )
        self._rules = Chain(self._user_rules, *served)
        self._finder = Finder(self._rules, self._loaded)
        self._origins: dict[Patch, tuple[object, object]] = {}
        #: For each library that has been started, the folder that it was found in, or None.
        self._folders: dict[str, str | None] = {}

    @property
    def active(self) -> bool:
        return HOOK.delegate is not None

    def _resolver(self, library: str) -> Resolver | None:
        """None while nothing is to be served."""
        return resolvers.installed(library) if library in self._folders and self.activation.is_on else None

    def start(self, package: str = VLLM) -> None:
        """Runs at activation, and before each watched package does: only then is it sure where that package is."""
        wanted = [VLLM] if package != TRANSFORMERS else []  # A process that uses only transformers needs no more.
        for library in [*wanted, TRANSFORMERS] if package == TRANSFORMERS or TRANSFORMERS in sys.modules else wanted:
            folder = InstalledTree.directory_on_path(library)
            if self._folders.get(library, "") != folder and (library == VLLM or (folder and is_transformers_5(folder))):
                self._folders[library] = folder
                _warn_of_clone(folder, library)
                HOOK.watch(library)
                self.activation.start(library)
        if not self.active or HOOK.was_passed_over:
            HOOK.delegate, HOOK.clients, HOOK.was_passed_over = self._finder, PACKAGES, False
            self._serve_loaded()
        self.tracker.refresh()

    def stop(self) -> None:
        HOOK.delegate = HOOK.clients = None
        self.tracker.undo_builtin()
        self._finder.withdraw()
        self.activation.stop()
        self._folders.clear()

    def alias(self, old: str, new: str) -> None:
        for module in self._user_rules.add(old, new):
            HOOK.watch(module)
        if self.active:
            self._serve_loaded(old.partition(":")[0])
            self.tracker.refresh()

    def patch(
        self, module: str, hook: Callable[[ModuleType], object], name: str, when: str | Callable[[], object] | None
    ) -> None:
        if not all(part.isidentifier() for part in module.split(".")):
            raise ValueError(f"{module!r} is not the name of a module")
        from aliasing.patching.snapshots import run_tracked

        condition = _condition(when)

        def apply(target: ModuleType, edits: Edits) -> None:
            if not condition():
                raise NotNeeded(f"vLLM's version is not {when}" if isinstance(when, str) else "its condition is false")
            homes = self.homes(patch)
            is_split = target.__name__ not in homes
            if is_split:  # Its heirs must be here for their changes to be seen.
                for home in homes:
                    importlib.import_module(home)
            run_tracked(hook, target, [*homes, *self._rules.successors(module)], edits, spread=is_split)

        patch = Patch(name, module, apply, builtin=False)
        if self._is_new(patch, hook):
            HOOK.watch(module)
            self.tracker.add(patch)
            if self.active:
                self._serve_loaded(module)
                self.tracker.refresh()

    def homes(self, patch: Patch) -> list[str]:
        """The real modules that a patch's module stands for."""
        module = patch.module
        if patch.builtin or locate(module):
            return [module]
        answer = self._finder.resolve(module)
        if isinstance(answer, Moved):
            module = answer.target
            answer = None if locate(module) else self._finder.resolve(module)
        return (isinstance(answer, Split) and self._rules.successors(module)) or [module]

    def _target(self, patch: Patch) -> ModuleType:
        # Not imported again if it is here: while its hooks run, that would wait on its own lock in another thread.
        return sys.modules.get(patch.module) or importlib.import_module(patch.module)

    def _is_new(self, patch: Patch, hook: object) -> bool:
        """False for a hook whose file is being run again, as a spawned worker does with the script."""
        code = getattr(hook, "__code__", None)
        origin = (code.co_filename, code.co_firstlineno) if code else (hook, None)
        for other in (*self.tracker.patches, *self.activation.held_back()):
            if other.name == patch.name and (other.builtin or other.module == patch.module):
                if self._origins.get(other) != origin:
                    raise ValueError(f"there is already a patch named {patch.name!r}, on {other.module}")
                return False
        self._origins[patch] = origin
        return True

    def _serve_loaded(self, only_above: str | None = None) -> None:
        """Catch up with modules that were imported before we, or a rule, came."""
        for name, module in sys.modules.copy().items():
            wanted = HOOK.watches(name) if only_above is None else f"{only_above}.".startswith(f"{name}.")
            if wanted and isinstance(module, ModuleType):
                if is_running(module) and name not in HOOK.seen:
                    when_finished(module, functools.partial(self._finished, module, name))
                else:
                    self._finder.serve_names(module, name)
        if "vllm" in sys.modules:
            environment.export()

    def _finished(self, module: ModuleType, name: str) -> None:
        if self.active:
            self._finder.serve_names(module, name)
            self.tracker.loaded(module)

    def _loaded(self, module: ModuleType) -> None:
        if module.__name__ == "vllm":
            environment.export()  # Again, for a program that has set PYTHONPATH or changed folder since it started.
        if module.__name__ in MAKERS:
            for name in sys.modules.keys() & MADE:
                self._finder.serve_names(sys.modules[name], name)
        self.tracker.loaded(module)
        if HOOK.depth == 0:  # Its importer may be a client that nothing has announced.
            callers.direct()
        if not sys.modules.keys() & self.tracker.awaited <= HOOK.seen:  # A finder ahead of ours has loaded one.
            HOOK.was_passed_over = True
            self.start()


def _warn_of_clone(folder: str | None, library: str) -> None:
    """Python prefers a bare folder of that name to an editable install, and makes a namespace package of it."""
    spec = locate(library)
    if folder and spec and not spec.origin and os.path.dirname(folder) in (spec.submodule_search_locations or ()):
        environment.say(f"Python takes the clone {os.path.dirname(folder)} for vLLM; move or rename it")


def _condition(when: str | Callable[[], object] | None) -> Callable[[], object]:
    if when is None:
        return lambda: True
    if isinstance(when, str):
        from aliasing.runtime.versions import version_condition

        return version_condition(when)
    if not callable(when):
        raise TypeError(f'when is a callable or a version specifier such as ">=0.13", not {when!r}')
    return when


SESSION = Session()
