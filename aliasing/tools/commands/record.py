"""``aliasing record``."""

from __future__ import annotations

import os
import shutil
from typing import NoReturn

from aliasing import environment
from aliasing.tools.commands.run import run
from aliasing.tools.errors import CommandError
from aliasing.tools.recording import file


def record(path: str, command: list[str], greedy: bool, max_requests: int) -> NoReturn:
    while command[:1] in (["--greedy"], ["--max-requests"]):  # They may follow the file too.
        flag = command.pop(0)
        greedy |= flag == "--greedy"
        if flag == "--max-requests":
            max_requests = int(text) if (text := command.pop(0) if command else "").isdecimal() else 0
    command = command[command[:1] == ["--"] :]
    if environment.is_off():
        raise CommandError("ALIASING is off, and so nothing would be recorded")
    if not 0 < max_requests < 10**12:
        raise CommandError("--max-requests needs a positive whole number")
    if not command or not shutil.which(command[0]):  # Before an earlier recording is overwritten.
        raise CommandError(
            "record needs a file and a command that exists, as in: aliasing record old.jsonl python train.py"
        )
    if os.path.exists(path) and not _may_replace(path):
        raise CommandError(f"{path} is not a recording, so it is left alone")
    file.create(path, max_requests, greedy)
    os.environ["ALIASING_RECORD"] = os.path.abspath(path)
    run(command)


def _may_replace(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as existing:
        start = existing.read(100)
    return not start or file.NAME.encode() in start
