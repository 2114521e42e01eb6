"""In a worker: replaces each sampled token with the old run's, after sampling and before log-probabilities are taken.

The old tokens come in the request's ``extra_args`` as bytes, which no client can send as JSON.
"""

from __future__ import annotations

import array
import struct
from collections.abc import Iterable
from typing import Any, NamedTuple

from aliasing.patching.wrappers import Function
from aliasing.tools.recording import describe, file
from aliasing.tools.recording.notes import by_name

KEY = "_aliasing_record_replay"

#: The request's engine and arrival, the length of its prompt, and whether it is greedy. The tokens follow.
_HEAD = struct.Struct("=12sqi?")
_TOKEN = struct.Struct("=I")
#: In any dtype, a smaller lead of the engine's own choice is a tie.
_LEAST_LEAD = 0.01


def pack(engine: str, arrival: int, prompt_length: int, is_greedy: bool, tokens: array.array[int]) -> bytes:
    return _HEAD.pack(engine.encode(), arrival, prompt_length, is_greedy) + tokens.tobytes()


def _packed_in(params: Any) -> bytes | None:
    found = (getattr(params, "extra_args", None) or {}).get(KEY)
    return found if type(found) is bytes else None


class _Forced(NamedTuple):
    row: int
    token: int
    place: int
    engine: bytes
    arrival: int
    is_greedy: bool


def _forced(rows: Iterable[tuple[bytes | None, int]]) -> list[_Forced]:
    """Each row has its request's old tokens, and the length of the sequence that the next token follows."""
    found = []
    for row, (packed, length) in enumerate(rows):
        if packed:
            engine, arrival, prompt_length, is_greedy = _HEAD.unpack_from(packed)
            place = length - prompt_length
            offset = _HEAD.size + place * _TOKEN.size
            if place >= 0 and offset < len(packed):
                found.append(_Forced(row, _TOKEN.unpack_from(packed, offset)[0], place, engine, arrival, is_greedy))
    return found


def _force(sampled: Any, forced: list[_Forced]) -> None:
    if forced:
        pairs = sampled.new_tensor([each[:2] for each in forced], device="cpu").to(sampled.device, non_blocking=True)
        sampled[pairs[:, 0].long()] = pairs[:, 1]


def _note_own_choices(logits: Any, forced: list[_Forced]) -> None:
    """Write where a greedy request would have gone elsewhere. Forcing it would hide a lost penalty or processor."""
    greedy = [each for each in forced if each.is_greedy]
    if not greedy:
        return
    rows = [each.row for each in greedy]
    best = logits.amax(-1)[rows]
    leads = (best.float() - logits[rows, [each.token for each in greedy]].float()).tolist()
    for each, lead in zip(greedy, leads, strict=True):
        if lead > _LEAST_LEAD:
            request = {"engine": each.engine.decode(), "arrival": each.arrival, "place": each.place}
            own = {"token": int(logits[each.row].argmax()), "lead": describe.number(lead)}
            file.current().add({"kind": "choice", **request, **own})


# The first model runner. Its sampler is not told which request each row belongs to.


def after_scheduling(wrapped: Function, runner: Any, scheduler_output: Any) -> Any:
    result = wrapped(runner, scheduler_output)
    runner.sampler._aliasing_step = runner, scheduler_output.num_scheduled_tokens
    return result


def sample_in_batch_order(wrapped: Function, sampler: Any, logits: Any, *args: Any, **kwargs: Any) -> Any:
    step = vars(sampler).pop("_aliasing_step", None)
    if step is None:  # It is warming up.
        return wrapped(sampler, logits, *args, **kwargs)
    runner, scheduled = step
    requests = [runner.requests[name] for name in runner.input_batch.req_ids]
    forced = _forced(
        (_packed_in(each.sampling_params), each.num_computed_tokens + scheduled[each.req_id]) for each in requests
    )
    _note_own_choices(logits, forced)  # Sampling changes the logits in place.
    result = wrapped(sampler, logits, *args, **kwargs)
    _force(result[0] if isinstance(result, tuple) else result, forced)
    return result


# The second model runner. Each request keeps a slot, and the sampler is told the slot of each row.


def fill_slot(wrapped: Function, *args: Any, **kwargs: Any) -> Any:
    given = by_name(wrapped, args, kwargs)
    vars(given["self"]).setdefault("_aliasing_slots", {})[given["req_idx"]] = _packed_in(given["sampling_params"])
    return wrapped(*args, **kwargs)


def sample_by_slot(wrapped: Function, sampler: Any, *args: Any, **kwargs: Any) -> Any:
    sampled, logits = result = wrapped(sampler, *args, **kwargs)
    given = by_name(wrapped, (sampler, *args), kwargs)
    slots = vars(sampler).get("_aliasing_slots", {})
    # Without speculation the bound is exact, and reading it does not wait for the device.
    lengths = given["seq_lens_upper_bound_np"] if "seq_lens_upper_bound_np" in given else given["pos"] + 1
    forced = _forced(zip(map(slots.get, given["idx_mapping_np"].tolist()), lengths.tolist(), strict=False))
    _note_own_choices(logits, forced)
    _force(sampled, forced)
    return result
