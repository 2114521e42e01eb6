"""Runs a request's own logits processors in a worker. Nothing is put in a model runner until the first such request.

As on V0, they see the model's own logits, before the sampler does, once for each token of each sample.
"""

from __future__ import annotations

import copy
import functools
import inspect
import os
from collections.abc import Iterator, Sequence
from typing import Any

from aliasing.libraries.vllm.parts import request_failures, signatures
from aliasing.libraries.vllm.sampling import PROCESSORS, Processors, carried
from aliasing.patching.wrappers import Function


def accept(worker: Any, sample: str) -> int | str:
    """``sample`` is the front end's process id, signed, in hex."""
    signed = bytes.fromhex(sample)
    if not signatures.is_own_process(signed) and (reason := signatures.refusal(signed)):
        return reason
    runner = worker.model_runner
    if worker.vllm_config.speculative_config:
        return "it decodes speculatively"
    if getattr(runner, "batch_sharder", None) is not None:
        return "enable_batch_sharded_sampling moves a request between ranks"
    if not hasattr(runner, "req_states") and not hasattr(runner, "discard_request_mask"):
        return f"aliasing does not know how {type(runner).__name__} samples"
    if runner.sampler is not None and "_aliasing_samples" not in vars(runner):  # Only a pipeline's last stage has one.
        runner._aliasing_samples = (_BySlot if hasattr(runner, "req_states") else _ByRow)(runner)
    return os.getpid()


class _Sample:
    """One sequence and its processors. It outlasts a preemption, as their state must."""

    def __init__(self, params: Any, prompt: Sequence[int]) -> None:
        self._params, self._prompt = params, tuple(prompt)
        self._stops = (params.stop_token_ids or ()) if params.ignore_eos else params.all_stop_token_ids
        #: The number of tokens at the last call, and the row that it gave.
        self._length, self._row = -1, None
        self.failure = ""

    @functools.cached_property
    def _steps(self) -> list[Function]:
        given = carried(self._params, PROCESSORS)
        own = copy.deepcopy(Processors(signatures.load(given) if isinstance(given, bytes) else given))
        return [
            functools.partial(each, self._prompt) if len(inspect.signature(each).parameters) == 3 else each
            for each in own
        ]

    def process(self, past: Sequence[int], row: Any) -> None:
        has_stopped = len(past) > self._params.min_tokens and past[-1] in self._stops
        if self.failure or has_stopped:  # Asynchronous scheduling samples a step ahead.
            return
        try:
            row.copy_(self._processed(tuple(past), row))
        except Exception as error:  # noqa: BLE001  The front end raises it.
            self.failure = request_failures.describe(error)
            row.zero_()

    def _processed(self, past: tuple[int, ...], row: Any) -> Any:
        if len(past) < self._length:
            raise RuntimeError("vLLM has taken back tokens that this request's logits processors have seen.")
        if len(past) > self._length:  # Otherwise a reset of the prefix cache has dropped the token that was under way.
            for step in self._steps:
                row = step(past, row)
            self._length, self._row = len(past), row.clone()
        return self._row


class _Samples:
    """Those that have processors, in one model runner."""

    def __init__(self, runner: Any) -> None:
        self._runner, self._samples = runner, dict[str, _Sample]()
        runner.execute_model = functools.partial(self._execute_model, runner.execute_model)
        runner.sample_tokens = functools.partial(self._sample_tokens, runner.sample_tokens)
        cls = type(runner.sampler)

        def call(sampler: Any, logits: Any, *args: Any, **kwargs: Any) -> Any:
            for row, sample, past in self._rows(*args, **kwargs) if self._samples else ():
                sample.process(past, logits[row])
            return cls.__call__(sampler, logits, *args, **kwargs)

        runner.sampler.__class__ = type(cls.__name__, (cls,), {"__call__": call, "__module__": cls.__module__})

    def _execute_model(self, wrapped: Function, scheduler_output: Any, *args: Any, **kwargs: Any) -> Any:
        self._follow(scheduler_output)
        return wrapped(scheduler_output, *args, **kwargs)

    def _follow(self, step: Any) -> None:
        for name in step.finished_req_ids:
            self._samples.pop(name, None)
        for new in step.scheduled_new_reqs:  # For the second runner, one that was preempted is new again.
            if new.req_id not in self._samples and carried(new.sampling_params, PROCESSORS):
                self._samples[new.req_id] = _Sample(new.sampling_params, new.prompt_token_ids or ())

    def _sample_tokens(self, wrapped: Function, *args: Any, **kwargs: Any) -> Any:
        output = wrapped(*args, **kwargs)
        failures = {name: each.failure for name, each in self._samples.items() if each.failure}
        return request_failures.attach(output, failures) if failures and output is not None else output

    def _rows(self, *args: Any, **kwargs: Any) -> Iterator[tuple[int, _Sample, Sequence[int]]]:
        """Each row that has processors and whose prompt is all read, with its tokens so far."""
        raise NotImplementedError


class _ByRow(_Samples):
    """For the first model runner, which keeps a batch from step to step."""

    def __init__(self, runner: Any) -> None:
        super().__init__(runner)
        self._needed_tokens = runner.input_batch.logitsprocs_need_output_token_ids

    def _follow(self, step: Any) -> None:
        super()._follow(step)
        self._runner.input_batch.logitsprocs_need_output_token_ids = self._needed_tokens or bool(self._samples)

    def _rows(self, *args: Any, **kwargs: Any) -> Iterator[tuple[int, _Sample, Sequence[int]]]:
        batch = self._runner.input_batch
        for row, name in enumerate(batch.req_ids):
            if name in self._samples and not self._runner.discard_request_mask.np[row]:
                yield row, self._samples[name], batch.req_output_token_ids[row]


class _BySlot(_Samples):
    """For the second, which gives each request a slot, and keeps its tokens on the device."""

    def _rows(self, input_batch: Any) -> Iterator[tuple[int, _Sample, Sequence[int]]]:
        states = self._runner.req_states
        rows = zip(input_batch.req_ids, input_batch.idx_mapping_np, input_batch.seq_lens.tolist(), strict=False)
        for row, (name, slot, length) in enumerate(rows):
            if name in self._samples and length >= on_host(states.prefill_len)[slot]:
                start = on_host(states.prompt_len)[slot]
                yield row, self._samples[name], tokens_of(states, slot)[start:length].tolist()


def on_host(lengths: Any) -> Any:
    """The runner for CPUs has plain tensors, where that for GPUs has a pair of copies."""
    return getattr(lengths, "np", lengths)


def tokens_of(states: Any, slot: int) -> Any:
    return getattr(states.all_token_ids, "gpu", states.all_token_ids)[slot]
