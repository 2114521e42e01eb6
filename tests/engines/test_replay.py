"""Replays on the new engines what 0.10.2 sampled. With WRITE_RESULTS, the old engine writes that."""

import json
import os

import pytest

from aliasing.tools.cli import main
from aliasing.tools.comparing import evidence
from aliasing.tools.comparing.index import Recording
from scripts import engines
from tests.support.engine import DATA, EAGER, PROGRAMS

OLD = DATA / "replays"
#: What each program returned on the old engine.
RETURNED = OLD / "returned.json"
RECORDED = ("samples", "adapter", "grpo", "trl", "bfloat16", "families")
ENTRANCES = ("samples", "scheduled_ahead", "preempted", "streamed")
FAULTS = ("one_more", "lost_bias", "lost_adapter", "empty_adapter", "grpo_without_updates", "halved_base")

later = pytest.mark.engine("new", "newest")


class Run:
    def __init__(self, engine, folder, cases, *pins, **variables):
        replay = [] if engine.name == "old" else ["--replay", OLD / "samples"]
        program = engines.python(engine.name), PROGRAMS / "replayed.py", *cases
        variables |= {**EAGER, "PYTHONPATH": os.pathsep.join(str(engines.build(each)) for each in pins)}
        variables |= {"OLD_RUNS": str(OLD)} if replay else {}
        self.folder = folder
        self.returned = engine.result(
            "-m", "aliasing", "record", *replay, folder / "all", *program, active=False, timeout=1200, **variables
        )
        assert not [each for each in self.returned.values() if isinstance(each, dict)], self.returned


def on_the_old_engine(case):
    return json.loads(RETURNED.read_text())[case]


@pytest.fixture(scope="session")
def run(engine, tmp_path_factory):
    cases = *ENTRANCES, *FAULTS, "adapter", "grpo", "bfloat16", "format_1", "format_2"
    return Run(engine, tmp_path_factory.mktemp("run"), cases)


@pytest.fixture
def compare(capsys):
    def compared(old, run, new):
        main(["compare", str(OLD / old), str(run.folder / new), "--json"])
        return json.loads(capsys.readouterr().out)

    return compared


@later
@pytest.mark.parametrize("case", ENTRANCES)
def test_the_program_gets_the_old_samples(engine, run, compare, case):
    result = compare("samples", run, case)
    assert run.returned[case] == on_the_old_engine("samples")
    assert result["agree"] and (result["pairs"], result["sampled"], result["free"]) == (8, 7, 0), result


@later
def test_clients_of_the_server_get_the_old_samples(engine, tmp_path, compare):
    run = Run(engine, tmp_path, ["served"])
    assert run.returned["served"] == on_the_old_engine("samples") and compare("samples", run, "served")["agree"]


@later
def test_a_request_that_the_old_run_lacks_is_generated_and_counted(engine, run, compare):
    result = compare("samples", run, "one_more")
    assert run.returned["one_more"] == on_the_old_engine("samples")
    assert (result["pairs"], result["free"], result["first_layer"]) == (8, 1, "prompt")


@later
@pytest.mark.parametrize("case", ["adapter", "bfloat16"])
def test_a_correct_upgrade_in_bfloat16_agrees(engine, run, compare, case):
    result = compare(case, run, case)
    assert result["agree"] and result["logprobs"]["size"] > 0.01, result


@later
@pytest.mark.parametrize(
    ("old", "new", "layer", "number", "update", "part"),
    [
        ("samples", "lost_bias", "output", 8, 0, "Left to itself"),
        ("adapter", "lost_adapter", "numbers", 9, 0, "the norm of the adapter"),
        ("adapter", "empty_adapter", "numbers", 9, 0, "the norm of the adapter"),
        ("grpo", "grpo_without_updates", "numbers", 5, 1, "did not arrive"),
        ("bfloat16", "halved_base", "configuration", 1, 0, "rotary frequencies"),
    ],
)
def test_a_fault_is_found_where_it_begins(engine, run, compare, old, new, layer, number, update, part):
    result = compare(old, run, new)
    assert result["first_layer"] == layer and not result["reasons"], result
    assert result["first_place"] == {"request": number, "update": update} and part in str(result["findings"])


@later
def test_earlier_formats_are_replayed(engine, run, compare):
    first = DATA / "recordings" / "sampled"
    assert run.returned["format_1"] == json.loads(first.read_text().splitlines()[-1])["tokens"]
    assert "lacks log-probabilities" in str(compare(first, run, "format_1")["reasons"])
    result = compare("format_2", run, "format_2")
    assert result["agree"] and result["sampled"] == 7, result


@later
def test_each_release_builds_the_same_rotary_tables(engine, tmp_path):
    Run(engine, tmp_path, ["families"])
    with open(OLD / "families", "rb") as first, open(tmp_path / "families", "rb") as second:
        old, new = Recording("old", first), Recording("new", second)
    assert len(old.rotary) == 3 and evidence.is_complete(old, new), (old.rotary, new.rotary)


@later
def test_training_follows_the_old_run(engine, run, compare):
    result = compare("grpo", run, "grpo")
    assert run.returned["grpo"] == pytest.approx(on_the_old_engine("grpo"), rel=1e-4) and all(run.returned["grpo"])
    assert result["agree"] and result["updates"] == 2, result
    assert compare("grpo", run, "grpo_without_updates")["logprobs"]["size"] > 100 * result["logprobs"]["size"]


@later
def test_trls_trainer_follows_the_old_run(engine, tmp_path, compare):
    run = Run(engine, tmp_path, ("trl", "trl_without_updates"), "trainers", ALIASING_WRITTEN_FOR="trl=0.10.2")
    assert run.returned["trl"] == pytest.approx(on_the_old_engine("trl"), rel=1e-3) and all(run.returned["trl"])
    assert compare("trl", run, "trl")["agree"]
    assert compare("trl", run, "trl_without_updates")["first_place"] == {"request": 3, "update": 1}


@later
def test_the_model_runner_for_gpus(engine, tmp_path, compare):
    run = Run(engine, tmp_path, (*ENTRANCES, "lost_bias", "runner"), "triton", TRITON_INTERPRET="1")
    assert run.returned["runner"] == "vllm.v1.worker.gpu.sample.sampler"
    for case in ENTRANCES:
        assert run.returned[case] == on_the_old_engine("samples") and compare("samples", run, case)["agree"], case
    assert compare("samples", run, "lost_bias")["first_layer"] == "output"


@pytest.mark.engine("new")
def test_speculative_decoding_is_refused(engine, tmp_path):
    assert "cannot steer speculative decoding" in Run(engine, tmp_path, ["speculating"]).returned["speculating"]


@pytest.mark.engine("old")
def test_the_old_engine_gives_the_stored_recordings(engine, tmp_path, compare):
    run = Run(engine, tmp_path, RECORDED, "trainers")
    if os.environ.get("WRITE_RESULTS"):
        RETURNED.write_text(json.dumps(run.returned, indent=1) + "\n")
        for case in RECORDED:
            (OLD / case).write_text((tmp_path / case).read_text())
    for case in RECORDED:  # On another processor its samples may be others.
        assert compare(case, run, case)["verdict"] != "differ" and compare(case, run, case)["pairs"]
