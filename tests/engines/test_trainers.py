"""Weight updates, by hand and through published trainers. docs/results.md has the trainers' outcomes."""

import pytest

from scripts import engines, results
from tests.support.engine import EAGER, PROGRAMS

UPDATES = PROGRAMS / "weight_updates.py"


@pytest.mark.engine("new", "newest")
def test_an_update_arrives_or_raises(engine):
    cases = ("whole", "tensor_by_tensor_and_padded", "with_the_layers_own_loader", "converted_again_by_the_client")
    cases += ("two_ranks", "base_layer_names", "small_batch_without_chunks", "latent_attention")
    outcomes = engine.result(UPDATES, *cases, "packed_weights", PYTHONPATH=str(PROGRAMS), **EAGER)
    packed = outcomes.pop("packed_weights")  # Whether a CPU build packs them depends on the processor.
    assert packed is True or "reload_weights" in packed["error"]
    assert outcomes == dict.fromkeys(cases, True)


@pytest.mark.engine("newest-gpu")
def test_an_update_arrives_on_the_gpus_runner(engine):
    outcomes = engine.result(UPDATES, "in_a_process_of_its_own", "a_draft_model", PYTHONPATH=str(PROGRAMS), **EAGER)
    assert outcomes == {"in_a_process_of_its_own": [False, True, True], "a_draft_model": True}


@pytest.mark.engine("new")
def test_without_aliasing_experts_are_silently_wrong(engine):
    options = {"active": False, "VLLM_ENABLE_V1_MULTIPROCESSING": "0", **EAGER}
    outcomes = engine.result(UPDATES, "whole", "base_layer_names", "small_batch_without_chunks", **options)
    assert outcomes["whole"] is False and "base_layer" in outcomes["base_layer_names"]["error"]
    assert "smaller than max_model_len" in outcomes["small_batch_without_chunks"]["error"]


_VERL = {"verl_dense": "full weights", "verl_experts": "mixture of experts", "verl_lora": "LoRA"}
_TRL = {"trl_dense": "GRPO, colocated", "trl_lora": "GRPO with LoRA", "trl_precision": "trains in float32"}


@pytest.mark.engine("mid", "new", "newest")
@pytest.mark.parametrize(("trainer", "cases"), [("verl 0.5.0", _VERL), ("verl 0.6.0", _VERL), ("TRL 0.23.1", _TRL)])
def test_trainer(engine, trainer, cases):
    path = "" if trainer == "verl 0.5.0" else str(engines.build("trainers"))
    options = {"PYTHONPATH": path, **EAGER}
    outcomes = engine.result(PROGRAMS / "trainers.py", *cases, **options)
    found = {f"{trainer}: {cases[name]}": results.verdict(each, True) for name, each in outcomes.items()}
    results.hold("Trainers", engine.version, found, outcomes)
    assert set(found.values()) == {"same"}, outcomes
