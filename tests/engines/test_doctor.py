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
import sys, aliasing, typeguard
typeguard.install_import_hook(sys.argv[1:])
from vllm import EngineArgs, SamplingParams
from vllm.sampling_params import GuidedDecodingParams
assert all("typeguard" in sys.modules[name].__loader__.__module__ for name in sys.argv[1:])
params = SamplingParams(best_of=1)
params.guided_decoding = GuidedDecodingParams(regex="a")
assert params.structured_outputs.regex == "a" and EngineArgs(model=".", task="embed").runner == "pooling"
aliasing.verify("request_params", "variables")
print("RESULT true")
"""


@pytest.mark.engine("new")
@pytest.mark.parametrize("module", ["vllm.engine.arg_utils", "vllm.sampling_params"])
def test_adapters_hold_under_typeguards_import_hook(engine, module):
    assert engine.result("-c", UNDER_TYPEGUARD, module, active=False, generates=False)
