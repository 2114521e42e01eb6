"""``aliasing record``."""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator

from aliasing import environment
from aliasing.tools.commands.run import wait_for
from aliasing.tools.errors import CommandError
from aliasing.tools.recording import file
from aliasing.tools.recording.reading import Reader


def record(path: str, command: list[str], greedy: bool, replay: str | None, max_requests: int) -> int:
    while command[:1] in (["--greedy"], ["--replay"], ["--max-requests"]):  # They may follow the file too.
        flag = command.pop(0)
        value = command.pop(0) if command and flag != "--greedy" else ""
        greedy |= flag == "--greedy"
        if flag == "--replay":
            replay = value
        elif flag == "--max-requests":
            max_requests = int(value) if value.isdecimal() else 0
    command = command[command[:1] == ["--"] :]
    if environment.is_off():
        raise CommandError("ALIASING is off, and so nothing would be recorded")
    if not 0 < max_requests < 10**12:
        raise CommandError("--max-requests needs a positive whole number")
    if not command or not shutil.which(command[0]):
        raise CommandError(
            "record needs a file and a command that exists, as in: aliasing record old.jsonl python train.py"
        )
    with prepared(path, greedy, replay, max_requests) as recording:
        environment.export()
        status = wait_for(command)
    try:
        if not recording.end(status):
            environment.say(f"no request came to an end, so {path} holds nothing to compare")
    except (OSError, ValueError) as error:
        environment.say(f"{path} could not be finished: {error}")
    return status if status >= 0 else 128 - status


@contextlib.contextmanager
def prepared(path: str, greedy: bool, replay: str | None, max_requests: int) -> Iterator[file.Recording]:
    """A new recording, which the processes that are started meanwhile add to."""
    path, index = os.path.abspath(path), None
    _check_unused(path)
    with contextlib.ExitStack() as stack:
        if replay is not None:
            from aliasing.tools.recording.old_run import write_index  # Some builds of Python lack sqlite3.

            old = Reader(replay, stack.enter_context(open(replay, "rb")))
            if greedy and not old.header.get("greedy"):
                raise CommandError(f"{replay} was recorded without --greedy, so replay it without")
            greedy = bool(old.header.get("greedy"))
            # Beside the recording, so that every process that reaches the one reaches the other.
            index = stack.enter_context(tempfile.NamedTemporaryFile(prefix=".aliasing-", dir=os.path.dirname(path)))
            write_index(old, index.name)
        file.create(path, max_requests, greedy, os.path.basename(index.name) if index else None)
        os.environ["ALIASING_RECORD"] = path
        yield file.Recording(path)


def _check_unused(path: str) -> None:
    """Only an empty file is written over, or what a run left that ended without a request."""
    if not os.path.exists(path) or (os.path.isfile(path) and not os.path.getsize(path)):
        return
    if not os.path.isfile(path):
        raise CommandError(f"{path} is not a recording, so it is left alone")
    with open(path, "rb") as existing:
        header = Reader(path, existing).header
    if header.get("requests") or header.get("status") is None:
        raise CommandError(f"{path} holds a recording, so it is left alone; remove it, or choose another name")
