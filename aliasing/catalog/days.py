"""The day on which each version of vLLM, of transformers and of their most used clients came out.

A line has a distribution's name, in lower case with underscores, a version and a day. A distribution's lines stand
together, lowest version first. ``python -m scripts.days`` writes the file.
"""

import functools
import os

from aliasing.catalog.store import DATA

PATH = os.path.join(DATA, "days.tsv")


def has(name: str) -> bool:
    return f"\n{name}\t" in _text()


def of(name: str) -> list[tuple[str, str]]:
    """Its versions, each with its day."""
    rows = (line.split("\t") for line in _text().splitlines() if line.startswith(f"{name}\t"))
    return [(version, day) for _, version, day in rows]


def last_day() -> str:
    """That of the newest release in the table."""
    return max(line.rpartition("\t")[2] for line in _text().splitlines()[1:])


@functools.cache
def _text() -> str:
    with open(PATH, encoding="utf-8") as file:
        return file.read()
