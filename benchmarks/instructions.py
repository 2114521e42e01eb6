"""Counts the instructions of an import without and with aliasing. It needs valgrind, and ten minutes.

Unlike the timers of imports.py, this sees the whole process, and does not vary with the machine's load.
"""

from __future__ import annotations

import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

from scripts import engines

_COUNT = ("valgrind", "--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=/dev/null")
_STEADY = {"PYTHONHASHSEED": "0", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


_IMPORTS = {
    "vllm": "from vllm import LLM",
    "transformers": "from transformers import AutoModelForCausalLM, AutoTokenizer",
}


def count(statement: str, active: bool) -> int:
    program = [engines.python("new"), "-c", f"{statement}; import os; os._exit(0)"]
    with (
        tempfile.TemporaryDirectory() as cache,  # Another copy of aliasing would empty a shared one.
        engines.environment("new", active=active, extra={**_STEADY, "ALIASING_CACHE": cache}) as variables,
    ):
        subprocess.run(program, env=variables, capture_output=True, check=True, timeout=600)  # It fills the caches.
        done = subprocess.run([*_COUNT, *program], env=variables, capture_output=True, check=True, timeout=3600)
    return int(re.findall(rb"I +refs: +([\d,]+)", done.stderr)[-1].replace(b",", b""))


if __name__ == "__main__":
    for statement in (_IMPORTS[name] for name in sys.argv[1:] or _IMPORTS):
        with ThreadPoolExecutor() as pool:
            plain, ours = pool.map(count, [statement] * 2, (False, True))
        print(f"{statement}: {plain:,} instructions without aliasing, {ours:,} with it: {ours / plain - 1:.2%} more")
