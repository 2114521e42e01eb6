import json

import pytest


@pytest.mark.engine("old", "mid", "0.19.1", "0.26.0", "new", "newest", "official")
def test_doctor_finds_every_patch_in_order(engine):
    done = engine.run(
        "-m", "aliasing", "doctor", "--json", generates=False, ALIASING_MASK_VOCAB="auto", ALIASING_PATCHES="npu"
    )
    assert done.returncode == 0, done.stdout
    found = json.loads(done.stdout)
    assert found["vllm"]["catalog"] == "known" and found["vllm"]["nearest"] == engine.version
    assert {patch["state"] for patch in found["patches"]} == {"applied", "not needed"}


UNDER_TYPEGUARD = """
import aliasing, typeguard
{}
typeguard.install_import_hook({!r})
from vllm import EngineArgs, SamplingParams
assert "typeguard" in SamplingParams.__post_init__.__globals__["__loader__"].__module__
assert SamplingParams(best_of=1).n == 1 and EngineArgs(model=".", task="embed").runner == "pooling"
aliasing.verify("request_params", "variables")
print("RESULT true")
"""


@pytest.mark.engine("new")
@pytest.mark.parametrize(
    ("before", "packages"), [("", ["vllm.sampling_params"]), ("import vllm", ["vllm.sampling_params"])]
)
def test_adapters_hold_under_typeguards_import_hook(engine, before, packages):
    assert engine.result("-c", UNDER_TYPEGUARD.format(before, packages), active=False, generates=False)
