"""The file of a recording, which every process of the program adds to. docs/comparing.md has the format."""

from __future__ import annotations

import fcntl
import json
import os
import threading
from typing import Any

from aliasing import environment

NAME, VERSION = "aliasing recording", 1

# The count has a fixed place and width, so that it can be kept up in place.
_START = f'{{"format": "{NAME}", "version": {VERSION}, "requests": '.encode()
_WIDTH = 12


def create(path: str, limit: int, is_greedy: bool) -> None:
    rest = f', "limit": {limit}, "greedy": {json.dumps(is_greedy)}}}\n'
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        os.fchmod(file.fileno(), 0o600)
        file.write(_START + b"0".rjust(_WIDTH) + rest.encode())


class Recording:
    """It stops for good, with a warning, at its limit or when it cannot be written. The program goes on."""

    def __init__(self, path: str) -> None:
        self._path, self._lock = path, threading.Lock()
        self.is_open, self.is_greedy = True, False
        try:
            self._file = os.open(path, os.O_RDWR)
            header = json.loads(os.pread(self._file, 200, 0).partition(b"\n")[0])
            self._limit, self.is_greedy = header["limit"], header["greedy"]
        except (OSError, ValueError, KeyError) as error:
            self._stop(f"it cannot be opened: {error}")

    def add(self, *entries: dict[str, Any]) -> None:
        """In one piece, under a lock that also holds between machines."""
        text = "".join(json.dumps(each, separators=(",", ":")) + "\n" for each in entries).encode()
        with self._lock:
            try:
                if self.is_open:
                    fcntl.lockf(self._file, fcntl.LOCK_EX)
                    try:
                        self._append(text, sum(each["kind"] == "request" for each in entries))
                    finally:
                        fcntl.lockf(self._file, fcntl.LOCK_UN)
            except OSError as error:
                self._stop(f"it cannot be written: {error.strerror}")

    def _append(self, text: bytes, requests: int) -> None:
        count = os.pread(self._file, _WIDTH, len(_START)).strip()
        if not count.isdigit():
            return self._stop("something else has overwritten it")
        if int(count) + requests > self._limit:
            return self._stop(f"it has its {self._limit} requests; --max-requests raises that")
        end = os.lseek(self._file, 0, os.SEEK_END)
        if os.write(self._file, text) < len(text):
            os.ftruncate(self._file, end)
            return self._stop("the disk is full")
        os.pwrite(self._file, b"%*d" % (_WIDTH, int(count) + requests), len(_START))
        return None

    def _stop(self, reason: str) -> None:
        self.is_open = False
        environment.say(f"no more is recorded in {self._path}, since {reason}")
