"""The paths that a GPU takes: the second model runner, asynchronous scheduling, and a core in a process of its own."""

import pytest

from scripts import engines, results
from tests.support.engine import EAGER, GPU_RUNNERS, PROGRAMS

RUNNERS = PROGRAMS / "runners.py"
TITLE = "Logits and workers"

#: The cases that give True, and their rows in docs/results.md.
ROWS = {
    "an_error_on_an_asynchronous_engine": "A request's processor: an error on an asynchronous engine",
    "a_processor_class": "A LogitsProcessor class",
    "a_warm_up_that_returns_nothing": "A worker whose warm-up returns nothing",
    "the_mask": "The vocabulary mask",
}
REFUSED = ("a_worker_without_the_mask", "an_asynchronous_worker_without_the_mask")

on_a_gpus_paths = pytest.mark.engine(*GPU_RUNNERS)


@pytest.fixture(scope="session")
def found(engine):
    names = "made_of", "processors", "a_patched_sampler", *ROWS, *REFUSED
    first = "processors_on_the_first_runner", "a_patched_sampler_on_the_second_runner"
    return engine.result(RUNNERS, *names, *(first if engine.install == "new" else ()), **EAGER)


@on_a_gpus_paths
def test_what_the_engine_is_made_of(found):
    assert found["made_of"] == {"second runner": True, "asynchronous": True, "apart": True}


@on_a_gpus_paths
def test_legacy_code(engine, found):
    outcomes = {f"A request's processor: {name}": each for name, each in found["processors"].items()}
    outcomes |= {row: found[name] for name, row in ROWS.items()}
    assert outcomes == dict.fromkeys(outcomes, True)
    outcomes["A patch of the first runner's Sampler"] = found["a_patched_sampler"]
    results.hold(TITLE, engine.column, {row: results.verdict(each, True) for row, each in outcomes.items()}, found)


@pytest.mark.engine("new-gpu")
def test_the_first_runner(found):
    assert set(found["processors_on_the_first_runner"].values()) == {True}, found
    assert found["a_patched_sampler"] is True
    assert "VLLM_USE_V2_MODEL_RUNNER=0" in found["a_patched_sampler_on_the_second_runner"]["error"]


@pytest.mark.engine("newest-gpu")
def test_once_the_first_runner_is_gone_the_error_names_the_second(found):
    assert "vllm.v1.worker.gpu.sample.sampler" in found["a_patched_sampler"]["error"]


@on_a_gpus_paths
@pytest.mark.parametrize("case", REFUSED)
def test_a_worker_with_other_settings_is_refused(found, case):
    assert "ALIASING_MASK_VOCAB is not set, and 100 in the front end" in found[case]["error"]


@pytest.mark.engine("new", "newest", "0.26.0", *GPU_RUNNERS)
def test_processors_in_the_callers_process(engine):
    (found,) = engine.result(RUNNERS, "processors_in_this_process", **EAGER).values()
    assert set(found.values()) == {True}, found


@pytest.mark.engine("new-gpu")
def test_without_aliasing(engine):
    names = "processors", "a_processor_class", "a_patched_sampler", "a_warm_up_that_returns_nothing", "the_mask"
    processors, cls, patch, warm_up, mask = engine.result(RUNNERS, *names, active=False, **EAGER).values()
    assert "logits_processors" in processors["error"] and "is not a subclass of" in cls["error"]
    assert patch is False and mask is False and "initialization failed" in warm_up["error"]


@pytest.mark.engine("new")
def test_record_refuses_the_rust_front_end(engine, tmp_path):
    start = "from vllm.v1.utils import RustFrontendProcessManager; RustFrontendProcessManager()"
    command = "-m", "aliasing", "record", tmp_path / "run", engines.python(engine.install), "-c", start
    output = engine.failure(*command, active=False, generates=False, ALIASING_WRITTEN_FOR="current")
    assert "cannot record through vLLM's Rust front end" in output
