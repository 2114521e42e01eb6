import pytest

from tests.survey.bodies import function, klass

F, G, A = function("f"), function("g"), klass("A")
WARN = "warnings.warn('deprecated', DeprecationWarning)"

NOT_SUCCESSORS = {
    "namesake that arrives": ({"a.py": A}, {"b.py": klass("A", "audio")}, "vllm.a:A"),
    "namesake that was there": ({"a.py": A, "b.py": klass("A", "rdma")}, {"b.py": klass("A", "rdma")}, "vllm.a:A"),
    "V1 twin": ({"a.py": A, "v1/a.py": A}, {"v1/a.py": A}, "vllm.a:A"),
    "two equal claims": ({"a.py": F}, {"b.py": F, "c.py": F}, "vllm.a:f"),
    "other kind": ({"a.py": A}, {"b.py": function("A", "a")}, "vllm.a:A"),
    "logger": ({"a.py": "logger = init_logger(__name__)"}, {"b.py": "logger = init_logger(__name__)"}, "vllm.a:logger"),
    "TypeVar": ({"a.py": "T = TypeVar('T')\n" + F}, {"a.py": "", "b.py": "T = TypeVar('T')\n" + F}, "vllm.a:T"),
    "another file's state": (
        {"a.py": "_STATE = None", "b.py": "_STATE = None"},
        {"b.py": "_STATE = None"},
        "vllm.a:_STATE",
    ),
    "router without its routes": (
        {"a.py": "router = APIRouter()\n" + F + G + function("h")},
        {"a.py": G + function("h"), "b.py": "router = APIRouter()\n" + F},
        "vllm.a:router",
    ),
    "private flag": ({"a.py": "_patched = False"}, {"b.py": "_patched = False"}, "vllm.a:_patched"),
    "import that depends on the hardware": (
        {"a.py": "if cuda:\n from . import ops\nelse:\n from .xpu import A as ops", "ops.py": F, "xpu.py": A},
        {"a.py": "", "ops.py": F, "xpu.py": A},
        "vllm.a:ops",
    ),
    "other hardware": (
        {"m/amd/ops.py": F, "m/nvidia/ops.py": F},
        {"m/nvidia/ops.py": F},
        "vllm.m.amd.ops:f",
    ),
    "one of the copies for each hardware": (
        {"a.py": A},
        {"models/m/amd/model.py": A, "models/m/nvidia/model.py": klass("A", extra=5)},
        "vllm.a:A",
    ),
    "another model's variant": (
        {"models/a.py": klass("A", extra=20), "models/b.py": klass("A", extra=21)},
        {"models/b.py": klass("A", extra=21)},
        "vllm.models.a:A",
    ),
    "variant in a model forked just then": (
        {"models/v4/ops.py": F},
        {"models/v4/ops.py": "", "models/v41/ops.py": function("f", extra=1)},
        "vllm.models.v4.ops:f",
    ),
    "new model with a like class": (
        {"a.py": klass("OldMLP", "mlp")},
        {"b.py": klass("NewMLP", "mlp")},
        "vllm.a:OldMLP",
    ),
    "new name and new body at once": (
        {"a.py": function("compute_probs", "p")},
        {"a.py": function("compute_logits", "p", extra=3)},
        "vllm.a:compute_probs",
    ),
    "new verb": (
        {"a.py": function("get_moe_backend", "p", extra=40)},
        {"a.py": function("check_moe_backend", "p", extra=40).replace("return p_0", "")},
        "vllm.a:get_moe_backend",
    ),
    "body that went into a base class": (
        {"a.py": klass("Actor", "a")},
        {"a.py": klass("ActorMixin", "a")},
        "vllm.a:Actor",
    ),
    "two equal renames": (
        {"a.py": function("run", "r")},
        {"a.py": function("run_fast", "r") + function("run_slow", "r")},
        "vllm.a:run",
    ),
    "deprecated wrapper that changes an argument": (
        {"a.py": f"{F}def old(x):\n {WARN}\n return f(not x)"},
        {"a.py": F},
        "vllm.a:old",
    ),
    "deprecated subclass that adds a method": (
        {"a.py": f"{A}class Old(A):\n 'Deprecated.'\n def more(self): return 1"},
        {"a.py": A},
        "vllm.a:Old",
    ),
    "constant set from another": ({"a.py": "LIMIT = 8\nDEFAULT = LIMIT"}, {"a.py": "LIMIT = 9"}, "vllm.a:DEFAULT"),
}


@pytest.mark.parametrize(("old", "new", "name"), NOT_SUCCESSORS.values(), ids=NOT_SUCCESSORS)
def test_is_removed(survey, old, new, name):
    assert survey(old, new).now(name) is None


