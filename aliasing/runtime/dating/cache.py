"""Keeps results on disk between processes. A missing, stale, damaged or unwritable cache only costs time.

A file is a header line, the CRC-32 of the rest in four bytes, and then a key and a value in ``marshal``'s format.
"""

import functools
import marshal
import os
import sys
import zlib
from collections.abc import Callable
from typing import TypeVar

from aliasing import environment

_HEADER = b"# aliasing dating, format 1\n"
_CHECKSUM_SIZE = 4
_OWN_FILES = (
    "catalog/data/api.tsv",
    "catalog/data/days.tsv",
    "catalog/data/transformers/api.tsv",
    "runtime/dating/judging.py",
    "runtime/dating/reading.py",
    "source/conditions.py",
    "source/uses.py",
)

Value = TypeVar("Value")


def cached(name: str, key: object, compute: Callable[[], Value]) -> Value:
    """What ``compute`` gives, or gave for an equal key. Both hold only built-in types. A name keeps one value."""
    file_name = f"{zlib.crc32(os.fsencode(name)):08x}.{sys.implementation.cache_tag}"
    path = os.path.join(environment.cache_root(), "dating", file_name)
    value: Value
    if body := _read(path):
        stored_name, stored_key, value = marshal.loads(body)
        if (stored_name, stored_key) == (name, key):
            return value
    value = compute()
    _write(path, marshal.dumps((name, key, value)))  # type: ignore[arg-type]
    return value


def stamp(path: str) -> tuple[int, int]:
    """Changes when the file does."""
    try:
        status = os.stat(path)
    except OSError:
        return 0, 0
    return status.st_mtime_ns, status.st_size


@functools.cache
def own_stamp() -> list[tuple[int, int]]:
    """Changes with the code and the data that results are computed from."""
    package = os.path.dirname(environment.__file__)
    return [stamp(os.path.join(package, name)) for name in _OWN_FILES]


def _head(body: bytes) -> bytes:
    return _HEADER + zlib.crc32(body).to_bytes(_CHECKSUM_SIZE, "big")


def _read(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            head, body = file.read(len(_HEADER) + _CHECKSUM_SIZE), file.read()
    except OSError:
        return b""
    return body if head == _head(body) else b""


def _write(path: str, body: bytes) -> None:
    """In place, with no lock: a reader that meets a half-written file sees a wrong checksum, and does without."""
    try:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "wb") as file:
            file.write(_head(body) + body)
    except OSError:
        return
