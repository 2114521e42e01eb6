"""Applies each patch once its module has run, and knows the state that each is in."""

import sys
from collections.abc import Callable
from types import ModuleType
from typing import Literal, NamedTuple

from aliasing import environment
from aliasing.imports.locate import is_running, running_in
from aliasing.patching.edits import LISTENERS, Edits, NotNeeded, UnknownShape, Untested

State = Literal["waiting", "applied", "not needed", "excluded", "failed", "refusing", "overwritten"]

# The ways in which an adapter trips over a target that has changed: a missing module, member, parameter or signature.
_SHAPE_ERRORS = (UnknownShape, ImportError, AttributeError, LookupError, TypeError, ValueError)


class Undecided(Exception):
    """Raised where it cannot be told whether a patch is wanted. The patch is recorded as failed, and the user told."""


class PatchRecord(NamedTuple):
    name: str
    module: str
    state: State
    reason: str


class Patch:
    """A change to make once ``module`` has been imported. Patches that share a name are parts of one."""

    def __init__(
        self,
        name: str,
        module: str,
        apply: Callable[[ModuleType, Edits], None],
        *,
        builtin: bool,
        switched_off: Callable[[], str | None] = lambda: None,
        requested: Callable[[], bool] = lambda: True,
        excludable: bool = True,
    ) -> None:
        self.name = name
        self.module = module
        self.apply = apply
        self.builtin = builtin
        #: Why an optional patch is not wanted at present, if it is not.
        self.switched_off = switched_off
        #: Whether the user asked for it, so that its failure must stop the import.
        self.requested = requested
        self.excludable = excludable
        #: If it may have to go on waiting though its module is there: whether it has to now.
        self.is_held: Callable[[], bool] | None = None
        #: Whether its module should exist, so that it has failed if that does not.
        self.is_expected = False
        self.state: State = "waiting"
        self.reason = ""
        self.edits = Edits()


