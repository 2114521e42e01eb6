"""Finds one module's block in a sorted catalog file by binary search, so that cost does not grow with the file."""

from __future__ import annotations

import os
from bisect import bisect_right
from collections.abc import Callable

_PAGE = 4096


class Table:
    _file = -1

    def __init__(self, path: str) -> None:
        # It stays open, so a running job is unharmed by an upgrade or by `aliasing learn` replacing the file.
        # It is read with pread, since threads and forked workers would share a position.
        self._file = os.open(path, os.O_RDONLY)
        self._size = os.fstat(self._file).st_size
        #: For each page that has been probed, the first module that starts on or after it, and its offset.
        self._heads: dict[int, tuple[bytes, int]] = {}

    def __del__(self, close: Callable[[int], None] = os.close) -> None:
        # Not weakref.finalize: its first use fixes when all finalizers run at exit. If that is before multiprocessing
        # has been imported, they run after it has joined its children, and vLLM's engine is never told to stop.
        if self._file >= 0:
            close(self._file)

    def block(self, module: str) -> list[str]:
        """The rows of ``module``, as text."""
        key = module.encode(errors="replace")
        page = bisect_right(range(self._size // _PAGE + 1), key, key=lambda page: self._head(page)[0])
        if page == 0:
            return []
        start, end = self._head(page - 1)[1], self._head(page)[1]
        text = b"\n" + os.pread(self._file, end - start, start)
        at = text.find(b"\n" + key + b"\n")
        if at < 0:
            return []
        at += len(key) + 2
        return text[at : _next_head(text, at - 1) or len(text)].decode().splitlines()

    def lines(self) -> list[str]:
        return os.pread(self._file, self._size, 0).decode().splitlines()

    def _head(self, page: int) -> tuple[bytes, int]:
        return self._heads.get(page) or self._heads.setdefault(page, self._read_head(page * _PAGE))

    def _read_head(self, start: int) -> tuple[bytes, int]:
        text = b""
        while chunk := os.pread(self._file, _PAGE, start + len(text)):
            text += chunk
            at = _next_head(text, 0)
            if at and (end := text.find(b"\n", at)) > 0:
                return text[at:end], start + at
        return b"\xff", self._size


def _next_head(text: bytes, start: int) -> int:
    """The offset of the next line that names a module, or 0."""
    return text.find(b"\nvllm", start) + 1
