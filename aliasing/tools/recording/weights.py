"""In a worker: notes when the model's weights have changed, by whatever route an update came."""

from __future__ import annotations

import time
import uuid
from typing import Any

from aliasing.tools.recording import file

#: A grid of about this many rows and columns is read, from each of this many matrices.
_GRID, _MATRICES = 64, 16
#: Reading waits for the device. So an engine that is never idle is read only this often.
_BUSY_SECONDS = 1.0


class Watch:
    def __init__(self, model: Any) -> None:
        places = [
            (module, name)
            for module in model.modules()
            for name, each in module.named_parameters(recurse=False)
            if _is_plain_matrix(each)
        ]
        # An odd step does not land on the same matrix of every layer.
        self._places = places[:: (len(places) // _MATRICES) | 1]
        self._name, self._seen = uuid.uuid4().hex[:12], self._read()
        if self._places:
            file.current().add({"kind": "weights", "worker": self._name, "changed": 0})

    def look(self, was_idle: bool) -> None:
        if was_idle or time.monotonic() - self._read_at > _BUSY_SECONDS:
            before, self._seen = self._seen, self._read()
            pairs = zip(before, self._seen, strict=True)
            changed = sum(int((a != b).sum()) for a, b in pairs if a.shape == b.shape and not a.equal(b))
            if changed:
                file.current().add({"kind": "weights", "worker": self._name, "changed": changed})

    def _read(self) -> list[Any]:
        self._read_at = time.monotonic()
        matrices = (getattr(module, name).data for module, name in self._places)
        grids = (each[tuple(slice(None, None, size // _GRID + 1) for size in each.shape)] for each in matrices)
        return [each.nan_to_num().cpu() for each in grids]


def _is_plain_matrix(weight: Any) -> bool:
    """Not quantized or packed, and not a stack of experts, which vLLM itself may move to balance their load."""
    data = weight.data
    is_dense = type(data).__name__ == "Tensor" and str(data.layout) == "torch.strided" and not data.is_meta
    return is_dense and data.dim() == 2 and data.is_floating_point() and data.element_size() > 1
