"""Whether a caller was written for transformers 4. docs/transformers.md has the rules."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Iterator, Mapping
from types import CodeType, FrameType
from typing import Literal

from aliasing.hook import HOOK
from aliasing.runtime import notices
from aliasing.runtime.written_for import CURRENT, ORIGINS, VARIABLE, package_of

Era = Literal["old", "unknown", "current"]

LAST_4 = "4.57.6"
#: The last vLLM that could not run on transformers 5.
LAST_VLLM_ON_4 = "0.19.0"

# They reach for a name, or pass a call on, for the code below them on the stack.
_RELAYS = frozenset({"aliasing", "importlib", "_frozen_importlib", "contextlib", "pkgutil", "unittest"})
_POOL = "vllm.tokenizers.hf"  # Its tokenizers pass each call on to a copy.
_ACCESSORS = frozenset({"__getattr__", "__getattribute__", "__setattr__", "__strict_setattr__"})
# These of transformers' functions set whichever attributes their caller names, if the config has them.
_SETTERS = frozenset({"from_dict", "update", "update_from_string"})

_doubted: set[str] = set()


def caller(*, through_transformers: bool = False) -> str:
    """The package that is asking. ``through_transformers`` is for what transformers does on a caller's behalf."""
    for namespace, code in _stack():
        package = package_of(namespace)
        if package in _RELAYS or code.co_name in _ACCESSORS or namespace.get("__name__") == _POOL:
            continue
        if package not in ("transformers", "huggingface_hub"):
            return package
        through_transformers |= code.co_name in _SETTERS
        if not through_transformers:
            break
    return "transformers"


def _stack() -> Iterator[tuple[Mapping[str, object], CodeType]]:
    frame: FrameType | None = sys._getframe(1)
    while frame and not str(frame.f_globals.get("__name__")).startswith("torch._dynamo.variables."):
        yield frame.f_globals, frame.f_code
        frame = frame.f_back
    if frame:  # The compiler is tracing the caller, which is on its stack and not on Python's.
        traced = sys.modules["torch._dynamo.symbolic_convert"].InstructionTranslator.current_tx().output.current_tx
        while traced:
            yield traced.f_globals, traced.f_code
            traced = traced.parent


def of(package: str) -> Era:
    return "current" if package in ("transformers", "vllm") else _find(package, os.environ.get(VARIABLE, ""))


@functools.cache
def _find(package: str, setting: str) -> Era:
    HOOK.wake("vllm")  # Releases are those of vLLM's catalog, which this process may not have needed yet.
    origin = ORIGINS.of_package(package)
    required = [each for name in ORIGINS.names_of(package) for each in ORIGINS.installed.on("transformers", name)]
    admits_4 = not required or any(f"4.{minor}.{patch}" in each for each in required for minor, patch in _FOURS)
    if origin.release == CURRENT or not admits_4:
        return "current"
    is_capped = required and not any(f"5.{minor}.0" in each for each in required for minor in range(100))
    return "old" if is_capped or _is_of_4(origin.release) else "unknown"


_FOURS = [(minor, patch) for minor in reversed(range(58)) for patch in range(7)]


def _is_of_4(release: str) -> bool:
    return bool(release) and ORIGINS.catalog.rank(release) <= ORIGINS.catalog.rank(LAST_VLLM_ON_4)


def is_incidental(package: str) -> bool:
    """Whether it counts as current only since vLLM requires it, though its use of transformers is an optional part."""
    names = ORIGINS.names_of(package) if package not in ("transformers", "vllm") else []
    is_vllms = bool(names) and ORIGINS.of_package(package).is_vllms
    return is_vllms and not any(ORIGINS.installed.on("transformers", name) for name in names)


def is_surely_old(package: str) -> bool:
    """Not merely by a setting for the whole program, which takes in libraries that serve both versions."""
    is_swept_in = ORIGINS.for_all().release and ORIGINS.names_of(package) and not ORIGINS.is_set_for(package)
    return of(package) == "old" and not is_swept_in


@notices.untraced
def is_old() -> bool:
    return of(caller()) == "old"


@notices.untraced
def is_served(through_transformers: bool = False) -> bool:
    """Whether the caller gets what transformers 5 lacks. Current code does not, since it probes for it."""
    return of(caller(through_transformers=through_transformers)) != "current"


def doubt() -> None:
    """The caller has used something that only transformers 4 had."""
    _doubted.add(caller(through_transformers=True))


@notices.untraced
def note_use(name: str, new: str = "") -> None:
    doubt()
    notices.legacy_use(name, new, message="" if new else f"{name} is of transformers 4")


def wants_old_default(label: str, difference: str, *, through_transformers: bool = False) -> bool:
    """Whether the caller, which relies on a default that changed, gets the old one. A doubtful one is warned."""
    package = caller(through_transformers=through_transformers)
    era = of(package)
    if era == "old":
        ORIGINS.note_restored(ORIGINS.of_package(package), label)
    elif era == "unknown" and (package in _doubted or _is_of_4(ORIGINS.doubt(ORIGINS.of_package(package)))):
        advice = f"Set {VARIABLE}={package}=<the vLLM release that it was written for>, or {package}={CURRENT}."
        message = f"{package} uses names of the transformers 4 years. {difference} {advice}"
        notices.legacy_use(f"the default of {label}", message=message, always_warn=True)
    return era == "old"
