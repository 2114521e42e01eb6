"""The legacy examples generate what they do on vLLM 0.10.2. cases/examples.py shows them fail without aliasing."""

import shutil
from pathlib import Path

import pytest

from aliasing.tools.cli import main
from scripts import results
from tests.support.engine import EAGER, EXPECTED, GPU_RUNNERS, LEGACY, PROGRAMS


@pytest.mark.engine("old", "mid", "0.19.1", "0.26.0", "new", "newest", *GPU_RUNNERS)
@pytest.mark.parametrize("example", EXPECTED)
def test_example(engine, example):
    assert engine.result(LEGACY / example, timeout=400, **EAGER) == EXPECTED[example]
    if engine.has_gpu_runner:
        results.hold("Legacy programs", engine.column, {f"examples/legacy/{example}": "same"})


def run_workers(engine, tmp_path, *arguments, **variables):
    """Nothing activates the workers but the script's own import, and the model inspector has no cached verdict."""
    options = {"active": False, "VLLM_PLUGINS": "", "VLLM_CACHE_ROOT": str(tmp_path), "PYTHONPATH": str(PROGRAMS)}
    return engine.result(*arguments, **options, **EAGER, **variables)


def states(report, name):
    return {patch["state"] for patch in report["patches"] if patch["name"] == name} - {"waiting", "not needed"}


@pytest.mark.engine("mid", "new")
def test_a_plugin_and_a_live_assignment_in_forked_workers(engine, tmp_path):
    result = run_workers(engine, tmp_path, PROGRAMS / "workers.py", "fork", 1)
    assert [result["tokens"]] == EXPECTED["plugin_model.py"]
    assert result["favoured"] == [4001] * 8
    (report,) = result["reports"]
    assert states(report, "compute_logits") == {"applied"} and states(report, "mask_vocab") == {"excluded"}


@pytest.fixture
def no_shared_memory_left():
    """Under torchrun the CPU build always uses the same names, and fails on those that an earlier run left behind."""
    before = set(Path("/dev/shm").glob("*-cpushm_*"))
    yield
    for path in set(Path("/dev/shm").glob("*-cpushm_*")) - before:
        path.unlink(missing_ok=True)


@pytest.mark.usefixtures("no_shared_memory_left")
@pytest.mark.engine("new")
@pytest.mark.parametrize("how", ["spawn", "torchrun"])
def test_a_masked_plugin_at_tensor_parallel_size_2(engine, tmp_path, how):
    torchrun = ("-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", "--master-port=29633")
    arguments = (*(torchrun if how == "torchrun" else ()), PROGRAMS / "workers.py", how, 2)
    result = run_workers(engine, tmp_path, *arguments, ALIASING_MASK_VOCAB="4000", VLLM_CPU_OMP_THREADS_BIND="0|1")
    # Unmasked, the seventh token is 6342, and 4001 is favoured over 77.
    assert result["tokens"][:6] == EXPECTED["plugin_model.py"][0][:6]
    assert all(token < 4000 and token % 2 == 0 for token in result["tokens"])
    assert result["favoured"] == [77] * 8
    assert [states(report, "mask_vocab") for report in result["reports"]] == [{"applied"}] * (
        2 if how == "spawn" else 1
    )


@pytest.mark.engine("old", "mid", "new", "newest")
def test_the_mask(engine):
    plain, auto, short = engine.result(PROGRAMS / "masked.py", **EAGER).values()
    assert plain["biased"] == [50300] * 8 and max(plain["hot"]) >= 50277
    assert auto["biased"] == auto["greedy"] == plain["greedy"] and max(auto["hot"]) < 50277
    assert [short["greedy"]] == EXPECTED["verl_server_worker.py"] and max(short["hot"]) < 300
    assert [result["identical and masked"] for result in (plain, auto, short)] == [
        [50304, 0],
        [50277, 27],
        [300, 50004],
    ]


@pytest.mark.engine("new")
def test_after_fix_a_clean_check_means_that_aliasing_can_go(engine, tmp_path):
    example = "guided_script.py"
    target = [str(shutil.copy(LEGACY / example, tmp_path)), "--vllm", engine.version]
    assert [main([*command, *target]) for command in (["check", "--strict"], ["fix"], ["check", "--strict"])] == [
        1,
        0,
        0,
    ]
    assert engine.result(target[0], active=False, timeout=400, **EAGER) == EXPECTED[example]
