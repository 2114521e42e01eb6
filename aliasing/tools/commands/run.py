"""``aliasing run``."""

from __future__ import annotations

import os
import signal
from typing import NoReturn

from aliasing import environment
from aliasing.tools.errors import CommandError


def run(command: list[str]) -> NoReturn:
    """Become the command, so that its signals, terminal and exit status are its own."""
    command = command[1:] if command[:1] == ["--"] else command
    if not command or not command[0]:
        raise CommandError("run needs a command, as in: aliasing run python train.py")
    if not environment.is_off():
        environment.export()
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execvp(command[0], command)
    except OSError as error:
        hint = f"; try: aliasing run python {command[0]}" if command[0].endswith(".py") else ""
        raise CommandError(f"cannot run {command[0]}: {error.strerror}{hint}") from error
