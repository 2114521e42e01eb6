"""What the analysis finds. Text, JSON and annotations are renderings of these."""

from __future__ import annotations

from typing import Literal, NamedTuple

Status = Literal["served", "adapted", "removed", "changed", "unknown"]


class Outcome(NamedTuple):
    """What has become of something that code uses, wherever it does so."""

    name: str
    status: Status
    message: str
    new: str | None = None
    fails: bool = False  # even with aliasing: it raises, or it silently no longer does its job
    error: type[Exception] | None = None  # what it raises where nothing serves it


class Finding(NamedTuple):
    path: str
    cell: int | None  # of a notebook, counted from 1; the line is then within the cell
    line: int
    column: int  # in characters, from 1
    outcome: Outcome
    guarded: bool

    @property
    def blocks(self) -> bool:
        return self.outcome.fails and not self.guarded


class Unread(NamedTuple):
    """A file or folder, or a part of one, of which nothing is known."""

    path: str
    reason: str
