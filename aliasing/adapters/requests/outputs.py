"""What ``RequestOutput.metrics`` was."""

from __future__ import annotations

import dataclasses

from aliasing.changes.outputs import TIMES
from aliasing.patching.edits import Edits, Found, NotNeeded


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
        edits.set(found.value, name, read)
