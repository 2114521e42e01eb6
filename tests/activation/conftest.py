import pytest

from tests.support.environments import copy_package, make_venv
from tests.support.sandbox import PYTHON


@pytest.fixture
def venv(sandbox):
    """Runs the Python of an environment in which aliasing is merely installed, with nothing on PYTHONPATH."""
    python, packages = make_venv(sandbox.path / "venv", PYTHON)
    copy_package(packages)

    def run(*arguments, **variables):
        return sandbox.command(*arguments, python=python, **{"PYTHONPATH": "", **variables})

    run.python, run.packages = python, packages
    return run
