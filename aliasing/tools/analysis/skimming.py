"""Most files never mention vLLM. All that is needed of those is whether they parse, and what they import."""

from __future__ import annotations

import contextlib
import os
import signal
from collections.abc import Iterator, Sequence

from aliasing.source.files import Unreadable, is_notebook, read_bytes, read_source
from aliasing.tools.analysis import transformers
from aliasing.tools.analysis.project import Imports
from aliasing.tools.errors import CommandError

#: Fewer files than this are read sooner than a process is started for them.
_FILES_FOR_A_PROCESS = 100
_MOST_PROCESSES = 8

Skimmed = tuple[Imports, str | None]


def may_use_vllm(path: str) -> bool:
    """Python source is in a superset of ASCII, so its bytes tell. A notebook's do not."""
    if is_notebook(path):
        return True
    try:
        content = read_bytes(path)
    except Unreadable:
        return False  # Skimming reports it.
    if b"vllm" in content.lower() or b"compute_logits" in content or b"guided_" in content:
        return True
    return b"transformers" in content and bool(transformers.WORDS.search(content))


def skim(path: str) -> Skimmed:
    """The file's imports, and why it could not be read."""
    try:
        return Imports.of(read_source(path)), None
    except Unreadable as error:
        return Imports(), str(error)


@contextlib.contextmanager
def in_background(paths: Sequence[str]) -> Iterator[Iterator[Skimmed]]:
    """Parsing them is a third of the work, so where there are many, other processes start on it at once."""
    cores = os.cpu_count() or 1
    processes = min(len(paths) // _FILES_FOR_A_PROCESS, cores, _MOST_PROCESSES)
    if not processes or cores == 1:
        yield map(skim, paths)
        return
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

    pool = ProcessPoolExecutor(processes, initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_IGN))
    try:
        yield pool.map(skim, paths, chunksize=20)
    except BrokenExecutor as error:
        raise CommandError("a process that was reading files was killed, perhaps for want of memory") from error
    finally:
        pool.shutdown(cancel_futures=True)
