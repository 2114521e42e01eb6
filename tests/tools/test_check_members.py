"""Overrides, patches and calls, which ``check`` holds against the API history."""

import pytest

from tests.support.commands import brief

HEAD = """
import vllm.utils.math_utils as maths
from vllm.config import VllmConfig
from vllm.inputs import TokensPrompt
from vllm.utils.math_utils import cdiv
from vllm.v1.worker.worker_base import WorkerBase
"""
BASE, CDIV = "vllm.v1.worker.worker_base:WorkerBase", "vllm.utils.math_utils:cdiv"


@pytest.mark.parametrize(
    "code",
    [
        "class W(WorkerBase):\n    def load_model(self, load_dummy_weights=False, mine=1): ...",
        "class W(WorkerBase):\n    def load_model(self, *args, **kwargs): ...",
        "class W(WorkerBase):\n    def add_lora(self, request): ...",
        "class W(WorkerBase):\n    def my_own_method(self): ...",
        "class W(WorkerBase):\n    def f(self, r): WorkerBase.add_lora(self, r); WorkerBase.add_lora(other, r)",
        "cdiv(1, b=2)\ncdiv(*both)\nmaths.cdiv = lambda *args, **kwargs: 0",
        "TokensPrompt(prompt_token_ids=[1, 2])",
        "def f(thing):\n    thing.get_unstacked_mapper()",
        "def f(mapper):\n    hasattr(mapper, 'get_unstacked_mapper') and mapper.get_unstacked_mapper()",
    ],
)
def test_what_fits_has_no_finding(commands, code):
    assert commands.findings(HEAD + code) == []


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("class W(WorkerBase):\n    def load_model(self): ...", f"{BASE}.load_model changed fails"),
        ("class V(WorkerBase): ...\nclass W(V):\n    def load_model(self): ...", f"{BASE}.load_model changed fails"),
        ("class W(WorkerBase):\n    def initialize_cache(self, a, b): ...", f"{BASE}.initialize_cache removed fails"),
        ("class W(WorkerBase):\n    @override\n    def never(self): ...", f"{BASE}.never removed fails"),
        ("def mine(self): ...\nWorkerBase.load_model = mine", f"{BASE}.load_model changed fails"),
        ("setattr(WorkerBase, 'initialize_cache', mine)", f"{BASE}.initialize_cache removed fails"),
        ("WorkerBase(*given).initialize_cache(1, 2)", f"{BASE}.initialize_cache removed fails"),
        ("maths.cdiv = lambda a: 0", f"{CDIV} changed fails"),
        ("cdiv(1, 2, d=3)", f"{CDIV}(d=) changed fails"),
        ("cdiv(1, 2, 3)", f"{CDIV} changed fails"),
        ("cdiv(1)", f"{CDIV} changed fails"),
        ("def f(c: VllmConfig):\n    c.model_config.task", "ModelConfig.task adapted"),
        (
            "def f(model):\n    model.hf_to_vllm_mapper.get_unstacked_mapper()",
            "vllm.model_executor.models.utils:WeightsMapper.get_unstacked_mapper removed fails",
        ),
    ],
)
def test_what_does_not_fit(commands, code, expected):
    assert brief(commands.findings(HEAD + code)) == [expected]


def test_a_name_that_the_catalog_cannot_know_is_named_as_not_checked(commands):
    commands.write({"a.py": "from vllm.model_executor.models.llama import LlamaConfig"})
    done = commands.run("check", "--json", "a.py")
    assert (done.status, done.json["findings"]) == (0, []) and "a.py:1" in done.json["not_checked"][0]
