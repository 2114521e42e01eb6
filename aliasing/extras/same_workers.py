"""An engine that needs aliasing checks that each of its workers has it, with the same settings.

Workers on other nodes inherit nothing, and would run without the mask or the fixes, in silence.
"""

from __future__ import annotations

import contextlib
import os
import socket
from collections.abc import Iterator
from typing import Any

from aliasing import extras
from aliasing.libraries.vllm.parts.settings import in_force
from aliasing.patching.edits import Edits, Found
from aliasing.patching.wrappers import Function, wrap
from aliasing.runtime.packages import INHERITED, PACKAGES

_METHOD = "aliasing_compare_settings"
_PENDING = "_aliasing_workers_to_check"
_ADVICE = (
    "Activate aliasing on every node, with the same ALIASING_* variables: docs/activating.md shows how for Ray. "
    f"ALIASING_EXCLUDE={extras.SAME_WORKERS} skips this check."
)


def add_method(found: Found, edits: Edits) -> None:
    """To the wrapper, which is around every kind of worker."""

    def compare(wrapper: Any, wanted: dict[str, str], inherited: str, must_raise: bool) -> str:
        own = in_force()
        different = [
            f"{name} is {own.get(name, 'not set')}, and {wanted.get(name, 'not set')} in the front end"
            for name in sorted({*own, *wanted})
            if own.get(name) != wanted.get(name)
        ]
        problem = f"On a worker on {socket.gethostname()}, {'; '.join(different)}. {_ADVICE}" if different else ""
        if problem and must_raise:
            raise RuntimeError(problem)
        if inherited:  # Ray gives a worker its variables after it has started, if at all.
            os.environ.setdefault(INHERITED, inherited)
            PACKAGES.expect_old_code()
        return problem

    edits.set(found.value, _METHOD, compare)


def _arguments(engine: Any) -> tuple[dict[str, str], str, bool]:
    """Workers answer, since an error hangs some trainers' executors. But only the first replica's answers come back."""
    inherited = os.environ.get(INHERITED, "old") if PACKAGES.has_old_code else ""
    return in_force(), inherited, engine.vllm_config.parallel_config.data_parallel_size > 1


@contextlib.contextmanager
def _answers() -> Iterator[list[object]]:
    answers: list[object] = []
    try:
        yield answers
    except Exception as error:  # From another process, vLLM raises no class more specific.
        if _METHOD in str(error) and _ADVICE not in str(error):
            raise RuntimeError(f"This engine needs aliasing, and a worker does not have it on. {_ADVICE}") from error
        raise
    for problem in (each for each in answers if each and isinstance(each, str)):
        raise RuntimeError(problem)


def check_at_start(found: Found, edits: Edits) -> None:
    def init(wrapped: Function, engine: Any, /, *args: Any, **kwargs: Any) -> None:
        wrapped(engine, *args, **kwargs)
        if extras.workers_need_us():
            with _answers() as answers:
                answers += engine.collective_rpc(_METHOD, args=_arguments(engine)) or ()

    wrap(found.value, "", init, edits)


def check_at_first_call(found: Found, edits: Edits) -> None:
    """``AsyncLLM``'s constructor cannot wait. The server asks for its tasks as it starts, and so does each request."""

    def init(wrapped: Function, engine: Any, /, *args: Any, **kwargs: Any) -> None:
        wrapped(engine, *args, **kwargs)
        if extras.workers_need_us():
            vars(engine)[_PENDING] = _arguments(engine)

    async def tasks(wrapped: Function, engine: Any) -> Any:
        if arguments := vars(engine).get(_PENDING):
            with _answers() as answers:
                answers += await engine.collective_rpc(_METHOD, args=arguments) or ()
            vars(engine).pop(_PENDING, None)
        return await wrapped(engine)

    wrap(found.value, "", init, edits)
    wrap(found.value, "get_supported_tasks", tasks, edits)
