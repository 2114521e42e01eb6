"""What a comparison finds."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from aliasing.tools.comparing.rounding import Tally

LAYERS = ("configuration", "prompt", "parameters", "output", "numbers")
#: Findings of these two kinds are no difference. The second keeps the runs from being said to agree.
NEAR_TIE, NOT_SHOWN = "near tie", "not shown"
_EXAMPLES = 3


class Place(NamedTuple):
    """In the old run: which request, counted from 1 in the order of arrival, and after how many weight updates."""

    request: int
    update: int

    def __str__(self) -> str:
        return f"request {self.request}" + (f", after weight update {self.update}" if self.update else "")


class Finding(NamedTuple):
    layer: str
    what: str
    cause: str = ""
    place: Place | None = None


@dataclass
class Comparison:
    versions: list[dict[str, str]]
    pairs: int = 0
    sampled: int = 0
    #: The requests of a replay that the old run did not have.
    free: int = 0
    updates: int = 0
    numbers: Tally = field(default_factory=Tally)
    counts: Counter[str] = field(default_factory=Counter)
    examples: list[Finding] = field(default_factory=list)
    first_place: Place | None = None
    #: Each reason why agreement is not shown, with the number of pairs that it holds for. 0 if it is of the whole.
    reasons: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)

    @property
    def first_layer(self) -> str | None:
        return next((layer for layer in LAYERS if self.counts[layer]), None)

    @property
    def verdict(self) -> str:
        """A difference in what could be compared stands, whatever else could not."""
        return "differ" if self.first_layer else "cannot tell" if self.reasons else "agree"

    def add(self, finding: Finding, count: int = 1) -> None:
        if finding.layer == NOT_SHOWN:
            self.reasons[finding.what] += count
            return
        self.counts[finding.layer] += count
        if finding.place and finding.layer in LAYERS:
            self.first_place = min(self.first_place or finding.place, finding.place)
        alike = [each for each in self.examples if each.layer == finding.layer]
        if len(alike) < _EXAMPLES and all(each.what != finding.what for each in alike):
            self.examples.append(finding)
