"""The finder on real vLLM, and the public reports in tests/data."""

import importlib
import importlib.util
import json
import pickle
import runpy
import sys
import tempfile
import warnings
from pathlib import Path
from unittest import mock

from . import ALL, NEWER, current, legacy, ours, raises

DATA = Path(__file__).resolve().parents[2] / "data"


@legacy(*NEWER)
def a_module_that_moved_whole():
    import vllm.v1.worker.worker_base as new
    import vllm.worker.worker_base as old

    assert old is new and new.__name__ == "vllm.v1.worker.worker_base"
    assert pickle.loads(b"cvllm.worker.worker_base\nWorkerWrapperBase\n.") is new.WorkerWrapperBase


@legacy(*NEWER)
def a_split_module_offers_every_name_and_patches_reach_the_consumer():
    from vllm.lora import lora_model, model_manager
    from vllm.lora import models as old

    for name in ("LoRAModelManager", "LRUCacheLoRAModelManager", "create_lora_manager"):
        assert getattr(old, name) is getattr(model_manager, name)
    real = lora_model.LoRAModel
    with mock.patch("vllm.lora.models.LoRAModel") as fake:
        assert model_manager.LoRAModel is lora_model.LoRAModel is fake
    assert model_manager.LoRAModel is lora_model.LoRAModel is old.LoRAModel is real


@ours(*NEWER)
def assigning_to_a_name_that_was_only_imported_leaves_its_definer():
    import vllm.lora.models as old
    from vllm.lora import lora_model, peft_helper

    real = peft_helper.PEFTHelper
    with mock.patch("vllm.lora.models.PEFTHelper") as fake:
        assert old.PEFTHelper is lora_model.PEFTHelper is fake and peft_helper.PEFTHelper is real
    assert old.PEFTHelper is lora_model.PEFTHelper is real


@ours("new")
def an_assignment_that_reaches_no_consumer_warns():
    import vllm.lora.models as old

    assert "vllm.lora.model_manager" not in sys.modules
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        old.LRUCache = None
    assert any("vllm.lora.models:LRUCache has no effect" in str(warning.message) for warning in caught)


@ours("new", "official")
def so_does_a_patch_in_a_module_that_has_lost_only_imports():
    import vllm.logger

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        with mock.patch("vllm.logger.VLLM_LOGGING_LEVEL", "DEBUG"):
            assert vllm.logger.VLLM_LOGGING_LEVEL == "DEBUG"
    assert any("vllm.logger:VLLM_LOGGING_LEVEL has no effect" in str(warning.message) for warning in caught)
    assert vllm.logger.VLLM_LOGGING_LEVEL == "INFO"


@ours(*NEWER)
def a_users_patch_on_a_legacy_module_reaches_the_new_home():
    import aliasing

    @aliasing.patch("vllm.lora.models", when=">=0.13")
    def tag(module):
        module.LoRAModel.tagged = True

    from vllm.lora.lora_model import LoRAModel

    assert LoRAModel.tagged
    aliasing.verify("tag")


@current(*ALL)
def envs_is_a_plain_module_and_unknown_names_stay_unknown():
    import vllm.envs
    import vllm.utils

    assert type(vllm.envs) is type(sys) and not hasattr(vllm.utils, "nonsense")
    assert importlib.util.find_spec("vllm.nonsense") is None


@ours("new", "official")
def removed_things_explain_themselves_in_each_form_of_import():
    import vllm.utils

    with raises(ImportError, "vllm.utils:Device", "was last in vLLM 0."):
        from vllm.utils import Device  # noqa: F401
    with raises(AttributeError, "vllm.utils:Device", "was last in vLLM 0."):
        _ = vllm.utils.Device
    with raises(ImportError, "guided_decoding", "0.10"):
        from vllm.model_executor import guided_decoding  # noqa: F401
    with raises(ModuleNotFoundError, "vllm.worker.worker", "vllm.v1.worker"):
        from vllm.worker.worker import Worker  # noqa: F401
    with raises(ModuleNotFoundError, "vllm.core.scheduler", "vllm.v1.core.sched"):
        from vllm.core.scheduler import Scheduler  # noqa: F401


def _warnings_of(*files):
    """Run each text as a file of its own. Gives the last one's names, and each warning with its file and line."""
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for index, text in enumerate(files):
            (path := Path(folder, f"{index}.py")).write_text(text)
            names = runpy.run_path(str(path))
    ours = (each for each in caught if each.category.__name__ == "LegacyWarning")
    return names, [f"{Path(each.filename).stem}:{each.lineno} {each.message}" for each in ours]


_SNAPSHOT = "from vllm.utils import MemorySnapshot\nsnapshot = MemorySnapshot(1, 2, auto_measure=False)"


@legacy("mid", native=["old"])
def a_positional_call_is_silent_while_its_order_holds():
    names, caught = _warnings_of(_SNAPSHOT)
    assert names["snapshot"].free_memory == 2 and caught == []


def _report(case):
    def check():
        namespace = {}
        if "error" in case:
            with raises({"ImportError": ImportError, "TypeError": TypeError}[case["error"]], *case["message_names"]):
                exec(case["legacy"], namespace)
        else:
            exec(case["legacy"], namespace)
            exec(case["check"], namespace)

    return check


def _probe(probe):
    def check():
        namespace = {}
        exec(probe["probe"], namespace)
        if probe["must_not_flip"] or "aliasing" not in sys.modules:
            assert namespace["result"] == probe["plain"]

    return check


for file, make, declare in [("cases", _report, legacy), ("probes", _probe, current)]:
    for number, entry in enumerate(json.loads((DATA / f"{file}.json").read_text())):
        function = make(entry)
        function.__name__ = f"{file}_{number:02}"
        declare("official")(function)