def test_changed_namesake_that_appears_long_after_is_new(survey):
    old, new = {"a.py": A}, {"b.py": klass("A", extra=2)}
    assert survey(old, *[{}] * 4, new).now("vllm.a:A") is None


SHIM = "def __getattr__(name):\n if name == 'Old':\n  from vllm.b import A\n  return A"
SELECTOR = "if rocm:\n from .amd.model import A\nelse:\n from .nvidia.model import A"
LAZY_SELECTOR = """
    if TYPE_CHECKING:
        from .nvidia.model import A
    __all__ = ["A"]
    def __getattr__(name):
        return getattr(import_module(f".{platform}.model", __name__), name)
"""
LAZY_VALUE = "_current = None\ndef __getattr__(name):\n if name == 'current':\n  fill()\n  return _current"

SUCCESSORS = {
    "move": ([{"a.py": F + G}, {"a.py": G, "b.py": F}], "vllm.a:f", "vllm.b:f"),
    "move with changes": ([{"a.py": A}, {"b.py": klass("A", extra=2)}], "vllm.a:A", "vllm.b:A"),
    "two moves": ([{"a.py": F}, {"b.py": F}, {"c/d.py": F}], "vllm.a:f", "vllm.c.d:f"),
    "there and back": ([{"a.py": F}, {"b.py": F}, {"a.py": F}], "vllm.b:f", "vllm.a:f"),
    "past a namesake": ([{"a.py": F}, {"b.py": function("f", "x"), "c.py": F}], "vllm.a:f", "vllm.c:f"),
    "constant": ([{"a.py": "GiB = 1 << 30"}, {"b.py": "GiB = 1 << 30"}], "vllm.a:GiB", "vllm.b:GiB"),
    "copied, then deleted": ([{"a.py": F}, {"a.py": F, "b.py": F}, {"b.py": F}], "vllm.a:f", "vllm.b:f"),
    "skips a release": ([{"a.py": F}, {}, {"b.py": F}], "vllm.a:f", "vllm.b:f"),
    "importers decide a draw": (
        [{"a.py": F, "user.py": "from .a import f"}, {"b.py": F, "c.py": F, "user.py": "from .c import f"}],
        "vllm.a:f",
        "vllm.c:f",
    ),
    "neighbours decide a draw": ([{"a.py": F + G}, {"b.py": F, "c.py": F + G}], "vllm.a:f", "vllm.c:f"),
    "callers switch to an older function": (
        [
            {"a.py": "def f(x): return x.a", "b.py": "def f(x): return mode(x)", "user.py": "from .a import f"},
            {"b.py": "def f(x): return mode(x)", "user.py": "from .b import f"},
        ],
        "vllm.a:f",
        "vllm.b:f",
    ),
    "last of its exact copies": (
        [dict.fromkeys(["a.py", "b.py", "c.py"][n:], F) for n in range(3)],
        "vllm.a:f",
        "vllm.c:f",
    ),
    "shared code before another model's copy": (
        [{"models/a/ops.py": F}, {"models/b/ops.py": F, "models/common/ops.py": function("f", extra=3)}],
        "vllm.models.a.ops:f",
        "vllm.models.common.ops:f",
    ),
    "rename": ([{"a.py": function("old", "x")}, {"a.py": function("new", "x")}], "vllm.a:old", "vllm.a:new"),
    "rename and move": (
        [
            {"a.py": klass("Old", "x"), "user.py": "from .a import Old"},
            {"b.py": klass("New", "x"), "user.py": "from .b import New"},
        ],
        "vllm.a:Old",
        "vllm.b:New",
    ),
    "getattr shim": ([{"a.py": "Old = int | str"}, {"a.py": SHIM, "b.py": A}, {"b.py": A}], "vllm.a:Old", "vllm.b:A"),
    "second name": ([{"a.py": klass("Old")}, {"a.py": A + "Old = A"}, {"a.py": A}], "vllm.a:Old", "vllm.a:A"),
    "deprecated subclass": (
        [{"a.py": f"{A}class Old(A):\n def __init__(self, *a):\n  {WARN}\n  super().__init__(*a)"}, {"a.py": A}],
        "vllm.a:Old",
        "vllm.a:A",
    ),
    "deprecated wrapper": (
        [{"a.py": f"{F}def old(x):\n {WARN}\n return f(x)"}, {"b.py": F}],
        "vllm.a:old",
        "vllm.b:f",
    ),
    "one for each hardware": (
        [{"a.py": A}, {"m/__init__.py": SELECTOR, "m/amd/model.py": A, "m/nvidia/model.py": A}],
        "vllm.a:A",
        "vllm.m:A",
    ),
    "one for each hardware, lazily": (
        [{"a.py": A}, {"m/__init__.py": LAZY_SELECTOR, "m/amd/model.py": A, "m/nvidia/model.py": A}],
        "vllm.a:A",
        "vllm.m:A",
    ),
    "lazy value, not the variable behind it": (
        [{"p.py": LAZY_VALUE, "a.py": "from .p import current"}, {"p.py": LAZY_VALUE}],
        "vllm.a:current",
        "vllm.p:current",
    ),
    "taken over by a library": ([{"a.py": A}, {"a.py": "from lib.x import A"}, {}], "vllm.a:A", "lib.x:A"),
    "incidental import": ([{"a.py": "from .b import f", "b.py": F}, {"a.py": "", "c.py": F}], "vllm.a:f", "vllm.c:f"),
    "imported module": ([{"a.py": "import vllm.b as b", "b.py": F}, {"a.py": "", "c.py": F}], "vllm.a:b", "vllm.c"),
    "star import": ([{"p/__init__.py": "from .a import *", "p/a.py": F}, {"p/a.py": F}], "vllm.p:f", "vllm.p.a:f"),
}


