"""What an engine's front end and its scheduler do with the values that travel in a request's ``extra_args``."""

import copy
from typing import Any

from aliasing.libraries import fix
from aliasing.libraries.vllm.sampling import (
    BEST_OF,
    KEEP,
    PROCESSORS,
    RELEASE,
    TRUNCATE,
    carried,
    with_extra,
)
from aliasing.patching.edits import Edits, Found
from aliasing.patching.fixes import OLD_REQUESTS, REQUESTS, WORK, always
from aliasing.patching.wrappers import Function
from aliasing.plan.releases import release_key
from aliasing.runtime import callers
from aliasing.runtime.packages import PACKAGES

_PROCESS = "vllm.v1.engine.processor:Processor.process_inputs"


@fix(
    "lost-fields-of-a-request",
    _PROCESS,
    last="0.16.0",
    audience=REQUESTS,
    patch="request_params",
    example="SamplingParams(best_of=4, truncate_prompt_tokens=512)",
    early=True,
    needs=always,
)
def admit(wrapped: Function, front: Any, request_id: str, prompt: Any, params: Any, *args: Any, **kwargs: Any) -> Any:
    """``best_of``, ``truncate_prompt_tokens`` and ``logits_processors`` took effect as the request was admitted."""
    if getattr(params, "extra_args", None):
        prompt, params = _truncated(prompt, params), _unloaded(params)
    return wrapped(front, request_id, prompt, with_release(params), *args, **kwargs)


def with_release(params: Any) -> Any:
    """With its author's release, for the fixes that run in the engine's core. It is empty for one that is not old."""
    extra = getattr(params, "extra_args", False)  # PoolingParams have none.
    if not PACKAGES.has_old_code or not isinstance(extra, dict | None) or carried(params, RELEASE) is not None:
        return params
    release = callers.behind().release()
    return with_extra(params, RELEASE, release.encode()) if release or PACKAGES.program().release() else params


def _truncated(prompt: Any, params: Any) -> Any:
    """The call has cut all its prompts to the longest limit. This is the request's own."""
    limit = carried(params, TRUNCATE) or 0
    if isinstance(limit, int) and limit > 0 and isinstance(prompt, dict) and prompt.get("type") == "token":
        return {**prompt, "prompt_token_ids": prompt["prompt_token_ids"][-limit:]}
    return prompt


def _unloaded(params: Any) -> Any:
    pickled = carried(params, PROCESSORS)
    if isinstance(pickled, bytes):
        from aliasing.libraries.vllm.parts import signatures

        signatures.require_trust(pickled)  # In a worker, the refusal would end the engine.
    return widened(params)


@fix(
    "stops-assigned",
    _PROCESS,
    last="0.11.2",
    audience=WORK,
    patch="request_params",
    example='params.stop = "</answer>"',
    early=True,
)
def settle_stops(
    wrapped: Function, front: Any, request_id: str, prompt: Any, params: Any, *args: Any, **kwargs: Any
) -> Any:
    """Stops could be assigned after the request was built."""
    has_stops = getattr(params, "stop", None) or getattr(params, "stop_token_ids", None)
    return wrapped(front, request_id, prompt, _with_stops(params) if has_stops else params, *args, **kwargs)


def _with_stops(params: Any) -> Any:
    stop = [params.stop] if isinstance(params.stop, str) else params.stop or []
    ids = list(params.stop_token_ids or ())
    held = 0 if params.include_stop_str_in_output else max(map(len, stop), default=1) - 1
    is_settled = (stop, ids, held) == (params.stop, params.stop_token_ids, params.output_text_buffer_length)
    if is_settled and params._all_stop_token_ids.issuperset(ids):
        return params
    params = copy.copy(params)
    params.stop, params.stop_token_ids, params.output_text_buffer_length = stop, ids, held
    params._all_stop_token_ids = set(ids)
    params._verify_args()
    return params


