"""Records programs, and compares them with what 0.10.2 recorded. With WRITE_RESULTS, the old engine writes that."""

import json
import os
import re

import pytest

from aliasing.tools.cli import main
from scripts import engines
from tests.support.engine import DATA, EAGER, PROGRAMS

OLD = DATA / "recordings"
AGREEING = ("chat", "streamed", "served", "plain", "defaults", "embeddings", "sampled", "made_greedy")

later = pytest.mark.engine("new", "newest")


def record(engine, folder, *cases, **variables):
    command = "-m", "aliasing", "record", folder / "all", engines.python(engine.name), PROGRAMS / "recorded.py", *cases
    found = engine.result(*command, active=False, timeout=900, **EAGER, **variables)
    assert not [each for each in found.values() if isinstance(each, dict)], found
    return folder, found


@pytest.fixture(scope="session")
def new(engine, tmp_path_factory):
    return record(engine, tmp_path_factory.mktemp("new"))


@pytest.fixture
def compare(engine, new, capsys):
    def run(first, second):
        status = main(["compare", str(OLD / first), str(new[0] / second), "--json"])
        out, err = capsys.readouterr()
        assert status in (0, 1), err
        return json.loads(out)

    return run


@later
@pytest.mark.parametrize("case", AGREEING)
def test_they_agree(compare, case):
    result = compare(case, case)
    assert result["agree"] and result["pairs"] and not result["near_ties"], result
    assert result["sampled"] == (case == "sampled")


@later
@pytest.mark.parametrize(
    ("first", "second", "layer", "parts"),
    [
        ("chat", "template", "prompt", ["Q: The capital"]),
        ("plain", "penalty", "parameters", ["repetition_penalty: 1.0 -> 1.3"]),
        ("defaults", "changed_defaults", "parameters", ["repetition_penalty", "generation_config.json"]),
        ("plain", "wrong_base", "output", ["A real difference"]),
        ("plain", "other_base", "configuration", ["rope_theta", "A real difference"]),
    ],
)
def test_where_they_part(compare, first, second, layer, parts):
    result = compare(first, second)
    assert result["first_layer"] == layer and all(part in str(result["findings"]) for part in parts), result


@later
def test_the_program_sees_nothing_of_it(engine, new):
    folder, found = new
    tokens, has_no_logprobs = found["plain"]
    assert has_no_logprobs == [True] and found["served"] == [None] * 3 and found["made_greedy"][0] == tokens * 2
    assert "secret-0123456789" not in (folder / "served").read_text()


@pytest.mark.engine("old")
def test_the_old_engine_gives_the_stored_recordings(engine, tmp_path):
    record(engine, tmp_path, *AGREEING)
    for case in AGREEING:
        if os.environ.get("WRITE_RESULTS"):
            (OLD / case).write_text(re.sub(r'"/[^"]*/tiny"', '"tiny"', (tmp_path / case).read_text()))
        assert main(["compare", str(OLD / case), str(tmp_path / case)]) == 0


@pytest.mark.engine("old")
def test_every_patch_fits_the_v0_engine(engine):
    done = engine.run("-m", "aliasing", "doctor", PYTHONPATH=str(engines.build("v0")), generates=False)
    assert "0.8.5" in done.stdout and "No problems." in done.stdout, done.stdout


@pytest.mark.engine("old")
def test_the_v0_engine(engine, tmp_path, capsys):
    record(engine, tmp_path, "plain", "made_greedy", PYTHONPATH=str(engines.build("v0")), VLLM_USE_V1="0")
    for case in ("plain", "made_greedy"):
        assert main(["compare", str(OLD / case), str(tmp_path / case)]) == 0
        assert "vllm 0.8.5" in capsys.readouterr().out
