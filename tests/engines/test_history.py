"""Every change in the history of the public API, tried on the newest release."""

import re

import pytest

from tests.support.engine import PROGRAMS
from tests.support.sandbox import ROOT


@pytest.mark.engine("official")
def test_each_is_adapted_warns_or_raises_or_is_a_stated_limit(engine):
    tally = engine.result(PROGRAMS / "sweep_history.py", generates=False, timeout=900)
    assert {key: found for key, found in tally.items() if "SILENT" in key} == {}
    totals = {}
    for key, count in tally.items():
        totals[key.partition(": ")[2]] = totals.get(key.partition(": ")[2], 0) + count
    print(sum(totals.values()), "changes:", totals, tally)
    page = (ROOT / "docs" / "general-rules.md").read_text()
    stated = {
        name.lower(): int(count.replace(",", "")) for name, count in re.findall(r"(?m)^\| (.+) \| ([\d,]+) \|$", page)
    }
    # Which modules can be imported depends a little on the machine.
    assert stated == {name.lower(): pytest.approx(count, rel=0.05, abs=40) for name, count in totals.items()}
