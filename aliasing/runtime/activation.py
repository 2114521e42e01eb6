"""Decides how much of aliasing is on in this process.

It starts with the finder and the early patches, or with nothing if all code is set to be current. The bulk of the
patches goes on when the first old package appears.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from types import ModuleType

from aliasing import environment
from aliasing.libraries import ON_DEMAND, resolvers
from aliasing.patching.edits import Edits, NotNeeded
from aliasing.patching.tracker import Patch, Tracker
from aliasing.plan.releases import LIBRARIES, VLLM
from aliasing.runtime import builtin, callers
from aliasing.runtime.dating.dater import Dater
from aliasing.runtime.packages import INHERITED, PACKAGES, SCRIPT, Package
from aliasing.runtime.setting_up import SETTING_UP

TYPE_CHECKING = False
if TYPE_CHECKING:
    from aliasing.general.demand import Demand

NOTHING, EARLY, ALL = range(3)


class Activation:
    def __init__(self, tracker: Tracker, serve_loaded: Callable[[], None]) -> None:
        """``serve_loaded`` has the modules that are loaded serve their lost names."""
        self._tracker, self._serve_loaded = tracker, serve_loaded
        self._reached: dict[str, int] = {}
        self._demand: Demand | None = None
        self._dater: Dater | None = None
        self._has_exported, self._origins = False, 0
        self._has_told = INHERITED in os.environ  # The process that started this one has.

    @property
    def is_on(self) -> bool:
        return PACKAGES.has_old_code or not PACKAGES.for_all().is_current()

    def start(self, library: str) -> None:
        """Before the library runs, or again if another copy of it has come to be found."""
        with SETTING_UP:
            resolvers.forget(library)
            self._reached.pop(library, None)
            if self._dater is None or library == VLLM:  # Releases are dated against what is installed.
                self._meet_the_process()
            self._reached[library] = NOTHING
            self._tracker.set_builtin(library, self._first_patches(library))
            self._advance()

    def stop(self) -> None:
        PACKAGES.use(None)
        PACKAGES.on_change = lambda package: None
        for library in LIBRARIES:
            resolvers.forget(library)
        if self._has_exported:
            os.environ.pop(INHERITED, None)
        self._reached, self._demand, self._dater, self._has_exported = {}, None, None, False

    def held_back(self) -> list[Patch]:
        """The patches that are waiting for old code."""
        return [patch for library, stage in self._reached.items() for patch in self._patches(library, stage, ALL)]

    def mention(self, word: str) -> None:
        if self._demand is not None:
            with SETTING_UP:
                # A definition that was found only now may be in a module that has been looked at already.
                found, self._origins = self._origins, len(getattr(resolvers.installed(), "origins", ()))
                self._demand.mention({word}, is_all_new=found != self._origins)

    def _meet_the_process(self) -> None:
        was_old, self._dater = PACKAGES.has_old_code, Dater(resolvers.installed)
        self._dater.prepare()
        PACKAGES.use(self._dater)
        PACKAGES.has_old_code, PACKAGES.on_change = was_old or INHERITED in os.environ, self._met
        PACKAGES.read_setting()
        for name, module in sys.modules.copy().items():
            if "." not in name and name != SCRIPT and type(module) is ModuleType and module.__spec__:
                PACKAGES.meet_module(module.__spec__)
        if SCRIPT in sys.modules and sys.argv[:1] != ["-m"]:  # With -m, it is empty until the module has been found.
            PACKAGES.of(vars(sys.modules[SCRIPT]))
        callers.meet_all_on_the_stack()

    def _met(self, package: Package) -> None:
        with SETTING_UP:
            if package.release() and not self._has_told:
                self._has_told = True
                _tell_of_unseen_release(package)
            if package.needs_fixes and not PACKAGES.has_old_code:
                PACKAGES.has_old_code = True
                self._has_exported = INHERITED not in os.environ
                os.environ.setdefault(INHERITED, "old")
            if self._advance():
                self._serve_loaded()
                self._tracker.refresh(only_builtin=True)
            if self._demand is not None:
                self._demand.meet(package)

    def _advance(self) -> bool:
        """Add the patches that have become due. False if there are none."""
        wanted = ALL if PACKAGES.has_old_code else EARLY if self.is_on else NOTHING
        behind = {library: stage for library, stage in self._reached.items() if stage < wanted}
        for library, stage in behind.items():
            self._reached[library] = wanted
            self._tracker.add_builtin(self._patches(library, stage, wanted))
        return bool(behind)

    def _first_patches(self, library: str) -> list[Patch]:
        """Those that cannot wait. Under ``current``, an installed package may still be dated by its metadata."""
        if library != VLLM:
            return []
        resolver, structs = resolvers.installed(), []
        if self.is_on or (self._dater is not None and self._dater.installed_clients()):
            from aliasing.runtime import stages

            structs = stages.struct_patches(resolver)
        return [*structs, *builtin.extra_patches(resolver, lambda: self.is_on), *_recorders(), *_auditors()]

    def _patches(self, library: str, stage: int, wanted: int) -> list[Patch]:
        from aliasing.runtime import stages

        resolver, patches = resolvers.installed(library), []
        if stage < EARLY <= wanted:
            patches += stages.early_patches(library, resolver)
        if stage < ALL <= wanted:
            patches += stages.later_patches(library, resolver)
            if library == VLLM:
                patches.append(Patch(ON_DEMAND, VLLM, self._start_general_rules, builtin=True))
        return patches

    def _start_general_rules(self, vllm: ModuleType, edits: Edits) -> None:
        resolver = resolvers.installed()
        if resolver is None or not resolver.position.is_placed:
            raise NotNeeded("this vLLM is like no release in the catalog")
        with SETTING_UP:
            from aliasing.general.demand import Demand

            self._demand = Demand(resolver)
            self._demand.start(edits)


def _tell_of_unseen_release(package: Package) -> None:
    if (resolver := resolvers.installed()) and resolver.is_unseen:
        environment.say(
            f"{package.name or 'this code'} is written for vLLM {package.release()}, and aliasing was not tested on "
            f"this vLLM {resolver.tree.version} (the nearest is {resolver.nearest}); see `aliasing doctor`"
        )


def _recorders() -> list[Patch]:
    if not os.environ.get("ALIASING_RECORD"):
        return []
    from aliasing.tools.recording import hooks

    return hooks.patches()


def _auditors() -> list[Patch]:
    if not os.environ.get("ALIASING_AUDIT"):
        return []
    from aliasing.tools.auditing import watch

    return watch.patches()
