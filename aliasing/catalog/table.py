"""Finds one module's block in a sorted catalog file by binary search, so that cost does not grow with the file."""

from __future__ import annotations

import os
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from itertools import takewhile

_PAGE = 8192


class Table:
    _file = -1
    _latest = "", b""

    def __init__(self, path: str, root: str = "vllm") -> None:
        self._module_line = f"\n{root}".encode()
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
        return self._text(module).decode().splitlines()[1:]

    def rows(self, module: str, name: str) -> list[str]:
        """Those whose first field is ``name``. They stand together."""
        text, key = self._text(module), f"\n\t{name}\t".encode(errors="replace")
        start = text.find(key)
        return text[start + 1 : text.find(b"\n", text.rfind(key) + 1)].decode().split("\n") if start >= 0 else []

    def nested(self, module: str, row: str) -> list[str]:
        """The rows that are indented further, under this one."""
        _, _, rest = self._text(module).partition(f"\n\t{row}\n".encode(errors="replace"))
        return [line[2:].decode() for line in takewhile(lambda line: line.startswith(b"\t\t"), rest.split(b"\n"))]

    def _text(self, module: str) -> bytes:
        """Each row follows a line end. The latest block is kept, since questions come in runs."""
        if (latest := self._latest)[0] == module:
            return latest[1]
        key, block = module.encode(errors="replace"), b""
        if page := bisect_right(range(self._size // _PAGE + 1), key, key=lambda page: self._head(page)[0]):
            start, end = self._head(page - 1)[1], self._head(page)[1]
            text = b"\n" + os.pread(self._file, end - start, start)
            if (at := text.find(b"\n" + key + b"\n")) >= 0:
                at += len(key) + 1
                block = text[at : self._next_head(text, at) or len(text)]
        self._latest = module, block
        return block

    def having(self, pattern: str) -> Iterator[tuple[str, str]]:
        """Each row that has the pattern, which starts with a tab, and its module. This reads the whole file."""
        text = os.pread(self._file, self._size, 0)
        for found in re.finditer(pattern.encode(), text):
            head, start = text.rfind(self._module_line, 0, found.start()) + 1, text.rfind(b"\n", 0, found.start()) + 1
            yield text[head : text.index(b"\n", head)].decode(), text[start : text.index(b"\n", start)].decode()

    def lines(self) -> list[str]:
        return os.pread(self._file, self._size, 0).decode().splitlines()

    def _head(self, page: int) -> tuple[bytes, int]:
        return self._heads.get(page) or self._heads.setdefault(page, self._read_head(page * _PAGE))

    def _read_head(self, start: int) -> tuple[bytes, int]:
        text = b""
        while chunk := os.pread(self._file, 4096, start + len(text)):
            text += chunk
            at = self._next_head(text, 0)
            if at and (end := text.find(b"\n", at)) > 0:
                return text[at:end], start + at
        return b"\xff", self._size

    def _next_head(self, text: bytes, start: int) -> int:
        """The offset of the next line that names a module, or 0."""
        return text.find(self._module_line, start) + 1
