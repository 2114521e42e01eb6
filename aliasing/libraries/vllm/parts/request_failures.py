"""Takes the error of a request's logits processor from the worker, through the scheduler, to the request's caller.

It travels as text, so the front end unpickles nothing.
"""

from __future__ import annotations

import json
import sys
import traceback
from typing import Any

from aliasing.libraries.vllm.admission import FAILURES
from aliasing.patching.wrappers import Function


class ProcessorTraceback(Exception):
    """The cause of a processor's error. Its message is the traceback in the worker."""


def describe(error: Exception) -> str:
    kinds = [(each.__module__, each.__name__) for each in type(error).__mro__ if _takes_any_message(each)]
    return FAILURES + json.dumps([kinds, str(error), "".join(traceback.format_exception(error))])


def _takes_any_message(kind: type) -> bool:
    own = (base for base in kind.__mro__ if base.__module__ != "builtins")
    return not any("__new__" in vars(base) or "__str__" in vars(base) for base in own)


def _rebuilt(description: str) -> Exception:
    """Of the nearest class that this process has too."""
    kinds, message, trace = json.loads(description.removeprefix(FAILURES))
    found = (getattr(sys.modules.get(module), name, None) for module, name in kinds)
    kind = next(each for each in found if isinstance(each, type) and issubclass(each, Exception))
    error = kind.__new__(kind)
    error.args, error.__cause__ = (message,), ProcessorTraceback(f"A logits processor failed.\n{trace}")
    return error


def attach(output: Any, failures: dict[str, str]) -> Any:
    """In a worker. A step's output has slots, so they go in a table that the scheduler reads only by request."""
    if hasattr(output, "get_output"):
        fetch = output.get_output
        output.get_output = lambda: attach(fetch(), failures)
    else:
        output.num_nans_in_logits = {**(output.num_nans_in_logits or {}), FAILURES: failures}
    return output


def end_requests(scheduler: Any, failures: dict[str, str], replies: dict[int, Any]) -> None:
    """In the engine's core. ``replies`` is what the step would have sent to each front end."""
    from vllm.v1.engine import FinishReason
    from vllm.v1.request import RequestStatus

    for output in (each for reply in replies.values() for each in reply.outputs if each.request_id in failures):
        output.finish_reason, output.stop_reason = FinishReason.ERROR, failures[output.request_id]
        scheduler.finish_requests(output.request_id, RequestStatus.FINISHED_ERROR)


def deliver(process: Function, processor: Any, engine_core_outputs: list[Any], *args: Any, **kwargs: Any) -> Any:
    """In the front end. With no queue to put it in, an error waits for the next step, so no output is lost."""
    failed = {}
    for output in engine_core_outputs:
        if isinstance(output.stop_reason, str) and output.stop_reason.startswith(FAILURES):
            failed[output.request_id] = output.stop_reason
            output.request_id = FAILURES  # So vLLM skips it. It keeps its place, by which log-probabilities are found.
    result = process(processor, engine_core_outputs, *args, **kwargs)
    for sample, description in failed.items():
        state = processor.request_states.get(sample)
        if state is None:  # A stop string or an abort came first.
            continue
        name, error = (state.parent_req or state).request_id, _rebuilt(description)
        if state.queue is None:
            vars(processor).setdefault(FAILURES, {}).setdefault(name, error)
        else:
            result.reqs_to_abort.extend(processor.abort_requests([name], internal=True))
            state.queue.put(error)
    return result
