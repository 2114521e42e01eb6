"""What ``RequestOutput.metrics`` was."""

from __future__ import annotations

import dataclasses

from aliasing.libraries.vllm.stand_ins.writes import StandIn


@dataclasses.dataclass
class RequestMetrics(metaclass=StandIn):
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
