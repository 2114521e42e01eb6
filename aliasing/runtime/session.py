"""Wires the catalog, the import machinery and the patches together for this process."""

from __future__ import annotations

import functools
import importlib
import os
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import TYPE_CHECKING

from aliasing import environment, transformers5
from aliasing.catalog.periods import Place
from aliasing.catalog.resolver import Resolver
from aliasing.catalog.rules import CatalogRules
from aliasing.catalog.trees import InstalledTree
from aliasing.hook import HOOK
from aliasing.imports.finder import Finder
from aliasing.imports.locate import is_running, locate, when_finished
from aliasing.imports.rules import Chain, Moved, Split
from aliasing.imports.user_rules import UserRules
from aliasing.patching.edits import Edits, NotNeeded
from aliasing.patching.tracker import Patch, Tracker
from aliasing.runtime import notices
from aliasing.runtime.written_for import ORIGINS

if TYPE_CHECKING:
    from aliasing.tools.analysis.review import Reviewer


class Session:
    def __init__(self) -> None:
        self._resolver: Resolver | None = None
        self._user_rules = UserRules()
        self._transformers: Resolver | None = None
        self._rules = Chain(
            self._user_rules,
            CatalogRules(self.resolver, self._review, _written_for),
            transformers5.TransformersRules(lambda: self._transformers),
        )
        self._finder = Finder(self._rules, self._loaded)
        self._origins: dict[Patch, tuple[object, object]] = {}
        self.tracker = Tracker(self.homes, self._target)
        self._reviewer: Reviewer | None = None
        self._wired_for: str | None = ""  # the folder of the vLLM that the built-in patches are for; None for none

    @property
    def active(self) -> bool:
        return HOOK.delegate is not None

    def resolver(self) -> Resolver | None:
        if self._resolver is None and (tree := InstalledTree.find()):
            from aliasing.libraries import resolvers

            self._resolver = resolvers.for_install(tree)
        return self._resolver

    def start(self, package: str = "vllm") -> None:
        """Runs at activation, and before each watched package does: only then is it sure where that package is."""
        if package != transformers5.ROOT and (directory := InstalledTree.directory_on_path()) != self._wired_for:
            from aliasing.adapting import builtin_patches  # A process that uses only transformers needs neither.
            from aliasing.guards.demand import general_rules

            self._resolver, self._wired_for = None, directory
            if directory and (spec := locate("vllm")) and os.path.dirname(directory) in _bare_folders(spec):
                environment.say(f"Python takes the clone {os.path.dirname(directory)} for vLLM; move or rename it")
            ORIGINS.use(self.resolver())
            patches = [*builtin_patches(self.resolver()), general_rules(self.resolver()), *_recorders()]
            self.tracker.set_builtin("vllm", patches)
        if self._transformers is None and (package == transformers5.ROOT or transformers5.ROOT in sys.modules):
            self._transformers = transformers5.resolver_for(InstalledTree.find(transformers5.ROOT))
            if self._transformers:
                HOOK.watch(transformers5.ROOT)
                self.tracker.set_builtin(transformers5.ROOT, transformers5.patches())
        if not self.active or HOOK.was_passed_over:
            HOOK.delegate, HOOK.was_passed_over = self._finder, False
            self._serve_loaded()
        self.tracker.refresh()

    def stop(self) -> None:
        HOOK.delegate = None
        self.tracker.undo_builtin()
        self._finder.withdraw()
        self._resolver, self._transformers, self._wired_for = None, None, ""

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
        for other in self.tracker.patches:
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

    def _review(self, module: str, name: str, new_name: str) -> None:
        if not (resolver := self.resolver()):
            return
        latest = resolver.latest(Place(module, name))
        notices.tell_watchers(latest.last or "" if latest else "", new_name)
        if not _written_for():
            from aliasing.catalog.history import History
            from aliasing.tools.analysis.review import Reviewer  # Current code never needs these.

            if self._reviewer is None or self._reviewer.history.resolver is not resolver:
                self._reviewer = Reviewer(History(resolver))
            self._reviewer.review(module)

    def _loaded(self, module: ModuleType) -> None:
        if module.__name__ == "vllm":
            environment.export()  # Again, for a program that has set PYTHONPATH or changed folder since it started.
        if module.__name__ in transformers5.MAKERS:
            for name in sys.modules.keys() & transformers5.MADE:
                self._finder.serve_names(sys.modules[name], name)
        self.tracker.loaded(module)
        if not sys.modules.keys() & self.tracker.awaited <= HOOK.seen:  # A finder ahead of ours has loaded one.
            HOOK.was_passed_over = True
            self.start()


def _bare_folders(spec: ModuleSpec) -> list[str]:
    """Those of a namespace package. It wins over an editable install, though not over a plain one."""
    return [] if spec.origin else list(spec.submodule_search_locations or ())


def _recorders() -> list[Patch]:
    if not os.environ.get("ALIASING_RECORD"):
        return []
    from aliasing.tools.recording import hooks

    return hooks.patches()


def _written_for() -> str:
    return ORIGINS.of(notices.caller().f_globals).release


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
