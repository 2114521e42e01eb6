import sys

import pytest

FILES = {
    "vllm/__init__.py": "",
    "vllm/v1/worker/worker_base.py": "class WorkerBase: pass\nclass WorkerWrapperBase: pass",
    "suite/conftest.py": "from vllm.worker.worker_base import WorkerWrapperBase",
    "suite/test_it.py": "def test_it(): pass",
}


@pytest.fixture
def run(sandbox):
    sandbox.write(FILES)
    command = ("-m", "pytest", "-p", "no:cacheprovider", "suite")
    return lambda *options: sandbox.command(
        *command, *options, python=sys.executable, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1"
    )


def test_being_installed_changes_nothing(sandbox):
    sandbox.write(FILES)
    assert "No module named 'vllm.worker'" in sandbox.command("-m", "pytest", "suite", python=sys.executable).stderr


def test_it_activates_before_conftest_and_sums_up_also_after_sitecustomize(run, sandbox):
    for _ in range(2):
        done = run("-p", "aliasing", "-W", "error", "-o", "aliasing_verify=worker_report")
        assert done.returncode == 0, done.stdout + done.stderr
        assert "vllm.worker.worker_base -> vllm.v1.worker.worker_base" in done.stdout and "conftest.py:1" in done.stdout
        assert "worker_report" in done.stdout.partition("patches applied: ")[2].splitlines()[0]
        sandbox.write({"sitecustomize.py": "import aliasing"})


@pytest.mark.parametrize("workers", [(), pytest.param(("-p", "xdist.plugin", "-n", "1"), marks=pytest.mark.long)])
def test_strict_and_required_patches_fail_the_run(run, sandbox, workers):
    sandbox.write({"suite/conftest.py": "", "suite/test_it.py": "def test_it(): import vllm.worker.worker_base"})
    done = run("-p", "aliasing", "--aliasing-strict", "-o", "aliasing_verify=worker_report forgotten", *workers)
    assert done.returncode == 1 and "1 passed" in done.stdout
    assert "legacy names were used" in done.stdout and "forgotten is not registered" in done.stdout
