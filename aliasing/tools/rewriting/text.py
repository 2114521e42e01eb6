"""A file's exact text, addressed as ``ast`` addresses it, and its atomic replacement."""

from __future__ import annotations

import ast
import io
import os
import re
import tokenize
from itertools import accumulate

from aliasing.runtime.storage import write_atomically
from aliasing.source.files import Source, Unreadable, python_source, read_bytes

Node = ast.stmt | ast.expr | ast.keyword

_COMMA = re.compile(rb"((?:\s|#[^\r\n]*[\r\n])*),[ \t]*")


def span(line: int, column: int, length: int = 0) -> Node:
    """A part of one line, where no node begins and ends."""
    return ast.Name("", lineno=line, col_offset=column, end_lineno=line, end_col_offset=column + length)


class Text:
    def __init__(self, source: Source) -> None:
        self.path = source.path
        self.original = read_bytes(source.path)
        if python_source(source.path, self.original).text != source.text:
            raise Unreadable("changed while it was being read")
        self._encoding = tokenize.detect_encoding(io.BytesIO(self.original).readline)[0]
        text = self.original.decode(self._encoding)
        if text.encode(self._encoding) != self.original:
            raise Unreadable(f"cannot be written back unchanged in {self._encoding}")
        self._data = text.encode()  # Columns count UTF-8 bytes.
        self._lines = self._data.splitlines(keepends=True)
        self._starts = [0, *accumulate(map(len, self._lines))]
        self._edits: dict[tuple[int, int], str] = {}
        self._last_items: set[int] = set()  # where those start that are removed and had no comma of their own

    def _span(self, node: Node) -> tuple[int, int]:
        last = min(node.end_lineno or node.lineno, len(self._lines))
        return self._starts[node.lineno - 1] + node.col_offset, self._starts[last - 1] + (node.end_col_offset or 0)

    def of(self, node: Node) -> str:
        start, end = self._span(node)
        return self._data[start:end].decode(errors="replace")

    def before(self, node: Node) -> str:
        """What precedes the node on its first line."""
        return self._data[self._starts[node.lineno - 1] : self._span(node)[0]].decode()

    def above(self, node: Node) -> str:
        """What precedes the node, from some lines up."""
        end = self._span(node)[0]
        return self._data[max(self._starts[max(node.lineno - 10, 0)], end - 2000) : end].decode(errors="replace")

    def starts_line(self, node: Node) -> bool:
        above = self._lines[node.lineno - 2] if node.lineno > 1 else b""
        return not self.before(node).strip() and not above.rstrip(b"\r\n").endswith(b"\\")

    def after(self, node: Node) -> str:
        """What follows the node on its last line."""
        return self._data[self._span(node)[1] : self._starts[node.end_lineno or node.lineno]].decode().rstrip("\r\n")

    def newline(self, node: Node) -> str:
        lines = [self._lines[node.lineno - 1], self._lines[0], b"\n"]
        return next(end for line in lines if (end := line[len(line.rstrip(b"\r\n")) :])).decode()

    def replace(self, node: Node, text: str) -> None:
        self._edits[self._span(node)] = text

    def remove_item(self, node: Node) -> None:
        """With the comma that follows it, and its line if nothing else is on that."""
        start, end = self._span(node)
        comma = _COMMA.match(self._data, end)
        end = comma.end() if comma else end
        if self.starts_line(node) and (rest := re.match(rb"\r?\n", self._data[end : end + 2])):
            start, end = self._starts[node.lineno - 1], end + rest.end()
        self._edits[start, end] = comma[1].decode() if comma and b"#" in comma[1] else ""
        if not comma:
            self._last_items.add(start)

    def edited(self) -> bytes:
        result, position = bytearray(), 0
        for (start, end), text in sorted(self._edits.items()):
            assert start >= position, "edits overlap"
            result += self._data[position:start] + text.encode()
            if start in self._last_items and result.endswith(b", "):
                del result[-2:]
            position = end
        try:
            return (result + self._data[position:]).decode().encode(self._encoding)
        except UnicodeEncodeError as error:  # ast gives names in their normal form, which the encoding may lack.
            raise Unreadable(f"cannot be rewritten in {self._encoding}") from error


def write_over(path: str, content: bytes) -> None:
    """Replace the file that ``path`` leads to, keeping its mode, its hard links and, if allowed, its owner."""
    real = os.path.realpath(path)
    status = os.stat(real)
    if status.st_nlink == 1:
        write_atomically(real, content, mode=status.st_mode, owner=(status.st_uid, status.st_gid))
        return
    with open(real, "r+b") as file:  # A new file would leave the other names with the old one.
        file.write(content)
        file.truncate()
