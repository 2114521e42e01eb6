"""``check`` reports only the side of a version test that runs on the target, which is 0.35.0 here."""

import pytest

from tests.support.commands import brief

GONE = "from vllm.lora.models import LongContextLoRAContext"
FAILS = ["vllm.lora.models:LongContextLoRAContext removed fails"]
HEAD = """
import importlib.metadata
import vllm
from packaging import version
from packaging.version import Version

def is_vllm_available(min_version=None):
    found = importlib.metadata.version("vllm")
    if min_version is None:
        return True
    return Version(found) >= Version(min_version)

NEW = version.parse(vllm.__version__) >= version.parse("0.11.0")
"""


@pytest.mark.parametrize(
    ("test", "holds"),
    [
        ("Version(vllm.__version__) < Version('0.10')", False),
        ("Version(vllm.__version__) > Version('0.9.2')", True),
        ("Version('0.10') <= Version(importlib.metadata.version('vllm')) < Version('0.12')", False),
        ("vllm.__version_tuple__ >= (0, 11)", True),
        ("tuple(map(int, vllm.__version__.split('.')[:2])) < (0, 11)", False),
        ("vllm.__version__.startswith('0.10.')", False),
        ("is_vllm_available(min_version='0.11.0')", True),
        ("is_vllm_available('0.99')", False),
        ("NEW", True),
        ("not NEW and unknown()", False),
        ("NEW or unknown()", True),
    ],
)
def test_only_the_side_that_runs(commands, test, holds):
    assert brief(commands.findings(f"{HEAD}if {test}:\n    {GONE}\n")) == FAILS * holds
    assert brief(commands.findings(f"{HEAD}if {test}:\n    pass\nelse:\n    {GONE}\n")) == FAILS * (not holds)
    assert brief(commands.findings(f"{HEAD}def f():\n    if {test}:\n        return\n    {GONE}\n")) == FAILS * (
        not holds
    )


def test_a_helper_in_another_file(commands):
    code = f"from .compat import is_vllm_available as has\nif not has('0.12'):\n    {GONE}\n"
    commands.write({"pkg/__init__.py": "", "pkg/compat.py": HEAD, "pkg/use.py": code})
    assert commands.findings(None, "pkg") == []
    assert brief(commands.findings(None, "pkg", "--vllm", "0.11.0")) == FAILS


def test_the_keywords_of_the_two_sides_are_kept_apart(commands):
    code = """
if {}:
    options = {{"guided_decoding": g}}
else:
    options = {{"structured_outputs": g}}
vllm.SamplingParams(**options)
"""
    assert commands.findings(HEAD + code.format("not NEW")) == []
    assert not [each for each in commands.findings(HEAD + code.format("unknown()")) if each["fails"]]


@pytest.mark.parametrize(
    ("test", "expected"),
    [
        ("vllm.__version__ >= '0.8.0'", ["version compared as text changed fails"]),
        ("vllm.__version__ >= '0.10.0'", ["version compared as text changed"]),
        ("vllm.__version__ in ('0.5.4', '0.6.3')", ["version in a closed list changed"]),
        ("torch.__version__ >= '2.1'", []),
    ],
)
def test_a_doubtful_version_test(commands, test, expected):
    assert brief(commands.findings(f"import vllm, torch\nif {test}:\n    pass\n")) == expected


def test_a_compiled_module_is_no_failure(commands):
    assert commands.findings("import vllm._C\nimport vllm._moe_C\n") == []


def test_a_helper_that_is_a_method(commands):
    code = f"""
class Engine:
    @staticmethod
    def _version_ge(base):
        return vllm.__version__ is None or Version(vllm.__version__) >= Version(base)

    def load(self):
        if not self._version_ge("0.12"):
            {GONE}
"""
    assert commands.findings(HEAD + code) == []
    assert brief(commands.findings(None, "code.py", "--vllm", "0.11.0")) == FAILS


def test_a_patch_that_may_be_passed_over_with_its_module(commands):
    code = "import vllm.transformers_utils.tokenizer as old; old.get_lora_tokenizer = mine"
    assert any(each["fails"] and not each["guarded"] for each in commands.findings(code))
    assert all(each["guarded"] for each in commands.findings(f"try:\n    {code}\nexcept ImportError:\n    pass"))
