"""``aliasing run``, and how the commands that outlive a program run it."""

from __future__ import annotations

import os
import signal
import subprocess
from typing import NoReturn

from aliasing import environment
from aliasing.tools.errors import CommandError

_PASSED_ON = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2)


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


def wait_for(command: list[str], stdout: int | None = None) -> int:
    """Run the command, and pass signals on to it. The status is negative if a signal ended it."""
    process = subprocess.Popen(command, stdout=stdout, close_fds=False)

    def pass_on(number: int, frame: object) -> None:
        if number not in (signal.SIGINT, signal.SIGQUIT) or not _has_the_keyboard():
            process.send_signal(number)

    before = {number: signal.signal(number, pass_on) for number in _PASSED_ON}
    try:
        return process.wait()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _has_the_keyboard() -> bool:
    """If so, the terminal has sent Ctrl-C to the command too, and a second one would cut its clean-up short."""
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
