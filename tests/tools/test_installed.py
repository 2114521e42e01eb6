"""What needs an installed vLLM, on a stand-in that has the shapes. It would raise if it were imported."""

import pytest

from tests.support.commands import brief

STAND_IN = {
    "__init__.py": "__version__ = '0.35.0'\nraise SystemExit('imported')",
    "lora/__init__.py": "",
    "lora/lora_model.py": "class LoRAModel: ...",
    "lora/model_manager.py": "if TYPE_CHECKING:\n    from .other import LoRAModelManager",
    "names/__init__.py": """
        import torch
        from .star import *
        if TYPE_CHECKING:
            from .star import _typed
        def setup():
            global late
            late = 1
        def __getattr__(name):
            if name == "lazy":
                return 1
    """,
    "names/star.py": "starred = _private = _typed = 1",
    "_C.abi3.so": "",
    "v1/worker/worker_base.py": "class WorkerBase: ...",
}


@pytest.fixture
def installed(commands):
    commands.write({f"../stand_in/{name}": text for name, text in STAND_IN.items()})
    commands.install(commands.path.parent / "stand_in")
    return commands


def test_only_names_that_are_bound_at_run_time_are_present(installed):
    code = """
        from vllm.names import torch, starred, late, lazy, star
        from vllm._C import anything
        from vllm.names import _private, _typed
        from vllm.lora.models import LoRAModel, LoRAModelManager
    """
    assert brief(installed.findings(code)) == [
        "vllm.names:_private unknown fails",
        "vllm.names:_typed unknown fails",
        "vllm.lora.models:LoRAModel served",
        "vllm.lora.models:LoRAModelManager unknown fails",
    ]


def test_a_vllm_that_the_catalog_does_not_describe_may_take_more(installed):
    installed.write({"a.py": "from vllm.v1.worker.worker_base import WorkerBase\nWorkerBase(newer=1)"})
    document = installed.run("check", "--json", "a.py").json
    assert document["findings"] == [] and "aliasing learn" in document["not_checked"][0]


def test_fix_takes_neither_a_namesake_nor_a_conditional_import_for_a_re_export(installed):
    connectors = "distributed/kv_transfer/kv_connector/v1"
    files = {
        "logger.py": "class Logger: ...",
        "distributed/__init__.py": "from vllm.logger import Logger\nlogger = Logger()\n__all__ = ['logger']",
        f"{connectors}/example_connector.py": "from vllm.logger import Logger\nlogger = Logger()",
        "lora/__init__.py": "if HAS_TRITON:\n    from .lora_model import LoRAModel",
    }
    installed.write({f"../stand_in/{name}": text for name, text in files.items()})
    package = "vllm." + connectors.replace("/", ".")
    fixed = installed.fixed(
        f"from {package}.shared_storage_connector import logger\nfrom vllm.lora.models import LoRAModel"
    )
    assert fixed == f"from {package}.example_connector import logger\nfrom vllm.lora.lora_model import LoRAModel"


@pytest.mark.long
def test_stubs_replace_their_own_files_and_no_others(installed):
    mark = "# Written by `aliasing stubs` for vLLM 0.1."
    installed.write({"out/vllm/stale/__init__.pyi": mark, "out/torch.pyi": "", "theirs/vllm/__init__.py": "x = 1"})
    refused = installed.run("stubs", "theirs")
    assert (refused.status, refused.err.count("\n")) == (2, 1)
    assert installed.run("stubs", "out").status == 0
    out = installed.path / "out"
    assert "from vllm.lora.lora_model import LoRAModel as LoRAModel\n" in (out / "vllm/lora/models.pyi").read_text()
    there = [(out / name).exists() for name in ("torch.pyi", "vllm/stale", "vllm/lora/__init__.pyi")]
    assert there == [True, False, True]
    assert not list(out.rglob("*.py"))  # which would hide vLLM from Python itself
