"""Logits processors of the first model runner, on a vLLM that has only the second.

The first kept a batch from step to step, and told its processors which rows came, went and moved. So does _Bridge.
"""

from __future__ import annotations

import dataclasses
import enum
import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from vllm.v1.worker.gpu.sample.logits_processor import interface

from aliasing.libraries.vllm.parts.request_processors import on_host, tokens_of


class MoveDirectionality(enum.Enum):
    UNIDIRECTIONAL = enum.auto()
    SWAP = enum.auto()


@dataclasses.dataclass(frozen=True)
class BatchUpdate:
    batch_size: int
    removed: Sequence[int]
    added: Sequence[tuple[int, Any, list[int], list[int]]]
    moved: Sequence[tuple[int, int, MoveDirectionality]]


class LogitsProcessor(interface.LogitsProcessor):  # type: ignore[misc]
    """It extends the new base class only so that vLLM's loader accepts it."""

    def __init__(self, vllm_config: Any, device: Any, is_pin_memory: bool) -> None:
        """A subclass has ``update_state(batch_update)`` and ``apply(logits)``."""


def process_dict_updates(entries: dict[int, Any], update: BatchUpdate | None, new_state: Callable[..., Any]) -> bool:
    """Keeps a state for each row that ``new_state`` gives one. Whether any has changed."""
    before = dict(entries)
    for row in update.removed if update else ():
        entries.pop(row, None)
    for row, *request in update.added if update else ():
        entries.pop(row, None)
        if (state := new_state(*request)) is not None:
            entries[row] = state
    for source, target, kind in update.moved if update else ():
        states = {target: entries.pop(source, None), source: entries.pop(target, None)}
        rows = (target, source) if kind is MoveDirectionality.SWAP else (target,)
        entries.update({row: states[row] for row in rows if states[row] is not None})
    return before.keys() != entries.keys() or any(entries[row] is not state for row, state in before.items())


class AdapterLogitsProcessor(LogitsProcessor):
    """A subclass has ``new_req_logits_processor(params)``."""

    def __init__(self, vllm_config: Any, device: Any, is_pin_memory: bool) -> None:
        self.req_info: dict[int, Any] = {}

    def _new_state(self, params: Any, prompt: list[int], output: list[int]) -> Any:
        own = self.new_req_logits_processor(params)
        return own and functools.partial(own, *(prompt, output)[3 - len(inspect.signature(own).parameters) :])

    def update_state(self, batch_update: BatchUpdate | None) -> None:
        process_dict_updates(self.req_info, batch_update, self._new_state)

    def apply(self, logits: Any) -> Any:
        for row, process in self.req_info.items():
            logits[row] = process(logits[row])
        return logits


@dataclasses.dataclass(eq=False)
class _Request:
    slot: int
    params: Any
    output: list[int] = dataclasses.field(default_factory=list)


class _Bridge(interface.LogitsProcessor):  # type: ignore[misc]
    old: Any

    def __init__(self, vllm_config: Any, req_states: Any) -> None:
        if vllm_config.speculative_config:
            raise ValueError(f"{self.old.__name__} cannot run with speculative decoding, as it never could.")
        self._states, self._own = req_states, self.old(vllm_config, req_states.device, False)
        self._slots: dict[int, _Request] = {}
        self._batch: list[_Request] = []

    @classmethod
    def validate_params(cls, sampling_params: Any) -> None:
        cls.old.validate_params(sampling_params)

    def add_request(self, req_idx: int, sampling_params: Any) -> bool:
        self._slots[req_idx] = _Request(req_idx, sampling_params)
        return True

    def apply(self, logits: Any, ctx: Any) -> Any:
        rows = {self._slots[slot]: row for row, slot in enumerate(ctx.idx_mapping_np.tolist()) if slot in self._slots}
        for request, row in rows.items():
            start = int(on_host(self._states.prompt_len)[request.slot]) + len(request.output)
            request.output += self._tokens(request, start, ctx.seq_lens_upper_bound_np[row])
        self._own.update_state(self._update(rows))
        if order := [rows[request] for request in self._batch]:
            logits[order] = self._own.apply(logits[order])
        return logits

    def _tokens(self, request: _Request, start: int, end: int) -> list[int]:
        return list(tokens_of(self._states, request.slot)[start:end].tolist())

    def _update(self, present: dict[_Request, int]) -> BatchUpdate | None:
        """A new request takes the place of one that left, and the last ones fill what gaps remain."""
        batch, known, added, moved = self._batch, set(self._batch), [], []
        gaps = [row for row, request in enumerate(batch) if request not in present]
        for request in (each for each in present if each not in known):
            row = gaps.pop(0) if gaps else len(batch)
            batch[row : row + 1] = [request]
            prompt = self._tokens(request, 0, int(on_host(self._states.prompt_len)[request.slot]))
            added.append((row, request.params, prompt, request.output))
        stragglers = [row for row in range(len(present), len(batch)) if row not in gaps]
        for gap, row in zip(gaps, reversed(stragglers), strict=False):
            batch[gap] = batch[row]
            moved.append((row, gap, MoveDirectionality.UNIDIRECTIONAL))
        del batch[len(present) :]
        return BatchUpdate(len(batch), gaps, added, moved) if gaps or added else None


def bridged(cls: type) -> type:
    from vllm.platforms import current_platform

    if not issubclass(cls, LogitsProcessor):
        return cls
    if getattr(current_platform, "uses_standalone_cpu_model_runner", bool)():  # It loads none, and says nothing.
        raise ValueError(
            f"{cls.__name__} is for the first model runner, which was last in vLLM 0.33.0. The runner for CPUs without "
            "Triton would never call it."
        )
    return type(cls.__name__, (_Bridge,), {"old": cls})
