"""Finds one module's block in a sorted catalog file by binary search, so that cost does not grow with the file."""

from __future__ import annotations

import os
from bisect import bisect_right
from collections.abc import Iterator
from io import FileIO

_PAGE = 4096


class Table:
    def __init__(self, path: str) -> None:
        self.path = path
        self._size = os.path.getsize(path)
        #: For each page that has been probed, the first module that starts on or after it, and its offset.
        self._heads: dict[int, tuple[bytes, int]] = {}

    def block(self, module: str) -> list[str]:
        """The rows of ``module``, as text."""
        key = module.encode(errors="replace")
        # No file stays open: a daemon may close it, and forked processes would share its position.
        with FileIO(self.path) as file:

            def head(page: int) -> tuple[bytes, int]:
                return self._heads.get(page) or self._heads.setdefault(page, self._read_head(file, page))

            page = bisect_right(range(self._size // _PAGE + 1), key, key=lambda page: head(page)[0])
            if page == 0:
                return []
            start, end = head(page - 1)[1], head(page)[1]
            file.seek(start)
            text = b"\n" + file.read(end - start)
        at = text.find(b"\n" + key + b"\n")
        if at < 0:
            return []
        at += len(key) + 2
        return text[at : _next_head(text, at - 1) or len(text)].decode().splitlines()

    def _read_head(self, file: FileIO, page: int) -> tuple[bytes, int]:
        start = file.seek(page * _PAGE)
        text = b""
        while chunk := file.read(_PAGE):
            text += chunk
            at = _next_head(text, 0)
            if at and (end := text.find(b"\n", at)) > 0:
                return text[at:end], start + at
        return b"\xff", self._size

    def lines(self) -> Iterator[str]:
        with open(self.path, encoding="utf-8") as file:
            for line in file:
                yield line.rstrip("\n")


def _next_head(text: bytes, start: int) -> int:
    """The offset of the next line that names a module, or 0."""
    return text.find(b"\nvllm", start) + 1
