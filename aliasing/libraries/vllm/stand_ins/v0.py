"""A callback of the V0 ``AsyncLLMEngine``, which vLLM 0.11 removed. The V1 engine never called it, even before that.

Clients save it and put a quieter one in its place as they start, whichever engine they run.
"""

from __future__ import annotations

from typing import NoReturn


def _log_task_completion(*args: object, **kwargs: object) -> NoReturn:
    raise RuntimeError("vLLM 0.11 removed the V0 engine's background task; aliasing serves only a placeholder for it")


def __getattr__(name: str) -> type:
    if name != "AsyncEngineDeadError":
        raise AttributeError(name)
    from vllm.v1.engine.exceptions import EngineDeadError

    return EngineDeadError  # type: ignore[no-any-return]
