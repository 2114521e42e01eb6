"""What the processes tell the command. Each appends to a file of its own as things happen, since it may be killed."""

from __future__ import annotations

import contextlib
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from aliasing import environment

#: Names the folder. It lasts for one run, so the files have no version.
VARIABLE = "ALIASING_AUDIT"
_NO_CACHED_GRAPHS = "VLLM_DISABLE_COMPILE_CACHE"

#: BACK and RAN_AGAIN are of a patch that had been overwritten.
MADE, RAN, OVERWRITTEN, BACK, RAN_AGAIN, STARTED = "made", "ran", "overwritten", "back", "ran again", "started"

Note = dict[str, Any]


@contextlib.contextmanager
def collecting() -> Iterator[str]:
    """A new folder, which the processes that are started meanwhile write to."""
    # A graph that vLLM has cached runs without the Python that it was traced from, and whatever is patched now.
    before = {name: os.environ.get(name) for name in (VARIABLE, _NO_CACHED_GRAPHS)}
    with tempfile.TemporaryDirectory(prefix="aliasing-audit-", ignore_cleanup_errors=True) as folder:
        os.environ.update({VARIABLE: os.path.abspath(folder), _NO_CACHED_GRAPHS: before[_NO_CACHED_GRAPHS] or "1"})
        try:
            yield folder
        finally:
            for name, value in before.items():
                os.environ.pop(name, None)
                os.environ.update({} if value is None else {name: value})


class Notes:
    def __init__(self, folder: str) -> None:
        self._folder, self._has_failed = folder, False

    def add(self, event: str, **fields: object) -> None:
        host, pid = os.uname().nodename, os.getpid()
        note = {"event": event, "process": {"name": _process_name(), "host": host, "pid": pid}, **fields}
        try:
            with open(os.path.join(self._folder, f"{host}-{pid}"), "ab", buffering=0) as file:
                file.write(json.dumps(note).encode() + b"\n")
        except OSError as error:
            if not self._has_failed:
                environment.say(f"process {pid} is left out of the audit: {self._folder}: {error.strerror}")
            self._has_failed = True


def read(folder: str) -> Iterator[Note]:
    """Those of one process come in their order. A line that was cut short is left out."""
    for path in sorted(Path(folder).iterdir()):
        yield from map(json.loads, path.read_bytes().split(b"\n")[:-1])


def _process_name() -> str:
    """vLLM names its processes through multiprocessing."""
    processes = sys.modules.get("multiprocessing.process")
    name = str(processes.current_process().name) if processes else "MainProcess"
    return name if name != "MainProcess" else os.path.basename(getattr(sys, "argv", [""])[0]) or "python"
