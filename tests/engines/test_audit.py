"""``aliasing audit`` on real vLLM."""

import json

import pytest

from scripts import engines
from tests.support.engine import EAGER, PROGRAMS, result_of

COMPILED = {"VLLM_CPU_CI_ENV": "1", "VLLM_ALLOW_INSECURE_SERIALIZATION": "1"}  # By dynamo, with no kernels to build.


def audit(engine, *command, **options):
    """The run, and the patches by the end of their target's name and their line's text."""
    done = engine.run(
        "-m", "aliasing", "audit", "--json", engines.python(engine.name), *command, active=False, timeout=400, **options
    )
    report = json.loads(next(line for line in done.stdout.splitlines() if line.startswith('{"version"')))
    assert report["status"] == 0 and "Exception ignored" not in done.stdout, done.stdout[-8000:]
    return done, report["patches"]


def brief(patches):
    return sorted((each["target"].partition(":")[2], each["state"], each["fails"]) for each in patches)


def source(patch):
    with open(patch["path"]) as file:
        return file.readlines()[patch["line"] - 1].strip()


def result(done):
    """The status is audit's own, and ``audit`` has seen that the command's was 0."""
    done.returncode = 0
    return result_of(done)


@pytest.mark.engine("new")
def test_verls_patch_of_compute_logits_has_run_in_the_worker(engine):
    done, patches = audit(engine, PROGRAMS / "audited_verl.py", **EAGER)
    assigned = {each["target"].rpartition(".")[2]: each for each in patches if each["kind"] != "override"}
    # This run has no adapter.
    assert {name: each["state"] for name, each in assigned.items()} == {
        "compute_logits": "ran",
        "_load_adapter": "never ran",
    }
    mask = assigned["compute_logits"]
    assert (mask["who"], source(mask)) == ("verl", "model.compute_logits = MethodType(compute_logits, model)")
    assert [each["name"] for each in mask["ran_in"]] == ["rollout worker"]
    assert done.returncode == 1 and max(result(done)["ids"]) < 100
    assert {each["who"] for each in patches} == {"verl"}


@pytest.mark.engine("new")
def test_current_code_in_a_compiled_model_and_a_worker_that_is_killed(engine):
    options = {**COMPILED, "ALIASING_WRITTEN_FOR": "current"}
    _, patches = audit(engine, PROGRAMS / "audited.py", **options)
    assert brief(patches) == [
        ("LLM._run_the_engine", "never ran", True),
        ("LlamaForCausalLM._init_model", "ran", False),
        ("LlamaForCausalLM.get_input_embeddings", "never ran", True),
        ("LlamaMLP.forward", "ran", False),
        ("LlamaModel.forward", "ran", False),
        ("Mine.compute_logits", "ran", False),
        ("Scheduler.add_request", "never ran", True),  # It was made in the worker, which has no scheduler.
        ("check_stop", "overwritten", True),
        ("check_stop", "ran", False),
    ]
    for each in patches:
        name = each["target"].replace(":", ".").rpartition(".")[2]
        assert f"def {name}(" in source(each) or f".{name} = " in source(each)
        assert all(
            process["name"] == ("EngineCore" if name == "check_stop" else "VllmWorker-0") for process in each["ran_in"]
        )


@pytest.mark.engine("new")
def test_a_compiled_model_computes_the_same_in_one_graph(engine):
    program, options = PROGRAMS / "audited_compiled.py", {"generates": False, "PYTHONPATH": str(engines.ROOT)}
    done, patches = audit(engine, program, **options)
    assert [(each["kind"], each["state"]) for each in patches if each["path"] == str(program)] == [
        ("class", "ran"),
        ("class", "ran"),
        ("override", "ran"),
    ]
    assert result(done) == engine.result(program, active=False, VLLM_DISABLE_COMPILE_CACHE="1", **options)


@pytest.mark.engine("new")
def test_an_actor_of_a_head_that_was_started_apart(engine):
    _, patches = audit(engine, PROGRAMS / "ray_cluster.py", PROGRAMS / "audited_ray.py", generates=False)
    assert brief(patches) == [
        ("AtomicCounter.inc", "never ran", True),
        ("Counter.__next__", "ran", False),
        ("Counter.reset", "ran", False),
    ]


@pytest.mark.engine("new")
def test_patches_that_the_general_rules_carry(engine):
    _, patches = audit(engine, PROGRAMS / "audited_legacy.py", generates=False, ALIASING_WRITTEN_FOR="0.10.1")
    assert brief(patches) == [
        ("FlexibleArgumentParser._load_config_file", "ran", False),
        ("IOProcessor.post_process_async", "never ran", True),
        ("LogitsProcessor._get_logits", "ran", False),
        ("RoutedExperts.weight_loader", "never ran", True),
    ]
    assert not [each for each in patches if "a moment after" in each["reason"]]
