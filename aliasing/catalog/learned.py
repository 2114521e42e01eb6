"""Stores what ``aliasing learn`` found for one install. docs/commands.md describes the file."""

from __future__ import annotations

import os
import re
import zlib
from collections.abc import Iterable

from aliasing import environment
from aliasing.catalog.periods import Period, format_periods, header
from aliasing.catalog.placing import Position
from aliasing.catalog.store import Catalog
from aliasing.catalog.trees import InstalledTree

#: Format 2 has the install's facts too, in blocks of their own.
_FORMATS = (1, 2)


def path_for(tree: InstalledTree) -> str:
    name = f"{zlib.crc32(os.fsencode(os.path.realpath(tree.directory))):08x}.tsv"
    return os.path.join(environment.cache_root(), "learned", name)


def save(tree: InstalledTree, base: str, periods: Iterable[Period], facts: str) -> str:
    from aliasing.runtime.storage import write_atomically  # The import hook only reads.

    path = path_for(tree)
    blocks = re.split("(?m)^(?=vllm)", "".join(format_periods(periods)) + facts)
    body = "".join(sorted(blocks)).encode()
    head = f"{header('learned', _FORMATS[-1])}# {base} {_stamp(tree)} {zlib.crc32(body):08x}\n"
    write_atomically(path, head.encode() + body)
    return path


def load(tree: InstalledTree, catalog: Catalog, position: Position) -> bool:
    """Lay the install's learned rows over ``catalog``, if there are any that can be trusted."""
    path = path_for(tree)
    try:
        with open(path, "rb") as file:
            title, fields, body = file.readline(), file.readline().decode(errors="replace").split(), file.read()
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError as error:
        problem = f"cannot be read ({error.strerror})"
    else:
        is_known = title in (header("learned", number).encode() for number in _FORMATS)
        if not is_known or len(fields) != 4 or fields[3] != f"{zlib.crc32(body):08x}":
            problem = "is damaged, or in a newer format"
        elif fields[2] != _stamp(tree) or not catalog.knows(fields[1]):
            problem = "is stale: vLLM has changed since"
        elif position.known and position.release != fields[1]:
            return False  # The catalog has since gained this very release, and knows it better.
        else:
            catalog.overlay(path, fields[1], has_facts=title != header("learned", 1).encode())
            return True
    environment.say(f"ignoring {path}, which {problem}. Run `aliasing learn` again.")
    return False


def _stamp(tree: InstalledTree) -> str:
    """Changes when vLLM is reinstalled. It is taken at import, so it must not scan."""
    with os.scandir(tree.directory) as entries:
        top = sorted(
            (entry.name, entry.stat().st_size, int(entry.stat().st_mtime)) if entry.is_file() else (entry.name, 0, 0)
            for entry in entries
            if entry.name != "__pycache__"
        )
    return f"{zlib.crc32(repr((tree.version, top)).encode()):08x}"
