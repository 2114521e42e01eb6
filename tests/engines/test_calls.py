"""Legacy calls, on engines that generate. The references are 0.10.2's own output, which the old engine confirms."""

import json
import re

import pytest

from tests.support.engine import DATA, EAGER, PROGRAMS
from tests.support.model_files import ship

REFERENCE = json.loads((DATA / "generations.json").read_text())
UNCHANGED = REFERENCE["lora"]["before"]  # the tiny Llama, as it is
SERVED = REFERENCE.pop("vllm serve")

#: 0.10.2 cannot run these on a CPU, or never took them. Each is compared with its current form on the same engine.
NEWER_ONLY = ["tiny_file:gemma3", "builtin:gemma3", "older_calls"]
FILES = {name.partition(":")[2] for name in [*REFERENCE, *NEWER_ONLY] if not name.startswith("pooling:")} - {""}

generating = pytest.mark.engine("old", "mid", "new", "newest")
newer = pytest.mark.engine("mid", "new")


def close_to(value):
    """Ids and text exactly. Engines differ by up to 2e-3 in a log-probability."""
    if isinstance(value, dict):
        return {key: close_to(each) for key, each in value.items()}
    if isinstance(value, list):
        return [close_to(each) for each in value]
    return pytest.approx(value, abs=5e-3) if isinstance(value, float) else value


@pytest.fixture(scope="session")
def generate(tmp_path_factory):
    folder = ship(FILES, tmp_path_factory.mktemp("model_files"))

    def run(engine, *scenarios, active=True, variables=EAGER):
        program = PROGRAMS / "generations.py"
        return engine.result(program, *scenarios, active=active, timeout=900, PYTHONPATH=str(folder), **variables)

    return run


@pytest.fixture(scope="session")
def results(engine, generate, request):
    """One start of the engine's Python serves all the chosen scenarios."""
    items = [item for item in request.session.items if "results" in getattr(item, "fixturenames", ())]
    chosen = [item.callspec.params for item in items if item.callspec.params["engine"] == engine.name]
    scenarios = [name for params in chosen for name in ([params["scenario"]] if "scenario" in params else NEWER_ONLY)]
    return generate(engine, *dict.fromkeys(scenarios))


@generating
@pytest.mark.parametrize("scenario", REFERENCE)
def test_same_output_as_0_10_2(engine, generate, results, scenario):
    expected = REFERENCE[scenario]
    if (engine.name, scenario) == ("mid", "tiny_file:qwen3"):
        # On this CPU build, vLLM's own Qwen3, without aliasing, gives other tokens than on 0.10.2 and 0.32.0.
        expected = generate(engine, "builtin:qwen3", active=False)["builtin:qwen3"]
    assert "error" not in results[scenario], results[scenario]["error"]
    assert results[scenario] == close_to(expected)


@pytest.mark.engine("new")
def test_the_same_output_with_a_release_set_for_all_code(engine, generate):
    scenarios = "rl_loop", "lora", "own_server", "tiny_file:mixtral"
    found = generate(engine, *scenarios, variables={**EAGER, "ALIASING_WRITTEN_FOR": "0.10.2"})
    assert found == {name: close_to(REFERENCE[name]) for name in scenarios}


def test_the_references_show_an_effect():
    for scenario in ("rl_loop", "lora", "lora:llama"):
        assert REFERENCE[scenario]["before"]["ids"] != REFERENCE[scenario]["after"]["ids"]
    assert REFERENCE["rope_keywords"]["ids"] != UNCHANGED["ids"]
    assert REFERENCE["embeddings"]["plain"] != REFERENCE["embeddings"]["unnormalized"]


@newer
def test_same_output_as_the_current_form(engine, results):
    assert results["tiny_file:gemma3"] == close_to(results["builtin:gemma3"]) and results["builtin:gemma3"]["ids"]
    expected = close_to(UNCHANGED)
    assert results["older_calls"] == {"current": expected, "legacy": [expected, expected]}


@newer
def test_they_fail_without_aliasing(engine, generate):
    scenarios = [name for name in [*REFERENCE, *NEWER_ONLY] if not name.startswith(("builtin", "lazy"))]
    found = generate(engine, *scenarios, active=False)
    errors = {name: result.get("error", "").strip().rpartition("\n")[2] for name, result in found.items()}
    kinds = ("ImportError", "ModuleNotFoundError", "TypeError", "ValueError: Field 'level'")
    assert {name: error for name, error in errors.items() if not error.startswith(kinds)} == {}


@pytest.fixture
def own_sum(tmp_path):
    """The variables with which own_sum.py finds a Mixtral that sums over the ranks itself."""
    file = ship(["mixtral"], tmp_path) / "legacy_mixtral.py"
    text = re.sub(r"reduce_results=True,\s+", "", file.read_text())
    text = text.replace("return final_hidden_states", "return tensor_model_parallel_all_reduce(final_hidden_states)")
    file.write_text(f"from vllm.distributed import tensor_model_parallel_all_reduce\n{text}")
    return {"PYTHONPATH": str(tmp_path), "VLLM_CPU_OMP_THREADS_BIND": "0|1", **EAGER}


@pytest.mark.engine("0.26.0", "new")
def test_experts_that_rely_on_the_old_default_are_summed_once(engine, own_sum):
    found = engine.result(PROGRAMS / "own_sum.py", timeout=400, **own_sum)
    assert found == close_to(REFERENCE["tiny_file:mixtral"])


@pytest.mark.engine("0.22.1")
def test_such_experts_are_refused_where_the_layer_must_sum(engine, own_sum):
    assert "cannot leave the sum out" in engine.failure(PROGRAMS / "own_sum.py", timeout=400, **own_sum)


@pytest.mark.engine("0.26.0")
def test_vllms_own_experts_still_sum(engine, own_sum, tmp_path):
    (tmp_path / "legacy_mixtral.py").write_text("from vllm.model_executor.models.mixtral import MixtralForCausalLM")
    found = engine.result(PROGRAMS / "own_sum.py", timeout=400, ALIASING_WRITTEN_FOR="0.10.2", **own_sum)
    assert found == close_to(REFERENCE["tiny_file:mixtral"])


@newer
def test_the_server_takes_an_old_command_line(engine):
    program = PROGRAMS / "old_command_line.py"
    assert engine.result(program, timeout=400, **EAGER) == SERVED
    assert "unrecognized arguments" in engine.failure(program, active=False, timeout=200)


@pytest.mark.engine("old")
def test_the_old_server_gives_the_reference(engine):
    assert engine.result(PROGRAMS / "old_command_line.py", timeout=400, **EAGER) == SERVED


@pytest.mark.engine("new")
def test_a_current_program_is_unaffected(engine, generate):
    scenarios = "current:eager", "current:compiled"
    active, plain = (generate(engine, *scenarios, active=on, variables={}) for on in (True, False))
    assert active == plain
    assert [active[key].get("mode") != 0 for key in active] == [False, True], active
    assert active["current:compiled"]["ids"] == UNCHANGED["ids"]
