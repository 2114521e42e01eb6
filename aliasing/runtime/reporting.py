"""``aliasing.report`` and ``aliasing.verify``."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from aliasing.imports.locate import is_running, locate
from aliasing.patching.tracker import Patch, PatchRecord
from aliasing.plan.releases import TRANSFORMERS, VLLM
from aliasing.runtime import notices
from aliasing.runtime.packages import PACKAGES, Package
from aliasing.runtime.session import Session

JSON_VERSION = 1


class PackageRecord(NamedTuple):
    package: str
    release: str  # of vLLM: one of the catalog's, "current", or empty for undated code
    source: str  # the evidence
    restored: tuple[str, ...]
    transformers: str  # the same for that library
    transformers_source: str

    @classmethod
    def of(cls, package: Package) -> PackageRecord:
        vllm, other = package.ages[VLLM], package.ages[TRANSFORMERS]
        return cls(package.name, vllm.release, vllm.source, tuple(package.restored), other.release, other.source)


class Report(NamedTuple):
    active: bool
    served: tuple[notices.Use, ...]
    patches: tuple[PatchRecord, ...]
    packages: tuple[PackageRecord, ...]

    def as_dict(self) -> dict[str, Any]:
        """The same in plain types, for JSON or to send between processes."""
        return {
            "version": JSON_VERSION,
            "active": self.active,
            "served": [use._asdict() for use in self.served],
            "patches": [record._asdict() for record in self.patches],
            "packages": [{**each._asdict(), "restored": list(each.restored)} for each in self.packages],
        }


def make_report(session: Session) -> Report:
    patches = tuple(_record(session, patch) for patch in session.tracker.patches)
    held = (_held(session, patch) for patch in session.activation.held_back())
    packages = (each for each in PACKAGES.clients() if each.has_asked or each.needs_fixes)
    return Report(session.active, notices.uses(), (*patches, *held), tuple(map(PackageRecord.of, packages)))


def _held(session: Session, patch: Patch) -> PatchRecord:
    record = _record(session, patch)
    return record._replace(reason="no old code has appeared") if record.state == "waiting" else record


def _record(session: Session, patch: Patch) -> PatchRecord:
    record = session.tracker.record(patch)
    if record.state != "waiting":
        return record
    if not session.active:
        return record._replace(state="excluded", reason="aliasing is not active")
    homes = session.homes(patch)
    if any(is_running(sys.modules.get(home)) for home in homes) or any(map(locate, homes)):
        return record
    if patch.builtin:
        absent = f"this vLLM has no {patch.module}" if locate("vllm") else "vLLM is not installed"
        return record._replace(state="failed" if patch.is_expected else "not needed", reason=absent)
    return record._replace(reason=f"{patch.module} does not exist here")


def import_targets(session: Session, patches: Sequence[Patch]) -> None:
    """Import the modules that these patches wait for, where they exist."""
    for patch in patches:
        if _record(session, patch).state == "waiting":
            for home in filter(locate, session.homes(patch)):
                importlib.import_module(home)
    session.tracker.refresh()


def verify_patches(session: Session, names: Sequence[str]) -> None:
    if not session.active:
        raise RuntimeError("aliasing is not active: ALIASING is off, or aliasing.uninstall() was called")
    if any(patch.name in names or not names for patch in session.activation.held_back()):
        PACKAGES.expect_old_code()
    patches = [patch for patch in session.tracker.patches if patch.name in names or not names]
    import_targets(session, patches)
    # A patch that was left out on purpose is a fault only for someone who names it.
    fine = ("applied", "not needed") if names else ("applied", "not needed", "excluded")
    records = [_record(session, patch) for patch in patches]
    problems = [f"{record.name} is {record.state} ({record.reason})" for record in records if record.state not in fine]
    problems += [f"{name} is not registered" for name in names if name not in {patch.name for patch in patches}]
    if problems:
        raise RuntimeError(f"patches that do not hold: {'; '.join(dict.fromkeys(problems))}")