class Tracker:
    """``homes`` names the real modules whose import makes a patch due: more than one for a module that was split."""

    def __init__(self, homes: Callable[[Patch], list[str]], target: Callable[[Patch], ModuleType]) -> None:
        self.patches: list[Patch] = []
        self._homes = homes
        self._target = target
        self._by_home: dict[str, list[Patch]] = {}
        #: The homes that had not been imported at the last ``refresh``.
        self.awaited: set[str] = set()
        #: Patches that are due, but one of whose modules has not finished running.
        self._deferred: dict[Patch, list[str]] = {}
        #: Modules that have run, though importlib counts them as running until their hooks return.
        self._finishing: list[str] = []

    def add(self, patch: Patch) -> None:
        self.patches.append(patch)

    def set_builtin(self, package: str, patches: list[Patch]) -> None:
        """In place of the built-in patches that ``package`` had."""
        self.undo_builtin(package)
        self.patches = [*patches, *(patch for patch in self.patches if not _is_builtin(patch, package))]

    def add_builtin(self, patches: list[Patch]) -> None:
        """After the built-in ones so far, and before those of users."""
        own = [patch for patch in self.patches if patch.builtin]
        self.patches = [*own, *patches, *(patch for patch in self.patches if not patch.builtin)]

    def refresh(self, only_builtin: bool = False) -> None:
        """Work out afresh which modules each patch waits for, and apply those whose module is here."""
        by_home: dict[str, list[Patch]] = {}
        for patch in self.patches:
            homes = self._homes(patch)
            for home in homes:
                by_home.setdefault(home, []).append(patch)
            if patch.state == "waiting" and any(sys.modules.get(home) for home in homes):
                self._deferred[patch] = homes
        self._by_home, self.awaited = by_home, {home for home in by_home if home not in sys.modules}
        self._apply_due(only_builtin)

    def loaded(self, module: ModuleType) -> None:
        name = module.__name__
        if name in self._by_home or [patch for patch in self._deferred if not patch.builtin or patch.is_held]:
            self._apply_for(module)
        for listener in list(LISTENERS.values()):
            listener(module)

    def _apply_for(self, module: ModuleType) -> None:
        name = module.__name__
        due = {}
        for patch in reversed(self._by_home.get(name, ())):  # Wrappers come off outermost first.
            homes = self._homes(patch)
            # A patch runs again for a fresh copy of a module, but not for a second module of the same split.
            if patch.state in ("waiting", "failed", "refusing") or not is_running(module) or homes == [name]:
                self._reset(patch, name)
                due[patch] = homes
        self._deferred.update(reversed(due.items()))
        self._finishing.append(name)
        try:
            self._apply_due()
        finally:
            self._finishing.remove(name)

    def undo_builtin(self, package: str = "") -> None:
        self._deferred.clear()
        for patch in reversed(self.patches):
            if _is_builtin(patch, package):
                self._reset(patch)
                patch.edits.undo()

    def record(self, patch: Patch) -> PatchRecord:
        state, reason = patch.state, patch.reason
        if state != "failed" and (why := patch.switched_off() or (state == "waiting" and self._exclusion(patch))):
            state, reason = "excluded", why
        elif state == "waiting":
            reason = f"{patch.module} has not been imported"
        elif state == "applied":
            if lost := patch.edits.overwritten():
                state, reason = "overwritten", f"something else has since replaced {', '.join(lost)}"
            elif why := patch.edits.idle():
                state, reason = "not needed", why
            else:
                reason = "; ".join(patch.edits.notes) or f"applied to {patch.module}"
        return PatchRecord(patch.name, patch.module, state, reason)

    def _reset(self, patch: Patch, reloaded: str = "") -> None:
        patch.edits.renew(reloaded)
        patch.state, patch.reason = "waiting", ""

    def _apply_due(self, only_builtin: bool = False) -> None:
        for patch, homes in self._deferred.copy().items():
            if self._must_wait(homes) or (only_builtin and not patch.builtin) or (patch.is_held and patch.is_held()):
                continue
            # Whichever thread takes it out applies it. A lock held while a patch imports could deadlock.
            if self._deferred.pop(patch, None) is not None and patch.state == "waiting":
                self._apply(patch)

    def _must_wait(self, homes: list[str]) -> bool:
        if all(home in sys.modules for home in homes):
            running = [home for home in homes if is_running(sys.modules[home])]
        else:  # The rest of a split module will be imported, which amid the package's own imports could close a cycle.
            running = running_in(homes[0].partition(".")[0])
        return any(name not in self._finishing for name in running)

    def _exclusion(self, patch: Patch) -> str | None:
        excluded = patch.excludable and (environment.excludes(patch.name) or environment.excludes(patch.module))
        return "ALIASING_EXCLUDE names it or its module" if excluded else None

    def _apply(self, patch: Patch) -> None:
        if why := self._exclusion(patch):
            patch.state, patch.reason = "excluded", why
            return
        patch.state = "applied"  # Before it runs, since its own imports may make it due again.
        patch.edits.is_first = patch.module in self._finishing
        try:
            patch.apply(self._target(patch), patch.edits)
        except NotNeeded as reason:
            patch.edits.undo()
            patch.state, patch.reason = "not needed", str(reason)
        except Untested as reason:
            patch.state, patch.reason = "refusing", str(reason)
        except Undecided as reason:
            patch.state, patch.reason = "failed", str(reason)
            environment.say(f"the patch {patch.name} was not applied: {reason}")
        except BaseException as error:
            if not isinstance(error, UnknownShape):
                patch.edits.undo()
            patch.state, patch.reason = "failed", f"{type(error).__name__}: {error}"
            if patch.requested() or not isinstance(error, _SHAPE_ERRORS):
                raise


def _is_builtin(patch: Patch, package: str) -> bool:
    return patch.builtin and package in ("", patch.module.partition(".")[0])
