"""What ``RequestOutput.metrics`` was."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

from aliasing.changes.outputs import TIMES
from aliasing.patching.edits import Edits, Found, NotNeeded
from aliasing.plan.calls import release_key
from aliasing.runtime import notices
from aliasing.runtime.written_for import ORIGINS


@dataclasses.dataclass
class RequestMetrics:
    """For programs that build outputs of their own."""

    arrival_time: float
    last_token_time: float
    first_scheduled_time: float | None
    first_token_time: float | None
    time_in_queue: float | None
    finished_time: float | None = None
    scheduler_time: float | None = None
    model_forward_time: float | None = None
    model_execute_time: float | None = None


def add_times(found: Found, edits: Edits) -> None:
    if not hasattr(found.value, "first_token_latency"):
        raise NotNeeded("this vLLM's outputs have no such metrics")
    for name, read in TIMES.items():
        edits.set(found.value, name, property(functools.partial(_read, name, read)))


def _read(name: str, read: Callable[[Any], Any], stats: Any) -> Any:
    origin = ORIGINS.nearest()
    was_none = origin.is_known and (0, 8) <= release_key(origin.release) <= (0, 10, 2)
    message = "An output's metrics were None on the V1 engine until vLLM 0.11, so this code may not have run before."
    notices.legacy_use(f"RequestMetrics.{name}", "RequestStateStats", message=message * was_none, always_warn=was_none)
    return read(stats)
