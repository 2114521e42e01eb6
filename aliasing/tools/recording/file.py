"""The file of a recording, which every process of the program adds to. docs/comparing.md has the format."""

from __future__ import annotations

import contextlib
import fcntl
import functools
import json
import os
import threading
from collections.abc import Iterator
from typing import Any

from aliasing import environment

Entry = dict[str, Any]

NAME, VERSION = "aliasing recording", 3

#: The first line has a fixed length, so that it can be rewritten in place, also on a full disk.
_HEADER_BYTES = 224


def create(path: str, limit: int, is_greedy: bool = False, replay: str | None = None) -> None:
    """``replay`` is the name of the index of an old run, in the same folder."""
    progress = {"requests": 0, "stopped": None, "status": None}
    header = {"format": NAME, "version": VERSION, "limit": limit, "greedy": is_greedy, "replay": replay, **progress}
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        os.fchmod(file.fileno(), 0o600)
        file.write(_line(header))


def _line(header: Entry) -> bytes:
    return json.dumps(header).encode().ljust(_HEADER_BYTES - 1) + b"\n"


@functools.cache
def current() -> Recording:
    """The recording that this process adds to."""
    return Recording(os.environ["ALIASING_RECORD"])


class Recording:
    """It stops for good, with a warning and a mark, at its limit or when it cannot be written. The program goes on."""

    def __init__(self, path: str) -> None:
        self._path, self._lock = path, threading.Lock()
        self.is_open, self.is_greedy = True, False
        #: The path of the old run's index, if this run replays one.
        self.replay: str | None = None
        try:
            self._file = os.open(path, os.O_RDWR)
            with self._header() as header:
                self.is_greedy = header["greedy"]
                self.replay = header["replay"] and os.path.join(os.path.dirname(path), header["replay"])
        except (OSError, ValueError, KeyError) as error:
            self._stop(f"it cannot be opened: {error}")

    def close(self) -> None:
        self.is_open = False
        os.close(self._file)

    def add(self, *entries: Entry) -> None:
        """Append the entries in one piece."""
        if not self.is_open:
            return
        text = "".join(json.dumps(each, separators=(",", ":")) + "\n" for each in entries).encode()
        try:
            with self._header() as header:
                self._append(text, sum(each["kind"] == "request" for each in entries), header)
        except (OSError, ValueError, KeyError) as error:
            self._stop(f"it cannot be written: {error}")

    def end(self, status: int) -> int:
        """Note the program's exit status, and return the number of requests."""
        with self._header() as header:
            header["status"] = status
            return int(header["requests"])

    @contextlib.contextmanager
    def _header(self) -> Iterator[Entry]:
        """The first line, to read and change, under a lock that also holds between machines."""
        with self._lock:
            fcntl.lockf(self._file, fcntl.LOCK_EX)
            try:
                before = os.pread(self._file, _HEADER_BYTES, 0)
                header = json.loads(before)
                yield header
                if _line(header) != before:
                    os.pwrite(self._file, _line(header), 0)
            finally:
                fcntl.lockf(self._file, fcntl.LOCK_UN)

    def _append(self, text: bytes, requests: int, header: Entry) -> None:
        if header["stopped"]:  # Another process has said why.
            self.is_open = False
        elif header["requests"] + requests > header["limit"]:
            header["stopped"] = "limit"
            self._stop(f"it has its {header['limit']} requests; --max-requests raises that")
        elif failure := self._write(text):
            header["stopped"] = "disk"
            self._stop(failure)
        else:
            header["requests"] += requests

    def _write(self, text: bytes) -> str:
        """Why it could not be written whole, in which case none of it stays."""
        end = os.lseek(self._file, 0, os.SEEK_END)
        try:
            if os.write(self._file, text) == len(text):
                return ""
        except OSError as error:
            return f"it cannot be written: {error.strerror}"
        os.ftruncate(self._file, end)
        return "the disk is full"

    def _stop(self, reason: str) -> None:
        self.is_open = False
        environment.say(f"no more is recorded in {self._path}, since {reason}")
