"""The fields that ``SamplingParams`` has lost travel in its ``extra_args``, until the engine admits the request."""

from __future__ import annotations

import copy
import sys
from collections.abc import Sequence
from typing import Any

from aliasing import behaviours
from aliasing.adapters.requests import signatures
from aliasing.changes.sampling import BEST_OF, KEEP, LENGTH_FIRST, PROCESSORS, TRUNCATE, Carried, carried
from aliasing.patching.edits import Edits, Found, NotNeeded
from aliasing.patching.wrappers import Function, wrap_method, wraps
from aliasing.plan.change import Arguments


class Processors(list[Any]):
    """A request's logits processors."""

    def __deepcopy__(self, memo: dict[int, Any]) -> Processors:
        return Processors(each.clone() if hasattr(each, "clone") else each for each in self)


def processors(given: Sequence[Any], arguments: Arguments) -> Arguments:
    return {f"extra_args.{PROCESSORS}": Carried(Processors(given))}


def adapt_params(found: Found, edits: Edits) -> None:
    require_loss()
    _follow_assignment(found, edits)


def _follow_assignment(found: Found, edits: Edits) -> None:
    """The constructor decides whether a request may read the prefix cache, which holds no log-probabilities."""
    cls = found.value
    slot = cls.prompt_logprobs

    def assign(params: Any, value: Any) -> None:
        if slot.__get__(params) is None and value is not None:
            params.skip_reading_prefix_cache = True
        slot.__set__(params, value)

    edits.set(cls, "prompt_logprobs", property(slot.__get__, assign))


def require_loss() -> None:
    if "best_of" in sys.modules["vllm.sampling_params"].SamplingParams.__struct_fields__:
        raise NotNeeded("this vLLM still takes every old form")


def admit(found: Found, edits: Edits) -> None:
    require_loss()

    def wrap(process: Function) -> Function:
        @wraps(process)
        def process_inputs(self: Any, request_id: str, prompt: Any, params: Any, *args: Any, **kwargs: Any) -> Any:
            if hasattr(params, "extra_args"):
                if params.extra_args:
                    prompt, params = _truncated(prompt, params), _unloaded(params)
                if params.stop or params.stop_token_ids:
                    params = _with_stops(params)
            return process(self, request_id, prompt, params, *args, **kwargs)

        return process_inputs

    wrap_method(found.value, "process_inputs", edits, wrap)


def _truncated(prompt: Any, params: Any) -> Any:
    """The call has cut all its prompts to the longest limit. This is the request's own."""
    limit = carried(params, TRUNCATE) or 0
    if isinstance(limit, int) and limit > 0 and isinstance(prompt, dict) and prompt.get("type") == "token":
        return {**prompt, "prompt_token_ids": prompt["prompt_token_ids"][-limit:]}
    return prompt


def _unloaded(params: Any) -> Any:
    for key in (BEST_OF, KEEP, PROCESSORS, TRUNCATE):
        if key in params.extra_args and not isinstance(params.extra_args[key], Carried | bytes):
            raise ValueError(f"{key} is reserved, and can be set only by aliasing itself.")
    pickled = carried(params, PROCESSORS)
    if isinstance(pickled, bytes) and (reason := signatures.refusal(pickled)):  # In a worker, it would end the engine.
        raise ValueError(f"This engine cannot take a request's logits_processors: {reason}.")
    return widened(params)


def _with_stops(params: Any) -> Any:
    """Stops may have been assigned since the constructor looked at them."""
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
    params = copy.copy(params)
    params.extra_args = {**params.extra_args, KEEP: f"{params.n} {int(params.logprobs is not None)}".encode()}
    params.n, params.logprobs = best_of, params.logprobs or 0
    params.output_kind = type(params.output_kind).FINAL_ONLY
    params._verify_args()
    return params


def keep_the_best(found: Found, edits: Edits) -> None:
    require_loss()

    def wrap(get: Function) -> Function:
        @wraps(get)
        def get_outputs(self: Any, *args: Any, **kwargs: Any) -> Any:
            result = get(self, *args, **kwargs)
            if result[-1] and (asked := carried(self.sampling_params, KEEP)):
                keep = list(map(int, asked.split()))
                outputs = sorted(result[-2], key=lambda each: -(each.cumulative_logprob or 0))[: keep[0]]
                for index, each in enumerate(outputs):
                    each.index, each.logprobs = index, each.logprobs if keep[1] else None
                return (*result[:-2], outputs, True)
            return result

        return get_outputs

    wrap_method(found.value, "get_outputs", edits, wrap)


def count_length_first(found: Found, edits: Edits) -> None:
    """Trainers leave out of their loss the samples that ran into the limit."""
    check = found.value

    @wraps(check)
    def check_stop(request: Any, max_model_len: int, *args: Any, **kwargs: Any) -> Any:
        has_stopped = check(request, max_model_len, *args, **kwargs)
        if has_stopped and request.status.name == "FINISHED_STOPPED" and request.sampling_params:
            is_full = request.num_output_tokens >= request.max_tokens or request.num_tokens >= max_model_len
            if is_full and behaviours.restores(LENGTH_FIRST):
                request.status, request.stop_reason = type(request.status).FINISHED_LENGTH_CAPPED, None
        return has_stopped

    edits.rebind(*found, check_stop)
