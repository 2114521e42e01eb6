"""What the analysis finds. Text, JSON and annotations are renderings of these."""

from __future__ import annotations

import re
from typing import Literal, NamedTuple

Status = Literal["served", "adapted", "removed", "changed", "unknown"]

NEVER = ""

IGNORE = re.compile(r"#\s*aliasing:\s*ignore\b")

AS_TEXT, CLOSED_LIST, GATE = "version compared as text", "version in a closed list", "version refused"
#: What ``explain`` says of the findings that are of no change to vLLM.
RULES = {
    AS_TEXT: 'As text, "0.10.2" comes before "0.9.0". Compare objects of packaging.version.Version.',
    CLOSED_LIST: "Code that lists the versions which it knows takes its last branch for every later one. Use >=.",
    GATE: "Code that raises on this version of vLLM does so with aliasing too. Widen its test, once the rest works.",
}


class Outcome(NamedTuple):
    """What has become of something that code uses, wherever it does so."""

    name: str
    status: Status
    message: str
    new: str | None = None
    fails: bool = False  # even with aliasing: it raises, or it silently no longer does its job
    error: type[Exception] | None = None  # what it raises where nothing serves it
    last: str | None = None  # the last release on which it worked, or NEVER; None where no release decides that


class Finding(NamedTuple):
    path: str
    cell: int | None  # of a notebook, counted from 1; the line is then within the cell
    line: int
    column: int  # in characters, from 1
    outcome: Outcome
    guarded: bool
    is_known: bool = False  # whether the baseline has it

    @property
    def blocks(self) -> bool:
        return self.outcome.fails and not self.guarded


class Unread(NamedTuple):
    """A file or folder, or a part of one, of which nothing is known."""

    path: str
    reason: str
