"""Calls that rely on a served name's parameters as they were. tests/engines holds the table against real vLLM."""

import ast
import sys

import pytest

from aliasing.catalog.drift import Drift, Given, between, drift_of, first_misplaced
from aliasing.catalog.history import History
from aliasing.catalog.periods import Place
from aliasing.catalog.store import Catalog
from aliasing.libraries import resolvers
from aliasing.plan.signatures import Signature
from aliasing.source.shapes import signature_of
from aliasing.tools.analysis.review import Reviewer
from aliasing.tools.analysis.stale_calls import stale_calls_in
from scripts.engines import LATEST
from scripts.survey.fetch import source_tree

OLD = "from vllm.utils import async_tensor_h2d as copy\n"
SNAPSHOT = "from vllm.utils import MemorySnapshot\n"
OPTIONS = "from vllm.entrypoints.openai.engine.protocol import StreamOptions\n"


def found(code, release="0.35.0"):
    calls = stale_calls_in(code, Reviewer(History(resolvers.for_release(release))).drift)
    return [f"{change.place.name} {change.position} {change.was} {change.now}" for _, change in calls]


@pytest.mark.parametrize(
    "code",
    [
        OLD + "copy(data, dtype=d)",
        OLD + "copy(data, *rest)",
        OLD + "other.copy(data, d), async_tensor_h2d(data, d)",
        "from vllm.utils.torch_utils import async_tensor_h2d\nasync_tensor_h2d(data, device, dtype)",
        "from .vllm.utils import async_tensor_h2d\nasync_tensor_h2d(data, d)",
        "from vllm.utils import cdiv\ncdiv(1, 2)",
        "from vllm.worker.worker_base import WorkerWrapperBase\nWorkerWrapperBase(config, 0)",  # It has an adapter.
        SNAPSHOT + "MemorySnapshot.__init__(self, 1)",
        SNAPSHOT + "class Own(Other, MemorySnapshot):\n    def __init__(self): super().__init__(1, 2)",
        OPTIONS + "StreamOptions(include_usage=True)",
        OPTIONS + "StreamOptions(**options)",
        "from vllm.model_executor.layers.fused_moe import FusedMoE\nFusedMoE(8, 2, 64, 128)",  # It has a stand-in.
        "from vllm.sequence import SamplingParams\nSamplingParams()",  # top_k was -1, which meant what 0 does.
        "from vllm.model_executor.layers.fused_moe import FusedMoEFactory as FusedMoE\nFusedMoE(8, 2, 64, 128)",
    ],
)
def test_calls_that_mean_what_they_did(code):
    assert found(code) == []


@pytest.mark.parametrize(
    "code",
    [
        OLD + "copy(data, d)",
        OLD + "def f():\n    return [copy(data, d, *rest)]",
        OLD + "copy[grid](data, d)",
        "import vllm.utils\nvllm.utils.async_tensor_h2d(data, d)",
        "import vllm.utils as u\nu.async_tensor_h2d(data, d)",
        "from vllm import utils\nutils.async_tensor_h2d(data, d)",
        "from vllm.utils import *\nasync_tensor_h2d(data, d)",
    ],
)
def test_each_way_to_the_old_path(code):
    assert found(code) == ["async_tensor_h2d 1 dtype device"]


@pytest.mark.parametrize("call", ["super()", "super(Own, self)", "MemorySnapshot"])
def test_a_subclass_that_calls_the_constructor(call):
    arguments = "1, 2" if "super" in call else "self, 1, 2"
    code = f"{SNAPSHOT}class Own(MemorySnapshot):\n    def __init__(self): {call}.__init__({arguments})"
    assert found(code) == ["MemorySnapshot 1 free_memory torch_allocated"]


@pytest.mark.parametrize(("release", "count"), [("0.11.0", 0), ("0.23.0", 0), ("0.24.0", 1)])
def test_only_from_the_release_that_changed_the_order(release, count):
    assert len(found(OLD + "copy(data, d)", release)) == count


def test_a_default_that_changed_before_the_name_moved():
    code = OPTIONS + "StreamOptions()"
    assert found(code) == ["StreamOptions -1 True False"]
    assert found(code, "0.17.1") == []


