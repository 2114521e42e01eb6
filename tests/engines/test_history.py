"""Every change in the history of the public API, tried on the newest release."""

import json
import re
from collections import defaultdict

import pytest

from tests.support.engine import PROGRAMS
from tests.support.sandbox import ROOT


def verdict(active, plain):
    """An outcome is to our credit only if the same trial without aliasing has another."""
    (outcome, message, limit), (plain_outcome, plain_message, _) = active, plain
    if outcome == "adapted" and plain_outcome == "adapted":
        return "works without aliasing too"
    if outcome == "raises ours" and message != plain_message:
        return "raises our error, which names the change"
    if outcome.startswith("raises"):
        return "raises as it does without aliasing"
    return outcome or limit or "SILENT"


@pytest.mark.engine("official")
def test_each_is_adapted_warns_or_raises_or_is_a_stated_limit(engine, tmp_path):
    for mode in ("active", "plain"):
        engine.run(PROGRAMS / "sweep_history.py", mode, tmp_path / mode, generates=False, timeout=900)
    active, plain = (json.loads((tmp_path / mode).read_text()) for mode in ("active", "plain"))
    assert not any(outcome in ("raises ours", "warns") for outcome, _, _ in plain.values())
    changes = defaultdict(list)
    for change in active:
        changes[verdict(active[change], plain[change])].append(change)
    totals = {name: len(found) for name, found in changes.items()}
    print(len(active), "changes:", totals)
    assert changes["SILENT"] == []
    page = (ROOT / "docs" / "general-rules.md").read_text()
    stated = {
        name.lower(): int(count.replace(",", "")) for name, count in re.findall(r"(?m)^\| (.+) \| ([\d,]+) \|$", page)
    }
    # Which modules can be imported depends a little on the machine.
    assert stated == {name.lower(): pytest.approx(count, rel=0.05, abs=40) for name, count in totals.items()}
