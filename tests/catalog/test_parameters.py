"""Calls that rely on a served name's parameters as they were. tests/engines holds the table against real vLLM."""

import ast
from textwrap import dedent

import pytest

from aliasing.catalog.parameters import Given, NewDefault, ParameterChanges
from aliasing.catalog.stale_calls import stale_calls
from aliasing.catalog.stints import Place
from aliasing.compat import resolvers
from scripts.definitions import Parameters, Release, definitions_in, shape_of
from scripts.parameters import changes_between, first_misplaced

OLD = "from vllm.utils import async_tensor_h2d as copy\n"
SNAPSHOT = "from vllm.utils import MemorySnapshot\n"
EXPERTS = "from vllm.model_executor.layers.fused_moe import FusedMoE\n"


def found(code, release="0.35.0"):
    calls = stale_calls(ast.parse(code), ParameterChanges(resolvers.for_release(release)))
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
        EXPERTS + "FusedMoE(8, 2, 64, 128, reduce_results=False)",
        EXPERTS + "FusedMoE(8, 2, **options)",
        EXPERTS + "FusedMoE(*sizes)",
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


@pytest.mark.parametrize("module", ["fused_moe", "fused_moe.layer"])
def test_a_default_that_changed_before_the_name_moved(module):
    code = f"from vllm.model_executor.layers.{module} import FusedMoE\nFusedMoE(8, 2, 64, 128, renormalize=True)"
    assert found(code) == ["FusedMoE 5 False True"]
    assert found(code, "0.13.0") == []


@pytest.mark.parametrize(("position", "count", "relies"), [(2, 2, True), (2, 3, False), (-1, 3, True)])
def test_a_value_given_by_position_is_no_default(position, count, relies):
    change = NewDefault(Place("vllm.old", "it"), "0", position, "1", "2", "a")
    assert change.affects(Given(count, (), is_complete=True)) is relies


@pytest.mark.parametrize(
    ("history", "expected"),
    [
        (["a=1", "a=1.0"], None),
        (["a=None", "a=1"], None),
        (["a=1", "a=None"], None),
        (["a=ONE", "a=2"], None),
        (["a", "a=2"], None),
        (["a=1", "a=2"], ("0", 0, "1", "2")),
        (["z, *, a='x'", "z, *, a='y'"], ("0", -1, "'x'", "'y'")),
        (["z, a=-1", "z, a=-1", "z", "z, a=0", "z, a=0"], ("1", 1, "-1", "0")),
    ],
)
def test_what_counts_as_a_change_of_default(history, expected):
    *past, now = (shape_of(f"def it({text}): ...").own for text in history)
    newest_first = {str(index): each for index, each in reversed(list(enumerate(past)))}
    place = Place("vllm.old", "it")
    assert list(changes_between(place, newest_first, now)) == ([NewDefault(place, *expected, "a")] if expected else [])


def test_the_defaults_of_fields():
    source = "@config\nclass it:\n    a: int = 1\n    b: int = Field(default=2, gt=0)\n    c: list = field()"
    assert shape_of(source).own.defaults == {"a": 1, "b": 2}


@pytest.mark.parametrize(
    ("module", "expected"),
    [
        ("EPS = 1e-6  # Small.", {"a": 1e-6}),
        ('EPS: Final[str] = "auto"', {"a": "auto"}),
        ("from .values import EPS", {"a": -1_000}),
        ("from vllm.values import (\n    OTHER,\n    EPS,\n)", {"a": -1_000}),
        ("EPS = 2 * SIZE", {}),
        ("from torch import EPS", {}),
    ],
)
@pytest.mark.parametrize("source", ["def it(a=EPS): ...", "@dataclass\nclass it:\n    a: float = EPS"])
def test_a_default_that_names_a_constant_has_its_value(tmp_path, source, module, expected):
    (tmp_path / "vllm").mkdir()
    for name, text in {"__init__": "", "layer": module, "values": "EPS = -1_000"}.items():
        (tmp_path / "vllm" / f"{name}.py").write_text(text + "\n")
    release = Release(resolvers.for_release("0.35.0"), tmp_path)
    assert release.own_parameters("vllm.layer", shape_of(source)).defaults == expected


def test_at_run_time_it_warns_once_at_the_call(sandbox):
    home = "def async_tensor_h2d(data, device, dtype=None): ..."
    init = "__version__ = '0.35.0'"
    sandbox.write({"vllm/__init__.py": init, "vllm/utils/__init__.py": "", "vllm/utils/torch_utils.py": home})
    sandbox.write({"fine.py": OLD + "copy([], device=1)", "wrong.py": OLD + "\ndef f():\n    copy([], 1)"})
    assert sandbox.run("import aliasing, fine").stderr == ""
    error = sandbox.run("import aliasing, fine, wrong, vllm\nvllm.utils.async_tensor_h2d([], 1)").stderr
    assert "wrong.py:4: LegacyWarning: Argument 2 of vllm.utils:async_tensor_h2d was dtype" in error
    assert error.count("LegacyWarning") == 1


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
    assert first_misplaced(Parameters(tuple(old.split())), Parameters(tuple(new.split()))) == index


@pytest.mark.parametrize(
    ("source", "positional", "base"),
    [
        (
            "@jit(\n    x=[\n],\n)\ndef it(\n    a,  # (\n    b, *, c,\n) -> tuple[\n    int\n]: ...",
            "a b",
            "",
        ),
        ('class it(Base):\n    """\ndef it(z): ...\n"""\n    def __init__(self, a, b=1): ...\nx = 1', "a b", ""),
        ("class it(Base[T], ABC): ...", "", "Base"),
        ("@dataclass\nclass it(Base):\n    a: int\n    k: ClassVar[int]\n    _: KW_ONLY\n    b: int", "a", "Base"),
        ("class it(msgspec.Struct, kw_only=True):\n    a: int", "", ""),
    ],
)
def test_the_parameters_that_are_read(source, positional, base):
    shape = shape_of(definitions_in(dedent(source))["it"])
    assert (" ".join(shape.own.positional), shape.base) == (positional, base)
