"""What an engine gives back, which programs also build for themselves."""

import functools
from collections.abc import Callable
from typing import Any

from aliasing.libraries import declare
from aliasing.runtime import callers, notices


def _on_the_wall(stamp: str) -> Callable[[Any], float | None]:
    """The engine stamps events by a clock of its own. Only the first token is known by both."""

    def read(stats: Any) -> float | None:
        if not (getattr(stats, stamp) and stats.first_token_ts):
            return None
        return float(stats.arrival_time + stats.first_token_latency + getattr(stats, stamp) - stats.first_token_ts)

    return read


_TIMES: dict[str, Callable[[Any], Any]] = {
    "first_token_time": _on_the_wall("first_token_ts"),
    "first_scheduled_time": _on_the_wall("scheduled_ts"),
    "last_token_time": _on_the_wall("last_token_ts"),
    "finished_time": _on_the_wall("last_token_ts"),
    "time_in_queue": lambda stats: stats.scheduled_ts - stats.queued_ts if stats.scheduled_ts else None,
    **dict.fromkeys(("scheduler_time", "model_forward_time", "model_execute_time"), lambda stats: None),
}


def _read_time(name: str, stats: Any) -> Any:
    asker = callers.direct()
    if asker.predates("0.10.2") and not asker.predates("0.7.3"):  # Before that, V0 was the default.
        message = "Until vLLM 0.11 an output's metrics were None on the V1 engine, so this code may never have run."
        notices.legacy_use(f"RequestMetrics.{name}", "RequestStateStats", message=message, always_warn=True)
    return _TIMES[name](stats)


_why = "a stand-in has its fields, and so have an output's metrics"
declare("vllm.sequence:RequestMetrics").stand_in("0.13.0", _why, "outputs")

stats = declare("vllm.v1.metrics.stats:RequestStateStats", "llm", entries=())
for name in _TIMES:
    read = functools.partial(_read_time, name)
    _why = "RequestMetrics had it, though the V1 engine's outputs had no metrics until 0.11"
    _example = f"RequestStateStats().{name}"
    stats.of("attribute").translate(name, "0.13.0", "the engine's time stamps", why=_why, read=read, example=_example)

output = declare("vllm.outputs:RequestOutput", "llm", entries=())
_why = "the V1 engine never filled it in"
output.of("attribute").drop("multi_modal_placeholders", "0.16.0", _why, {})

pooled = declare("vllm.outputs:PoolingRequestOutput", "llm")
pooled.reorder(
    "0.11.0",
    "request_id outputs prompt_token_ids finished",
    when=lambda args, kwargs: isinstance(args[3], bool),
    example="PoolingRequestOutput('a', None, [1], True)",
)
pooled.add("num_cached_tokens", "0.11.0", "0 is passed", convert=lambda *_: {"num_cached_tokens": 0})

beam = declare("vllm.beam_search:BeamSearchSequence", "llm")
beam.add(
    "orig_prompt",
    "0.16.0",
    "its tokens are passed",
    convert=lambda _, given: {"orig_prompt": {"type": "token", "prompt_token_ids": given.get("tokens")}},
)
