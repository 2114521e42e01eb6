"""Runs the commands of docs/trainers.md that install, in an environment of their own."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.engines.cases.docs import ROOT, blocks
from tests.support.environments import make_venv

ROLLOUT = "from verl.workers.rollout.vllm_rollout import vLLMRollout"


@pytest.mark.engine("official")
def test_with_uv_and_with_pip(engine, tmp_path):
    (_, with_uv), (_, with_pip), *_ = blocks(ROOT / "docs" / "trainers.md", "sh")
    python, _ = make_venv(tmp_path / "venv")
    shutil.copytree(ROOT, tmp_path, ignore=shutil.ignore_patterns(".*", "*.egg-info", "build"), dirs_exist_ok=True)
    path = os.pathsep.join([str(python.parent), os.path.dirname(sys.executable), os.environ["PATH"]])
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("ALIASING", "PYTHON"))}
    variables |= {"PATH": path, "VIRTUAL_ENV": str(tmp_path / "venv"), "UV_NATIVE_TLS": "1", "VLLM_NO_USAGE_STATS": "1"}
    variables["PIP_CONSTRAINT"] = os.devnull  # A machine may cap torch below what vLLM requires.

    def run(script, status=0):
        done = subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=variables, capture_output=True, text=True)
        assert done.returncode == status, done.stdout[-3000:] + done.stderr[-3000:]
        return done

    def verdicts(status):
        found = json.loads(run("aliasing doctor --json", status).stdout)["requirements"]
        return {(each["package"].split()[0], each["installed"].split()[0]): each["verdict"] for each in found}

    assert "No solution" in run(f'uv pip install "verl[vllm]==0.5.0" vllm=={engine.version}', 1).stderr
    run(with_uv)
    assert verdicts(0).items() >= {(("verl", "vllm"), "made up for"), (("verl", "numpy"), "not judged")}

    run("aliasing uninstall; uv pip install --no-deps pip peft==0.17.0 transformers==4.56.1; rm -r build")
    assert "transformers" in run("aliasing doctor", 1).stdout.partition("conflict")[2].splitlines()[0]
    run(with_pip)
    run(f"cd /; python -c '{ROLLOUT}'")
    assert "ModuleNotFoundError" in run(f"cd /; ALIASING=off python -c '{ROLLOUT}'", 1).stderr
