import json

import pytest


@pytest.mark.engine("old", "mid", "new", "official")
def test_doctor_finds_every_patch_in_order(engine):
    done = engine.run(
        "-m", "aliasing", "doctor", "--json", generates=False, ALIASING_MASK_VOCAB="auto", ALIASING_PATCHES="npu"
    )
    assert done.returncode == 0, done.stdout
    found = json.loads(done.stdout)
    assert found["vllm"]["catalog"] == "known" and found["vllm"]["nearest"] == engine.version
    assert {patch["state"] for patch in found["patches"]} == {"applied", "not needed"}
