"""In a worker: notes what the model really computes with. Rounding can hide its faults from the numbers."""

from __future__ import annotations

import functools
import math
import re
import sys
from typing import Any

from aliasing.patching.wrappers import Function
from aliasing.tools.recording import file, privacy, weights

#: Releases hold the rotary tables of these parts in ways that cannot be compared.
_ENCODERS = re.compile(r"vis(ion|ual)|audio")


def around_step(wrapped: Function, runner: Any, scheduler_output: Any, *args: Any, **kwargs: Any) -> Any:
    new = scheduler_output.scheduled_new_reqs
    if not new or not file.current().is_open:
        return wrapped(runner, scheduler_output, *args, **kwargs)
    if hasattr(runner, "_aliasing_watch"):
        runner._aliasing_watch.look(was_idle=len(new) == len(scheduler_output.num_scheduled_tokens))
    else:
        runner._aliasing_watch = weights.Watch(runner.model)
        note_kernels(runner.device.type)
        file.current().add({"kind": "model", "rotary": _rotary_frequencies(runner.model)})
    result = wrapped(runner, scheduler_output, *args, **kwargs)
    _note_adapters(runner.model, [each for each in new if each.lora_request])  # The step has loaded them.
    return result


@functools.cache
def note_kernels(device_type: str) -> None:
    file.current().add({"kind": "kernels", "truncate": device_type == "cpu" and _cpu_kernels_truncate()})


def _cpu_kernels_truncate() -> bool:
    """Some CPU builds cut bfloat16 off, which triples their error. Here the exact result is just below 1."""
    torch = sys.modules["torch"]
    if not hasattr(torch.ops._C, "rms_norm"):
        return False
    ones = torch.ones(1, 64, dtype=torch.bfloat16, device="cpu")
    result = torch.empty_like(ones)
    torch.ops._C.rms_norm(result, ones, ones[0], 1e-4)
    return bool(result[0, 0] < 1)


def _rotary_frequencies(model: Any) -> list[list[float]]:
    """Of each distinct table. vLLM's layers hold cosines and sines for each position, and transformers' the angles."""
    found = set()
    for name, table in model.named_buffers():
        if _ENCODERS.search(name) or table.is_meta or not table.is_floating_point():
            continue
        if name.endswith("cos_sin_cache") and table.dim() == 2 and len(table) > 1:
            cosines, sines = table[1].float().chunk(2)
            angles = list(map(math.atan2, sines.tolist(), cosines.tolist()))
        elif name.endswith("inv_freq") and table.dim() == 1 and not name.endswith("original_inv_freq"):
            angles = table.tolist()
        else:
            continue
        found.add(tuple(float(f"{each:.4g}") for each in angles if math.isfinite(each)))
    return sorted(map(list, found))


def adapter_key(request_id: str, lora_request: Any) -> str:
    """By which a worker's note is found for a request of the front end."""
    return privacy.digest([request_id, lora_request.lora_name])


def _note_adapters(model: Any, requests: list[Any]) -> None:
    if not requests or not hasattr(model, "lora_manager"):
        return
    groups = sys.modules["vllm.distributed.parallel_state"]
    if groups.get_tp_group().is_first_rank and groups.get_pp_group().is_first_rank:
        numbers = {adapter_key(each.req_id, each.lora_request): each.lora_request.lora_int_id for each in requests}
        sizes = {key: _adapter_size(model.lora_manager, number) for key, number in numbers.items()}
        file.current().add({"kind": "adapters", "sizes": sizes})


def _adapter_size(manager: Any, number: int) -> float:
    """The norm of the B matrices that the kernels read. They start at 0, grow in training, and hold the scale."""
    if number not in manager.lora_index_to_id:
        return 0.0
    adapter, slot = manager.list_adapters()[number], manager.lora_index_to_id.index(number)
    if not hasattr(adapter, "_aliasing_size"):  # Reading waits for the device, so it is done once for each load.
        torch = sys.modules["torch"]
        norms = [
            torch.linalg.vector_norm(stack[slot], dtype=torch.float32)
            for layer in set(manager.modules.values())
            for name, held in vars(layer).items()
            if name.endswith("lora_b_stacked") and not isinstance(held, list)  # A list has views of the others.
            for stack in (held if isinstance(held, tuple) else [held])
        ]
        adapter._aliasing_size = float(torch.stack(norms).norm().nan_to_num()) if norms else 0.0
    return float(adapter._aliasing_size)
