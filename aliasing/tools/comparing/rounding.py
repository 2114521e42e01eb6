"""How far rounding moves log-probabilities, and the tests of whether it explains what two runs show.

Rounding moves a token's log-probability in proportion to the chance that another token had. So each token has that
chance as its weight, and a difference is measured for each unit of weight. That makes it much the same for sure and
unsure models. ``python -m benchmarks calibration`` measures how often the tests err.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

#: Chance should fail a sound run about once in this many.
_ODDS = 1000
#: As shares of the mean size of a difference: the spread of its size, of the signed difference, and of rare large ones.
_SPREAD, _SIGNED_SPREAD, _TAIL = 0.85, 1.3, 0.3
#: Rounding has a direction too, since a run prefers the tokens that its own rounding favoured.
_DRIFT = 0.4


class Rounding(NamedTuple):
    """The most that rounding is taken to explain, on average."""

    size: float
    embedding: float  # as a share of its length

    def most(self, weight: float, tests: int, mean: float = 1, spread: float = _SPREAD) -> float:
        """The most that it explains of a sum over tokens of this weight, in one of so many tests. Bernstein's bound."""
        rarity = math.log(_ODDS * tests)
        return self.size * (mean * weight + spread * math.sqrt(2 * rarity * weight) + _TAIL * rarity)


_BY_DTYPE = {"float32": Rounding(0.002, 0.002), "float16": Rounding(0.02, 0.01)}
BFLOAT16, TRUNCATED_BFLOAT16 = Rounding(0.08, 0.05), Rounding(0.23, 0.05)


def of_dtype(dtype: str | None, may_truncate: bool) -> Rounding:
    return _BY_DTYPE.get(dtype or "", TRUNCATED_BFLOAT16 if may_truncate else BFLOAT16)


@dataclass
class Tally:
    """The differences of some tokens' log-probabilities."""

    tokens: int = 0
    weight: float = 0
    absolute: float = 0
    signed: float = 0

    def add(self, other: Tally) -> None:
        self.tokens += other.tokens
        self.weight += other.weight
        self.absolute += other.absolute
        self.signed += other.signed

    @property
    def size(self) -> float:
        return self.absolute / (self.weight or 1)

    @property
    def drift(self) -> float:
        """Positive if the new run finds the tokens more likely."""
        return self.signed / (self.weight or 1)

    def is_suspect(self, rounding: Rounding) -> bool:
        """Whether it is more than rounding usually gives. In a short run that may still be chance."""
        return self.absolute > rounding.size * (self.weight + math.sqrt(self.weight) + 2)

    def excess(self, rounding: Rounding, tests: int, slack: float = 1) -> str:
        """What rounding does not explain of it, if anything."""
        most_size = rounding.most(self.weight, tests, slack)
        most_drift = rounding.most(self.weight, tests, slack * _DRIFT, _SIGNED_SPREAD)
        if self.absolute > most_size:
            return f"differ by {self.size:.3g}, and rounding explains {most_size / (self.weight or 1):.3g}"
        if abs(self.signed) > most_drift:
            return f"drift by {self.drift:+.3g}, and rounding explains {most_drift / (self.weight or 1):.3g}"
        return ""
