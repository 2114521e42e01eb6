"""Reads and parses one Python file or notebook."""

from __future__ import annotations

import ast
import json
import os
import re
import stat
import warnings
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from importlib.util import decode_source

#: In bytes. Parsing takes some hundred times a file's size in memory. A notebook is mostly outputs.
LARGEST_CODE = 2 * 2**20
_BYTES_FOR_A_CHARACTER = 1000
LARGEST_NOTEBOOK = 100 * 2**20

_PYTHON_CELL_MAGICS = frozenset({"time", "timeit", "capture", "prun", "python", "python3"})
_TIMED_LINE = re.compile(r"^([ \t]*)%time(?= )", re.MULTILINE)
_MAGIC_LINE = re.compile(
    r"^([ \t]*)(?:(?:[\w, ]+=[ \t]*)?(?:%[a-zA-Z]|!(?!=))(?:.*\\\n)*.*|\?.*|[\w.]+\?\??[ \t]*)$", re.MULTILINE
)


class Unreadable(Exception):
    """The message says why, and follows the file's name."""


@dataclass(frozen=True)
class Source:
    path: str
    text: str  # with "\n" line ends. For a notebook, its code cells, one after the other.
    tree: ast.Module
    cells: tuple[tuple[int, int], ...] = ()  # each code cell's first line in the text, and its number
    problems: tuple[str, ...] = ()  # cells that are left out

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    def locate(self, line: int) -> tuple[int | None, int]:
        """The cell, and the line within it."""
        if not self.cells:
            return None, line
        start, number = self.cells[bisect_right(self.cells, line, key=lambda cell: cell[0]) - 1]
        return number, line - start + 1


def is_notebook(path: str) -> bool:
    return path.lower().endswith(".ipynb")


def read_source(path: str) -> Source:
    if is_notebook(path):
        return _notebook(path, read_bytes(path, LARGEST_NOTEBOOK))
    return python_source(path, read_bytes(path))


def read_bytes(path: str, limit: int = LARGEST_CODE) -> bytes:
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise Unreadable("is not a regular file")
        if status.st_size > limit:
            raise Unreadable(f"is over the limit of {limit // 2**20} MiB")
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise Unreadable(f"cannot be read: {error.strerror}") from error


def python_source(path: str, content: bytes) -> Source:
    try:
        text = decode_source(content)
    except (SyntaxError, UnicodeError, LookupError) as error:
        raise Unreadable(f"is not in UTF-8, or in the encoding that it declares: {error}") from error
    return Source(path, text, parse(text))


def parse(text: str) -> ast.Module:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # bad escapes in someone else's strings
            return ast.parse(text)
    except SyntaxError as error:
        raise Unreadable(
            f"does not parse: {error.msg}" + (f" (line {error.lineno})" if error.lineno else "")
        ) from error
    except ValueError as error:
        raise Unreadable(f"does not parse: {error}") from error
    except (RecursionError, MemoryError) as error:
        bytes(_BYTES_FOR_A_CHARACTER * len(text))  # The parser also says MemoryError for depth. This raises a true one.
        raise Unreadable("is nested too deeply to parse") from error


def _notebook(path: str, content: bytes) -> Source:
    codes, cells, problems, line = [], [], [], 1
    for number, cell in code_cells(content):
        try:
            code = _as_python(re.sub(r"\r\n?", "\n", cell))
        except Unreadable as error:
            problems.append(f"cell {number} {error}")
            continue
        codes.append(code)
        cells.append((line, number))
        line += code.count("\n") + 1
    text = "\n".join(codes)
    return Source(path, text, parse(text), tuple(cells), tuple(problems))


def code_cells(content: bytes) -> list[tuple[int, str]]:
    try:
        notebook = json.loads(content)
        if str(notebook.get("metadata", {}).get("kernelspec", {}).get("language", "python")).lower()[:6] != "python":
            return []
        numbered = enumerate(notebook["cells"], 1)
        cells = [(number, "".join(cell["source"])) for number, cell in numbered if cell["cell_type"] == "code"]
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"is not valid JSON: {error}") from error
    except (LookupError, TypeError, AttributeError) as error:
        raise Unreadable("is not a notebook in format 4") from error
    if sum(len(code) for _, code in cells) > LARGEST_CODE:
        raise Unreadable(f"has more code than the limit of {LARGEST_CODE // 2**20} MiB")
    return cells


def _as_python(cell: str) -> str:
    """The cell without IPython's own syntax, with everything else at its line and column."""
    if magic := re.match(r"(\s*)%%(\w+).*", cell):
        is_python = magic[2] in _PYTHON_CELL_MAGICS or (magic[2] == "writefile" and magic[0].rstrip().endswith(".py"))
        cell = magic[1] + cell[magic.end() :] if is_python else ""
    try:
        parse(cell)
    except Unreadable:
        cell = _MAGIC_LINE.sub(
            lambda line: f"{line[1]}pass" + "\n" * line[0].count("\n"), _TIMED_LINE.sub(r"\1pass;", cell)
        )
        parse(cell)
    return cell
