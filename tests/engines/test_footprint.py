"""A current program does the same with aliasing as without it, and docs/footprint.md lists all that it is given."""

import re

import pytest

from tests.support.engine import EAGER, PROGRAMS
from tests.support.sandbox import ROOT


@pytest.mark.engine("new")
def test_a_current_program_is_left_alone(engine):
    def run(**options):
        return engine.result(PROGRAMS / "current_program.py", **options, **EAGER)

    plain, current, undated = run(active=False), run(ALIASING_WRITTEN_FOR="current"), run()
    assert {status for status, _ in plain["server"]} == {200, 400, 404}
    assert not any(plain["probes"][0] + plain["probes"][1]) and plain["edits"] == plain["modules"] == []
    assert current == plain

    # An undated script may be old, so a probe for an old name finds it. So may a server's client be.
    messages = [
        choice["message"]
        for status, body in undated["server"]
        if status == 200
        for choice in body
        if "message" in choice
    ]
    for message in messages:
        assert message.pop("reasoning_content") is None and message.pop("tool_calls") == []
    for part in ("generation", "server", "transformers"):
        assert undated[part] == plain[part]
    page = (ROOT / "docs" / "footprint.md").read_text()
    rows = re.findall(r"(?m)^\| (`.*?) \|", page)
    assert undated["edits"] == sorted(name for row in rows for name in re.findall(r"`([^`]+)`", row))
    assert len(undated["edits"]) <= 80


@pytest.mark.engine("new")
def test_two_packages_on_one_engine_each_get_their_own_release(engine):
    program, setting = PROGRAMS / "two_packages.py", {"ALIASING_WRITTEN_FOR": "earlier=0.10.2,later=current"}
    assert list(engine.result(program, **setting, **EAGER).values()) == [["length", "stop"]] * 3
    assert engine.result(program, "in_process", active=False, **EAGER) == {"in_process": ["stop", "stop"]}
