"""In a worker: notes whether its kernels cut bfloat16 off where others round it, which triples their error."""

from __future__ import annotations

import functools
import sys

from aliasing.tools.recording import file


@functools.cache
def note(device_type: str) -> None:
    file.current().add({"kind": "kernels", "truncate": device_type == "cpu" and _cpu_kernels_truncate()})


def _cpu_kernels_truncate() -> bool:
    """Those of some CPU builds do. Here the exact result is just below 1, and 1 is the nearest value."""
    torch = sys.modules["torch"]
    if not hasattr(torch.ops._C, "rms_norm"):
        return False
    ones = torch.ones(1, 64, dtype=torch.bfloat16, device="cpu")
    result = torch.empty_like(ones)
    torch.ops._C.rms_norm(result, ones, ones[0], 1e-4)
    return bool(result[0, 0] < 1)
