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


@pytest.mark.engine("new")
@pytest.mark.parametrize(
    ("requirement", "code", "release"),
    [("vllm<=0.11.0", "import vllm", "0.11.0"), ("vllm", "import vllm.lora.models", "0.12.0")],
)
def test_doctor_the_report_and_check_agree_on_a_date(engine, tmp_path, requirement, code, release):
    files = {
        "own/__init__.py": code,
        "own-1.dist-info/METADATA": f"Metadata-Version: 2.1\nName: own\nVersion: 1\nRequires-Dist: {requirement}\n",
        "own-1.dist-info/RECORD": "own/__init__.py,,\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)

    def answer(*arguments):
        return engine.run(*arguments, generates=False, PYTHONPATH=str(tmp_path)).stdout

    report = "import aliasing, json, own; print('RESULT', json.dumps(aliasing.report().as_dict()))"
    lists = (
        json.loads(answer("-m", "aliasing", "doctor", "--json"))["packages"],
        json.loads(answer("-c", report).rpartition("RESULT")[2])["packages"],
    )
    (checked,) = json.loads(answer("-m", "aliasing", "check", "--json", tmp_path / "own"))["dates"]
    dates = [(each["release"], each["source"]) for found in lists for each in found if each["package"] == "own"]
    assert dates == [(release, checked["vllm"]["evidence"])] * 2 and checked["vllm"]["release"] == release