@pytest.mark.parametrize(("releases", "name", "home"), SUCCESSORS.values(), ids=SUCCESSORS)
def test_lives_on(survey, releases, name, home):
    assert survey(*releases).now(name) == home


@pytest.mark.parametrize(
    ("entry", "home"),
    [
        ("'.p.a:f'", "vllm.p.a:f"),
        ("'vllm.p.a:g'", "vllm.p.a:g"),
        ("'vllm.p.a'", "vllm.p.a:f"),
        ("'b'", "vllm.b:f"),
        ("('vllm.p.a', 'g')", "vllm.p.a:g"),
        ("'transformers'", "transformers:f"),
    ],
)
def test_lazy_tables(survey, entry, home):
    files = {"p/a.py": F + G, "b.py": F}
    lazy = f"TABLE = {{'f': {entry}}}\ndef __getattr__(name):\n return load(TABLE[name])"
    assert survey({**files, "__init__.py": lazy}, files).now("vllm:f") == home


WHOLE_MOVES = {
    "file": ({"a.py": F + A}, {"b.py": F + A}, "vllm.a", "vllm.b"),
    "absorbed": (
        {"a.py": F, "v1/a.py": G + A + klass("B")},
        {"v1/a.py": F + G + A + klass("B")},
        "vllm.a",
        "vllm.v1.a",
    ),
    "package": ({"p/a.py": F, "p/b.py": G}, {"q/a.py": F, "q/b.py": G}, "vllm.p", "vllm.q"),
    "split": ({"a.py": F + G + A}, {"b.py": F + G, "c.py": A}, "vllm.a", None),
    "only the helpers": ({"a.py": F + G + klass("A", extra=30)}, {"b.py": F + G}, "vllm.a", None),
    "into a large file": ({"a.py": F, "b.py": G + A + klass("B")}, {"b.py": F + G + A + klass("B")}, "vllm.a", None),
    "scattered package": ({"p/a.py": F, "p/b.py": G}, {"q/a.py": F, "r/b.py": G}, "vllm.p", None),
    "into an older package": ({"p/a.py": F, "q/b.py": G}, {"q/a.py": F, "q/b.py": G}, "vllm.p", None),
    "where a name means something else": (
        {"a.py": F + G + A + "X = 1", "p/a.py": klass("X")},
        {"p/a.py": F + G + A + klass("X")},
        "vllm.a",
        None,
    ),
}


@pytest.mark.parametrize(("old", "new", "module", "home"), WHOLE_MOVES.values(), ids=WHOLE_MOVES)
def test_whole_moves(survey, old, new, module, home):
    assert survey(old, new).now(module) == home


def test_logger_goes_with_its_whole_module(survey):
    source = "logger = init_logger(__name__)\n" + F
    assert survey({"a.py": source}, {"b.py": source}).now("vllm.a:logger") == "vllm.b:logger"


def test_helper_that_left_earlier_does_not_split_the_module(survey):
    later = "from .utils import g\n" + A
    catalog = survey({"a.py": A + G}, {"a.py": later, "utils.py": G}, {"b.py": later, "utils.py": G})
    assert catalog.now("vllm.a") == "vllm.b"


def test_module_that_lingers_as_a_shim_has_moved_whole(survey):
    catalog = survey({"a.py": F + G}, {"a.py": "from .b import f, g", "b.py": F + G}, {"b.py": F + G})
    assert catalog.now("vllm.a") == "vllm.b"
