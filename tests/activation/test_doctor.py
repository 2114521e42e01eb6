import json
import sys

import pytest

import aliasing
from aliasing.tools.commands.doctor_conflicts import violations
from aliasing.tools.commands.doctor_requirements import Installed


def diagnose(venv, *prefix, **variables):
    done = venv(*prefix, "-m", "aliasing", "doctor", "--json", **variables)
    return done.returncode, json.loads(done.stdout)


def test_its_own_import_does_not_count(venv):
    code, found = diagnose(venv)
    assert (code, found["version"], found["active"], found["vllm"]) == (1, 1, False, None)
    assert "vLLM is not installed for this Python" in found["problems"]
    assert "aliasing install" in venv("-m", "aliasing", "doctor").stdout


def test_it_tells_how_the_environment_is_activated(venv, sandbox):
    (venv.packages / "vllm").mkdir()
    (venv.packages / "vllm" / "__init__.py").write_text("__version__ = '0.0.0'")
    code, found = diagnose(venv, "-m", "aliasing", "run", venv.python)
    assert code == 0 and "aliasing run" in found["activation"]
    sandbox.write({"mine/sitecustomize.py": "import aliasing"})
    code, found = diagnose(venv, PYTHONPATH=str(sandbox.path / "mine"))
    assert code == 0 and "mine/sitecustomize.py" in found["activation"]
    venv("-m", "aliasing", "install")
    code, found = diagnose(venv)
    assert code == 0 and ".pth" in found["activation"]
    code, found = diagnose(venv, ALIASING="off")
    assert code == 1 and "ALIASING is off" in found["activation"]


def test_it_names_a_sitecustomize_that_shadows_ours(venv, sandbox):
    (venv.packages / "sitecustomize.py").write_text("import aliasing")
    sandbox.write({"theirs/sitecustomize.py": ""})
    code, found = diagnose(venv, PYTHONPATH=str(sandbox.path / "theirs"))
    assert code == 1 and f"theirs/sitecustomize.py shadows {venv.packages}" in found["activation"]


def test_a_failed_patch_is_a_finding(venv, sandbox):
    sandbox.write(
        {
            "mine/sitecustomize.py": "import aliasing\naliasing.patch('vllm', name='mine')(lambda module: 1 / 0)",
            "mine/vllm/__init__.py": "__version__ = '0.0.0'",
        }
    )
    code, found = diagnose(venv, PYTHONPATH=str(sandbox.path / "mine"))
    assert code == 1 and found["vllm"]["catalog"] == "unknown"
    assert "mine is failed: ZeroDivisionError: division by zero" in found["problems"]


def distribution(name, version, *requirements):
    lines = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {each}" for each in requirements)]
    return {f"site/{name}-{version}.dist-info/METADATA": "\n".join(["Metadata-Version: 2.1", *lines, ""])}


@pytest.mark.parametrize(
    ("installed", "verdicts"),
    [
        ([("vllm", "0.10.2", "transformers>=4.55.2"), ("transformers", "5.1.0")], {"vllm 0.10.2": "conflict"}),
        ([("vllm", "0.32.0", "transformers>=5.16"), ("transformers", "4.57.0")], {"vllm 0.32.0": "conflict"}),
        ([("peft", "0.17.1", "transformers"), ("transformers", "5.1.0")], {"peft 0.17.1": "conflict"}),
        ([("peft", "0.17.1", "transformers"), ("transformers", "4.57.0")], {}),
        ([("vllm", "0.32.0+cpu"), ("old", "1", 'vllm<=0.8.5; extra == "x"')], {"old 1": "made up for"}),
        ([("vllm", "0.32.0"), ("later", "1", "vllm>=0.35")], {"later 1": "conflict"}),
        ([("transformers", "5.1.0"), ("old", "1", "transformers==4.51.*")], {"old 1": "made up for"}),
        ([("numpy", "2.0"), ("old", "1", "numpy<2")], {"old 1": "not judged"}),
        ([("torch", "2.13.0"), ("vllm", "0.32.0", "torch==2.13.0+cpu")], {}),
    ],
)
def test_violated_requirements(sandbox, monkeypatch, installed, verdicts):
    for each in installed:
        sandbox.write(distribution(*each))
    monkeypatch.setattr(sys, "path", [str(sandbox.path / "site")])
    assert {each.package: each.verdict for each in violations(Installed())} == verdicts


def test_a_clone_named_vllm_beside_the_script_is_named(venv, sandbox):
    sandbox.write({"vllm/vllm/__init__.py": "__version__ = '0.32.0'"})
    assert "takes the clone" in venv("-c", "import aliasing, vllm").stderr


def test_version(venv):
    assert venv("-m", "aliasing", "--version").stdout.split() == ["aliasing", aliasing.__version__]
