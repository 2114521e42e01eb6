"""Records programs, and compares them with what 0.10.2 recorded in format 1."""

import json

import pytest

from aliasing.tools.cli import main
from scripts import engines
from tests.support.engine import DATA, EAGER, PROGRAMS

OLD = DATA / "recordings"
AGREEING = ("chat", "streamed", "served", "plain", "defaults", "embeddings")
DIFFERING = ("template", "penalty", "changed_defaults", "wrong_base", "other_base")
OTHERS = ("sampled", "made_greedy", "several_made_greedy", "keys", "ranks", "best_tokens")

later = pytest.mark.engine("new", "newest")


def record(engine, folder, *cases, **variables):
    replay = ["--replay", OLD / "plain"] * ("OLD_RUNS" in variables)
    program = engines.python(engine.name), PROGRAMS / "recorded.py", *cases
    command = "-m", "aliasing", "record", *replay, folder / "all", *program
    found = engine.result(*command, active=False, timeout=900, **EAGER, **variables)
    assert not [each for each in found.values() if isinstance(each, dict)], found
    return folder, found


@pytest.fixture(scope="session")
def new(engine, tmp_path_factory):
    return record(engine, tmp_path_factory.mktemp("new"), *AGREEING, *DIFFERING, *OTHERS)


@pytest.fixture
def compare(engine, new, capsys):
    def run(first, second):
        main(["compare", str(OLD / first), str(new[0] / second), "--json"])
        return json.loads(capsys.readouterr().out)

    return run


@later
@pytest.mark.parametrize("case", AGREEING)
def test_they_agree(compare, case):
    result = compare(case, case)
    assert result["agree"] and result["pairs"] and not result["near_ties"], result


@later
def test_samples_show_nothing_without_a_replay(compare):
    assert compare("sampled", "sampled")["verdict"] == "cannot tell"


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
    _, found = new
    _, has_no_logprobs = found["plain"]
    assert has_no_logprobs == [True] and found["served"] == [None] * 3 and found["ranks"] == 1


@later
def test_the_best_tokens_are_found(engine, new):
    _, found = new
    assert found["best_tokens"] == [True] * 10


@later
def test_greedy_gives_one_sample_and_refuses_several(engine, new):
    _, found = new
    assert found["made_greedy"] == found["plain"] != found["sampled"] and "2 samples" in found["several_made_greedy"]


@later
@pytest.mark.parametrize("case", ["served", "keys"])
def test_no_key_is_written(engine, new, case):
    text = (new[0] / case).read_text()
    assert '"request"' in text and "secret-0123456789" not in text


@pytest.mark.engine("old", "mid")  # The later CPU builds lack torchvision.
def test_images_are_known_by_their_content(engine, tmp_path):
    _, found = record(engine, tmp_path, "images")
    entries = map(json.loads, (tmp_path / "images").read_text().splitlines())
    requests = sorted((each for each in entries if each.get("kind") == "request"), key=lambda each: each["arrival"])
    assert [each["media"] for each in requests] == found["images"]


@pytest.mark.engine("old")
def test_the_old_engine_gives_the_stored_recordings(engine, tmp_path):
    record(engine, tmp_path, *AGREEING)
    for case in AGREEING:
        assert main(["compare", str(OLD / case), str(tmp_path / case)]) == 0


@pytest.mark.engine("old")
def test_every_patch_fits_the_v0_engine(engine):
    done = engine.run("-m", "aliasing", "doctor", PYTHONPATH=str(engines.build("v0")), generates=False)
    assert "0.8.5" in done.stdout and "No problems." in done.stdout, done.stdout


@pytest.mark.engine("old")
def test_the_v0_engine(engine, tmp_path, capsys):
    cases, v0 = ("plain", "made_greedy", "several_made_greedy", "sampled"), str(engines.build("v0"))
    _, found = record(engine, tmp_path, *cases, PYTHONPATH=v0, VLLM_USE_V1="0")
    assert found["made_greedy"] == found["plain"] and "2 samples" in found["several_made_greedy"]
    assert main(["compare", str(OLD / "plain"), str(tmp_path / "plain")]) == 0
    assert "vllm 0.8.5" in capsys.readouterr().out

    (later := tmp_path / "later").mkdir()
    record(engine, later, "sampled", OLD_RUNS=str(tmp_path))
    assert main(["compare", str(tmp_path / "sampled"), str(later / "sampled")]) == 0
