"""Records the same programs on 0.10.2 and on a later engine, and compares them."""

import json

import pytest

from aliasing.cli import main
from scripts import engines
from tests.support.engine import EAGER, PROGRAMS, Engine

pytestmark = pytest.mark.engine("new", "newest")

AGREEING = ("chat", "streamed", "served", "plain", "defaults", "embeddings", "sampled", "made_greedy")


def record(engine, folder, *cases, **variables):
    command = "-m", "aliasing", "record", folder / "all", engines.python(engine.name), PROGRAMS / "recorded.py", *cases
    found = engine.result(*command, active=False, timeout=900, **EAGER, **variables)
    assert not [each for each in found.values() if isinstance(each, dict)], found
    return folder, found


@pytest.fixture(scope="session")
def old(tmp_path_factory):
    return record(Engine("old"), tmp_path_factory.mktemp("old"), *AGREEING)


@pytest.fixture(scope="session")
def new(engine, tmp_path_factory):
    return record(engine, tmp_path_factory.mktemp("new"))


@pytest.fixture
def compare(engine, old, new, capsys):
    def run(first, second):
        status = main(["compare", str(old[0] / first), str(new[0] / second), "--json"])
        out, err = capsys.readouterr()
        assert status in (0, 1), err
        return json.loads(out)

    return run


@pytest.mark.parametrize("case", AGREEING)
def test_they_agree(compare, case):
    result = compare(case, case)
    assert result["agree"] and result["pairs"] and not result["near_ties"], result
    assert result["sampled"] == (case == "sampled")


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


def test_the_program_sees_nothing_of_it(engine, new):
    folder, found = new
    tokens, has_no_logprobs = found["plain"]
    assert has_no_logprobs == [True] and found["served"] == [None] * 3 and found["made_greedy"][0] == tokens * 2
    assert "secret-0123456789" not in (folder / "served").read_text()


def test_the_v0_engine(engine, new, tmp_path):
    record(Engine("old"), tmp_path, "plain", "made_greedy", VLLM_USE_V1="0")
    for case in ("plain", "made_greedy"):
        assert main(["compare", str(tmp_path / case), str(new[0] / case)]) == 0
