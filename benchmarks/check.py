"""How long ``aliasing check`` takes on verl 0.5.0, start-up included, and on ten copies of it.

It checks against an installed vLLM 0.35.0, which is slower than with ``--vllm``.
"""

from __future__ import annotations

import ast
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Sequence
from pathlib import Path

from scripts.survey.fetch import source_tree

_RUNS = 9
_COPIES = 10


def _run(path: Path, variables: dict[str, str]) -> tuple[float, int]:
    """The time, and the number of findings."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "aliasing", "check", "--json", path]
    done = subprocess.run(command, env=variables, capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if done.returncode not in (0, 1):
        raise SystemExit(done.stderr)
    return seconds, len(json.loads(done.stdout)["findings"])


def peak_memory(command: Sequence[str | Path], variables: dict[str, str] | None = None) -> float:
    """In MB. A small process starts the command, since a child inherits the peak of its parent."""
    code = (
        "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], stdout=s.DEVNULL); print(r.getrusage(-1)[2])"
    )
    return int(subprocess.check_output([sys.executable, "-c", code, *command], env=variables)) / 1024


def measure() -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        for copy in range(_COPIES):
            shutil.copytree(source_tree("0.5.0", "verl"), Path(scratch, "code", str(copy)))
        # As after an install, bytecode is cached; the first run writes it, outside the sources.
        variables = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
        variables |= {"PYTHONPATH": str(source_tree("0.35.0")), "PYTHONPYCACHEPREFIX": str(Path(scratch, "bytecode"))}
        one, ten = Path(scratch, "code", "0"), Path(scratch, "code")
        found = _run(one, variables)[1]
        runs = [(_run(one, variables), _run(ten, variables)) for _ in range(_RUNS)]
        texts = [path.read_text() for path in ten.rglob("*.py")]
        parsing = min(timeit.repeat(lambda: all(map(ast.parse, texts)), "gc.enable()", number=1, repeat=3))
        fixing = peak_memory([sys.executable, "-m", "aliasing", "fix", ten], variables)
    if not found or any(large[1] != _COPIES * found for _, large in runs):
        raise SystemExit("the copies did not give ten times the findings")
    small, large = (statistics.median(seconds for seconds, _ in each) for each in zip(*runs, strict=True))
    times = sorted(seconds for (seconds, _), _ in runs)
    return {
        "verl 0.5.0, s": small,
        "verl 0.5.0, fastest, s": times[0],
        "verl 0.5.0, slowest, s": times[-1],
        "ten copies / one": large / small,
        "ten copies / ast.parse of them": large / parsing,
        f"fix on {sum(text.count(chr(10)) for text in texts):,} lines, MB": fixing,
    }


if __name__ == "__main__":
    print("RESULT", json.dumps(measure()))
