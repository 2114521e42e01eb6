import sys

import pytest

from scripts.survey.fetch import source_tree


@pytest.mark.sources
def test_a_moved_name_is_served_before_and_after(sandbox):
    """A future release, of which all that matters is that one real file has moved."""
    source = (source_tree("0.35.0") / "vllm/utils/math_utils.py").read_text()
    sandbox.write(
        {"vllm/__init__.py": "__version__ = '9.0.0'", "vllm/utils/__init__.py": "", "vllm/arithmetic.py": source}
    )
    legacy = ("-c", "import aliasing; from vllm.utils import cdiv; print(cdiv.__module__, cdiv(7, 2))")
    before = sandbox.command(*legacy)
    done = sandbox.command("-m", "aliasing", "learn", python=sys.executable)
    assert done.returncode == 0, done.stderr
    for done in (before, sandbox.command(*legacy)):
        assert done.stdout == "vllm.arithmetic 4\n" and done.stderr.count("\n") == 1 and "not tested" in done.stderr


def test_with_no_vllm_it_says_so(sandbox):
    done = sandbox.command("-m", "aliasing", "learn", python=sys.executable)
    assert (done.returncode, done.stderr) == (2, "aliasing: vLLM is not installed in this environment\n")
