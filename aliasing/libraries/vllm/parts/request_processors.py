"""Runs a request's own logits processors in a worker. Nothing is put in a sampler until the first such request."""

from __future__ import annotations

import functools
import inspect
import os
from collections.abc import Callable, Sequence
from typing import Any

from aliasing.libraries.vllm.parts import signatures
from aliasing.libraries.vllm.sampling import PROCESSORS, Processors, carried

#: From the tokens so far and a row of logits, to nothing: the row is changed in place.
Chain = Callable[[Sequence[int], Any], None]


def accept(worker: Any, sample: str) -> int | str:
    """``sample`` is the front end's process id, signed, in hex."""
    signed = bytes.fromhex(sample)
    if not signatures.is_own_process(signed) and (reason := signatures.refusal(signed)):
        return reason
    runner = worker.model_runner
    if worker.vllm_config.speculative_config:
        return "it decodes speculatively"
    if not vars(runner).get("_aliasing_takes_processors"):
        sampler: Any = getattr(runner, "sampler", None)
        if hasattr(getattr(runner, "input_batch", None), "logitsprocs"):
            runner.input_batch.logitsprocs.non_argmax_invariant.insert(0, _ByRow(runner))
        elif hasattr(sampler, "logits_processors"):
            sampler.logits_processors.insert(0, _BySlot(runner.req_states))
        elif sampler is not None or not hasattr(runner, "req_states"):  # Only the last stage of a pipeline samples.
            return f"aliasing does not know how {type(runner).__name__} samples"
        runner._aliasing_takes_processors = True
    return os.getpid()


def _chain(params: Any, prompt: Callable[[], Sequence[int]]) -> Chain | None:
    given = carried(params, PROCESSORS)
    if not isinstance(given, Processors | bytes):
        return None
    steps = [
        functools.partial(each, tuple(prompt())) if len(inspect.signature(each).parameters) == 3 else each
        for each in (signatures.load(given) if isinstance(given, bytes) else given)
    ]

    def run(past: Sequence[int], row: Any) -> None:
        result = row
        for step in steps:
            result = step(tuple(past), result)
        if result is not row:
            row.copy_(result)

    return run


class _ByRow:
    """For the first model runner, which tells its processors how the rows of its batch move."""

    def __init__(self, runner: Any) -> None:
        self._runner, self._rows = runner, dict[int, tuple[Chain, list[int]]]()
        self._needed_tokens = getattr(runner.input_batch, "logitsprocs_need_output_token_ids", False)

    def update_state(self, update: Any) -> None:
        from vllm.v1.sample.logits_processor.builtin import process_dict_updates

        if update and process_dict_updates(self._rows, update, self._state):
            self._runner.input_batch.logitsprocs_need_output_token_ids = self._needed_tokens or bool(self._rows)

    def _state(self, params: Any, prompt: list[int] | None, past: list[int]) -> tuple[Chain, list[int]] | None:
        chain = _chain(params, lambda: prompt or ())
        return (chain, past) if chain else None

    def apply(self, logits: Any) -> Any:
        for row, (chain, past) in self._rows.items():
            if not self._runner.discard_request_mask.np[row]:  # Its prompt is not all read yet.
                chain(past, logits[row])
        return logits


class _BySlot:
    """For the second, which gives each request a slot, and keeps its tokens on the device."""

    def __init__(self, states: Any) -> None:
        self._states, self._params, self._chains = states, dict[int, Any](), dict[int, Chain | None]()

    def add_request(self, slot: int, params: Any) -> bool:
        self._params.pop(slot, None)
        self._chains.pop(slot, None)
        if carried(params, PROCESSORS):
            self._params[slot] = params
        return slot in self._params

    def apply_staged_writes(self) -> None:
        """Nothing is staged."""

    def apply(self, logits: Any, context: Any) -> Any:
        states = self._states
        for row, slot in enumerate(context.idx_mapping_np.tolist() if self._params else ()):
            length = context.seq_lens_upper_bound_np[row]
            if slot in self._params and length >= on_host(states.prefill_len)[slot]:
                start, tokens = int(on_host(states.prompt_len)[slot]), tokens_of(states, slot)
                if slot not in self._chains:
                    self._chains[slot] = _chain(self._params[slot], tokens[:start].tolist)
                if chain := self._chains[slot]:
                    chain(tokens[start:length].tolist(), logits[row])
        return logits


def on_host(lengths: Any) -> Any:
    """The runner for CPUs has plain tensors, where that for GPUs has a pair of copies."""
    return getattr(lengths, "np", lengths)


def tokens_of(states: Any, slot: int) -> Any:
    return getattr(states.all_token_ids, "gpu", states.all_token_ids)[slot]