def widened(params: Any) -> Any:
    """Parameters that sample ``best_of`` sequences, and say how many of them to keep."""
    best_of = carried(params, BEST_OF)
    if not isinstance(best_of, int) or best_of <= params.n:
        return params
    params = with_extra(params, KEEP, f"{params.n} {int(params.logprobs is not None)}".encode())
    params.n, params.logprobs = best_of, params.logprobs or 0
    params.output_kind = type(params.output_kind).FINAL_ONLY
    params._verify_args()
    return params


@fix(
    "best-of",
    "vllm.v1.engine.parallel_sampling:ParentRequest.get_outputs",
    last="0.11.2",
    audience=REQUESTS,
    patch="request_params",
    example="SamplingParams(n=2, best_of=4)",
    early=True,
)
def keep_the_best(wrapped: Function, parent: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Of ``best_of`` sequences, the ``n`` likeliest were returned."""
    result = wrapped(parent, *args, **kwargs)
    *first, outputs, is_finished = result
    if not is_finished or not (asked := carried(parent.sampling_params, KEEP)):
        return result
    count, wants_logprobs = map(int, asked.split())
    best = sorted(outputs, key=lambda each: -(each.cumulative_logprob or 0))[:count]
    for index, each in enumerate(best):
        each.index, each.logprobs = index, each.logprobs if wants_logprobs else None
    return (*first, best, True)


@fix(
    "stop-token-at-the-limit",
    "vllm.v1.core.sched.utils:check_stop",
    last="0.11.0",
    audience=OLD_REQUESTS,
    patch="request_params",
    example="SamplingParams(max_tokens=1, stop_token_ids=[7])",
    early=True,
)
def length_comes_first(wrapped: Function, request: Any, max_model_len: int, *args: Any, **kwargs: Any) -> Any:
    """A stop token that is also the last allowed token ended a request with "length".

    Trainers leave such samples out of their loss.
    """
    has_stopped = wrapped(request, max_model_len, *args, **kwargs)
    if (
        has_stopped
        and request.status.name == "FINISHED_STOPPED"
        and (release := carried(request.sampling_params, RELEASE))
    ):
        is_full = request.num_output_tokens >= request.max_tokens or request.num_tokens >= max_model_len
        if is_full and release_key(release.decode()) <= release_key(length_comes_first.change.last):
            request.status, request.stop_reason = type(request.status).FINISHED_LENGTH_CAPPED, None
    return has_stopped


#: The method that workers are given. It answers with a process id, or a reason.
ACCEPT = "aliasing_accept_processors"


@fix(
    "processors-in-a-worker",
    "vllm.worker.worker_base:WorkerBase",
    last="0.16.0",
    audience=REQUESTS,
    patch="request_params",
    example="SamplingParams(logits_processors=[ban_words])",
    early=True,
    needs=always,
    setup=True,
)
def let_workers_accept(found: Found, edits: Edits) -> None:
    """A worker ran a request's own logits processors. Nothing is put in its runner until the first such request."""

    def accept(worker: Any, sample: str) -> int | str:
        from aliasing.libraries.vllm.parts import request_processors

        return request_processors.accept(worker, sample)

    edits.set(found.value, ACCEPT, accept)


#: Marks the errors of logits processors, on each leg of their way to the caller.
FAILURES = "_aliasing_failures"


@fix(
    "failed-processors-in-the-core",
    "vllm.v1.core.sched.scheduler:Scheduler.update_from_output",
    last="0.16.0",
    audience=REQUESTS,
    patch="request_params",
    example="SamplingParams(logits_processors=[ban_words])",
    early=True,
)
def end_failed_requests(
    wrapped: Function, scheduler: Any, scheduler_output: Any, model_runner_output: Any, *args: Any, **kwargs: Any
) -> Any:
    """A logits processor that raised left the engine usable. The core ends only its request."""
    replies = wrapped(scheduler, scheduler_output, model_runner_output, *args, **kwargs)
    table = getattr(model_runner_output, "num_nans_in_logits", None) or {}
    if FAILURES in table:
        from aliasing.libraries.vllm.parts import request_failures

        request_failures.end_requests(scheduler, table[FAILURES], replies)
    return replies
