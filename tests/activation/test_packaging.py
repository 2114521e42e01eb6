"""The package works away from its checkout."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support.environments import make_venv
from tests.support.sandbox import ROOT


@pytest.mark.long
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_activates_nothing_brings_no_engine_and_serves_names(sandbox, source):
    def call(*command):
        subprocess.run(command, check=True, cwd=sandbox.path, env={**os.environ, "UV_NATIVE_TLS": "1"})

    clone = sandbox.path / "clone"
    shutil.copytree(ROOT, clone, ignore=shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build"))
    if source == "wheel":
        call(sys.executable, "-m", "build", "--installer", "uv", "--outdir", "dist", clone)
        (requirement,) = sandbox.path.glob("dist/*.whl")
    else:
        identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
        for arguments in (("init", "-q"), ("add", "."), (*identity, "commit", "-qm", "all")):
            call("git", "-C", clone, *arguments)
        requirement = f"git+file://{clone}"
    python, packages = make_venv(sandbox.path / "venv")
    call(sys.executable, "-m", "uv", "pip", "install", "--python", python, requirement)
    shutil.rmtree(clone)

    installed = {path.name.partition("-")[0] for path in packages.glob("*.dist-info")}
    assert installed >= {"vllm_aliasing", "packaging", "importlib_metadata"} and not installed & {"vllm", "torch"}
    shipped = {path.relative_to(packages) for path in packages.glob("aliasing/**/*.*") if path.suffix != ".pyc"}
    assert shipped == {path.relative_to(ROOT) for path in ROOT.glob("aliasing/**/*.*") if path.suffix != ".pyc"}

    sandbox.write({"vllm/__init__.py": "", "vllm/v1/worker/worker_base.py": ""})
    legacy = ("-c", "import vllm.worker.worker_base")
    assert sandbox.command(*legacy, python=python, PYTHONPATH="").returncode == 1
    done = sandbox.command("run", python, *legacy, python=python.with_name("aliasing"), PYTHONPATH="")
    assert done.returncode == 0 and done.stderr.count("\n") == 1 and "was not tested on this vLLM" in done.stderr
