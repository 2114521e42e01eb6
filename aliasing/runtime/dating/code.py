"""Finds a package's files, and what they show of a library. They are parsed only if the cache has no answer."""

import functools
import os
import zlib
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from aliasing.catalog.resolver import Resolver
from aliasing.plan.releases import LIBRARIES
from aliasing.runtime.dating.cache import cached, own_stamp, stamp
from aliasing.runtime.dating.evidence import Code

if TYPE_CHECKING:
    from aliasing.runtime.dating.reading import Reading

NOT_THE_PRODUCT = frozenset({"__pycache__", "test", "tests", "docs", "examples", "node_modules"})
_MOST_ENTRIES = 20_000
_LARGEST_FILE = 2 * 2**20
_MOST_BYTES = 40 * 2**20
#: Scripts come and go, so they share this many files of the cache.
_SLOTS = 1024


class Sources:
    def __init__(self, name: str, key: object, load: Callable[[], dict[str, bytes]]) -> None:
        """``load`` gives each file's content by its path in the package, which is empty for a single file."""
        self._name, self._key, self._load = name, key, functools.cache(load)

    @classmethod
    def of_text(cls, content: bytes) -> "Sources":
        key = zlib.crc32(content), zlib.adler32(content), len(content)
        sources = cls(f"text {key[0] % _SLOTS}", key, lambda: {"": content})
        sources.mentioned = _mentioned([content])
        return sources

    @classmethod
    def at(cls, path: str) -> "Sources":
        if not os.path.isdir(path):
            return cls.of_text(b"" if path.endswith((".so", ".pyd", ".pyc")) else _content(path))
        files = list(_files_in(path))
        return cls(f"code {path}", files, lambda: {name: _content(os.path.join(path, name)) for name, _, _ in files})

    @functools.cached_property
    def mentioned(self) -> list[str]:
        """The libraries that it may use."""
        return cached(self._name, self._key, lambda: _mentioned(list(self._load().values())))

    def code(self, resolver: Resolver) -> Code:
        library = resolver.catalog.root
        if library not in self.mentioned:
            return Code()
        name = f"{self._name} {library} {resolver.position} {resolver.tree.version}"
        key = self._key, own_stamp(), stamp(getattr(resolver.tree, "directory", ""))
        return Code._make(cached(name, key, lambda: tuple(self._reading.code(resolver))))

    @functools.cached_property
    def _reading(self) -> "Reading":
        from aliasing.runtime.dating.reading import Reading

        return Reading(self._load(), LIBRARIES)


def _mentioned(contents: list[bytes]) -> list[str]:
    return [library for library in LIBRARIES if any(library.encode() in content for content in contents)]


def _content(path: str) -> bytes:
    """Empty for what is unreadable, too large, or a pipe, which reading would drain."""
    if not os.path.isfile(path) or stamp(path)[1] > _LARGEST_FILE:
        return b""
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return b""


def _files_in(root: str) -> Iterator[tuple[str, int, int]]:
    """Each Python file's path in the folder, time and size. Of a huge folder, only those nearest to its top."""
    folders, entries_left, bytes_left = [""], _MOST_ENTRIES, _MOST_BYTES
    for folder in folders:
        try:
            with os.scandir(os.path.join(root, folder)) as listing:
                named = (each for each in listing if "." not in each.name or each.name.endswith(".py"))
                entries = sorted((each.name, each.is_dir(follow_symlinks=False)) for each in named)
        except OSError:
            continue
        for name, is_folder in entries[:entries_left]:
            if is_folder and name.isidentifier() and name not in NOT_THE_PRODUCT:
                folders.append(f"{folder}{name}/")
            elif name.endswith(".py") and not is_folder and not name.startswith("."):
                time, size = stamp(f"{root}/{folder}{name}")
                bytes_left -= size if size <= _LARGEST_FILE else 0
                if bytes_left >= 0:
                    yield f"{folder}{name}", time, size
        entries_left -= len(entries)
        if entries_left <= 0:
            return
