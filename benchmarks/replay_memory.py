"""The peak memory of ``record --replay``, with no engine, for a file and for one that is ten times as long."""

from __future__ import annotations

import json
import os
import sys
import tempfile

from benchmarks.check import peak_memory
from benchmarks.compare import write
from scripts.engines import ROOT

#: As an engine's front end: it finds each request in the old run, and writes it to the new one.
_PROGRAM = """
import sys
from aliasing.tools.recording import file, likeness, old_run, reading
run, asked = old_run.OldRun(file.current().replay, {}), likeness.of_parameters({})
for _, entry in reading.Reader("old", open(sys.argv[1], "rb")).entries():
    assert entry["kind"] != "request" or run.take(entry, asked)
    file.current().add(entry)
"""


def megabytes(requests: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        write(old := f"{folder}/old", range(requests))
        command = [sys.executable, "-m", "aliasing", "record", "--replay", old, new := f"{folder}/new"]
        peak = peak_memory([*command, sys.executable, "-c", _PROGRAM, old], {**os.environ, "PYTHONPATH": str(ROOT)})
        with open(new) as written:
            if json.loads(written.readline())["requests"] != requests:
                raise SystemExit("not every request was replayed")
        return peak


if __name__ == "__main__":
    short, long = megabytes(10_000), megabytes(100_000)
    print("RESULT", json.dumps({"MB for 10,000": short, "MB for 100,000": long, "ratio": long / short}))