@pytest.mark.parametrize(("position", "count", "relies"), [(2, 2, True), (2, 3, False), (-1, 3, True)])
def test_a_value_given_by_position_is_no_default(position, count, relies):
    change = Drift(Place("vllm.old", "it"), "0", position, "1", "2", "a")
    assert change.affects(Given(count, (), is_complete=True)) is relies


@pytest.mark.parametrize(
    ("history", "expected"),
    [
        (["a=1", "a=1.0"], None),
        (["a=None", "a=1"], None),
        (["a=1", "a=None"], None),
        (["a=ONE", "a=2"], None),
        (["a=computed()", "a=2"], None),
        (["a=1e-6", "a=-0.5"], ("0", 0, "1e-06", "-0.5")),
        (["a", "a=2"], None),
        (["a=1", "a=2"], ("0", 0, "1", "2")),
        (["z, *, a='x'", "z, *, a='y'"], ("0", -1, "'x'", "'y'")),
        (["z, a=-1", "z, a=-1", "z", "z, a=0", "z, a=0"], ("1", 1, "-1", "0")),
    ],
)
def test_what_counts_as_a_change_of_default(history, expected):
    *past, now = (signature_of(ast.parse(f"def it({text}): ...").body[0]) for text in history)
    newest_first = {str(index): each for index, each in reversed(list(enumerate(past)))}
    place = Place("vllm.old", "it")
    assert list(between(place, newest_first, now)) == ([Drift(place, *expected, "a")] if expected else [])


def test_at_run_time_the_old_name_dates_the_code_and_its_order_is_restored(sandbox):
    home = "def async_tensor_h2d(data, device=None, dtype=None): return device, dtype"
    init = "__version__ = '0.35.0'"
    sandbox.write({"vllm/__init__.py": init, "vllm/utils/__init__.py": "", "vllm/utils/torch_utils.py": home})
    sandbox.write({"old.py": OLD + "result = copy([], 'int8')"})
    done = sandbox.run("import aliasing, old\nassert old.result == (None, 'int8'), old.result")
    assert done.stderr.startswith("aliasing: old is written for vLLM 0.11.0") and done.stderr.count("\n") == 1


@pytest.mark.sources
@pytest.mark.parametrize("learns", [False, True])
def test_a_function_that_an_unseen_release_has_moved_keeps_its_old_order(sandbox, learns):
    source = (source_tree(LATEST) / "vllm/utils/torch_utils.py").read_text()
    (function,) = [each for each in ast.parse(source).body if getattr(each, "name", "") == "async_tensor_h2d"]
    text = ast.get_source_segment(source, function).replace('"""\n', '"""\n    return device, dtype\n', 1)
    home = f"from __future__ import annotations\n{text}"
    files = {"__init__": "__version__ = '9.0.0'", "utils/__init__": "", "utils/torch_utils": "", "copies": home}
    markers = {each.removeprefix("vllm.").replace(".", "/"): "" for each in Catalog().releases[-1].markers}
    sandbox.write({f"vllm/{name}.py": text for name, text in {**markers, **files}.items()})
    sandbox.write({"old.py": f"import vllm.copies\n{OLD}result = copy([], 'int8')"})
    if learns:
        assert sandbox.command("-m", "aliasing", "learn", python=sys.executable).returncode == 0
    sandbox.run("import aliasing, old\nassert old.result == (None, 'int8'), old.result")


@pytest.mark.parametrize(
    ("old", "new", "index"),
    [
        ("a b", "a b c", None),
        ("a b", "a", None),
        ("a b c", "a renamed c", None),
        ("a b", "a _b", None),
        ("a b c", "a c b", 1),
        ("a b c", "a c", 1),
        ("a b", "new a b", 0),
    ],
)
def test_what_counts_as_a_change_of_order(old, new, index):
    assert first_misplaced(Signature(tuple(old.split())), Signature(tuple(new.split()))) == index


@pytest.mark.long
@pytest.mark.parametrize("release", ["0.13.0", "0.26.0", "0.35.0"])
def test_every_name_that_left_can_be_reviewed(release):
    history = History(resolvers.for_release(release))
    places = {
        period.place for period in history.resolver.catalog if period.last and period.kind in ("class", "function")
    }
    found = [drift for place in places for drift in drift_of(place, history)]
    assert len(found) > 20 and all(drift.was != drift.now for drift in found)
