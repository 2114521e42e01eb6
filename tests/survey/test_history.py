"""From source files to the API history, and back out through its questions."""

import zlib

import pytest

from aliasing.catalog import learned
from aliasing.catalog.history import History
from aliasing.catalog.periods import Place, format_periods
from aliasing.catalog.store import Catalog
from aliasing.catalog.trees import InstalledTree
from aliasing.libraries import resolvers
from aliasing.plan.signatures import Signature
from aliasing.survey.learn import learn
from tests.survey.bodies import function, klass

IT = Place("vllm.a", "It")


@pytest.fixture
def history(survey, tmp_path):
    def run(*releases, at=None):
        survey(*releases)
        return History(resolvers.for_release(at or str(len(releases)), Catalog(str(tmp_path / "data"))))

    return run


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("def It(a, /, b=1, *c, d, e='x y', **f): ...", r"(a b=1 *args d e='x\x20y' **kwargs)!"),
        ("@triton.jit\nasync def It(a=f(), b=(1, 2)): ...", r"(a=... b=(1,\x202))async?"),
        ("class It(Base):\n    def __init__(self, a, b=1): ...", "(a b=1)"),
        ("class Base:\n    def __init__(self, a): ...\nclass It(Base[T], ABC): ...", "(a)"),
        ("class It(nn.Module): ...", None),
        ("@dataclass\nclass It:\n    a: int\n    k: ClassVar[int]\n    _: KW_ONLY\n    b: int = 1", "(a * b=1)"),
        (
            "@config\nclass It:\n    a: int = Field(default=2, gt=0)\n    b: list = field(default_factory=list)",
            "(a=2 b=[])",
        ),
        ("@dataclass\nclass It:\n    a: int = field(init=False)\n    b: int = Field(..., gt=0)", "(b)"),
        ("@dataclass\nclass B:\n    a: int = 1\n    b: int = 2\n@dataclass\nclass It(B):\n    a: int = 3", "(a=3 b=2)"),
        ("class B(msgspec.Struct):\n    a: int\nclass It(B, kw_only=True):\n    b: int = 0", "(a * b=0)"),
        ("class B(pydantic.BaseModel): ...\nclass It(B):\n    a: int | None = None", "(* a=None **kwargs)!"),
        ("class It(TypedDict):\n    a: int", "(* a=... **kwargs)!"),
        ("class It(Struct):\n    if TYPE_CHECKING:\n        a: list\n    else:\n        a: Array\n    b: int", "(a b)"),
        ("class It:\n    def __new__(cls, *args, **kwargs): ...\n    def __init__(self, a): ...", "(a)"),
        ("class It:\n    def __new__(cls, b): ...\n    def __init__(self, a): ...", None),
        ("EPS: Final = 1e-6\ndef It(a=EPS): ...", "(a=1e-06)"),
        ("from .values import EPS\ndef It(a=EPS): ...", "(a=-1000)"),
        ("from .values import Config\ndef It(a=Config.size, b=get_field(Config, 'size')): ...", "(a=-1000 b=-1000)"),
        ("from .values import Config\nclass It(Config): ...", "(size=-1000)"),
        ("from torch import EPS\nSIZE = 2 * EPS\ndef It(a=EPS, b=SIZE): ...", "(a=EPS b=SIZE)"),
    ],
)
def test_the_parameters_that_are_read(history, source, expected):
    values = "EPS = -1_000\n@dataclass\nclass Config:\n    size: int = EPS"
    signature = history({"a.py": source, "values.py": values}).signature(IT)
    assert (signature and signature.encode()) == expected
    assert expected is None or Signature.decode(expected) == signature


def test_members_come_and_go_also_by_inheritance(history):
    base = "class Base:\n    def inherited(self): ...\n"
    old = "class It(Base):\n    size: int\n    def run(self, a):\n        self.state = 1"
    new = "class It:\n    async def run(self, b): ...\n    @property\n    def state(self): ..."
    found = history({"a.py": base + old}, {"a.py": base + old}, {"a.py": base + new})
    assert found.members(IT) == {"run", "state"}
    assert found.lost_members(IT) == {"size": "2", "inherited": "2"}
    assert found.changed_parameters(IT, "run") == {"a": "2", "b": "2"}
    assert [(last, each.encode()) for last, each in found.signatures(IT, "run")] == [("3", "(b)async"), ("2", "(a)")]


def test_a_definition_keeps_its_history_when_it_moves(history, tmp_path):
    releases = [
        {f"{module}.py": function("It").replace("(It_in):", f"({text}):")} for module, text in ("ax", "bx", "by", "cy")
    ]
    for at, expected in (("1", ["x"]), ("4", ["y", "x"])):
        found = history(*releases, at=at)
        assert [each.names[0] for _, each in found.signatures(IT)] == expected
    assert found.signatures(Place("vllm.c", "It")) == found.signatures(IT)
    assert (tmp_path / "data" / "api.tsv").read_text().count("(x)") == 1


@pytest.fixture
def taught(survey, tree, tmp_path):
    """A catalog of one release, and an install in which its class has moved and changed."""
    source = klass("It") + "    def {}(self): ...\n    def __init__(self, {}): ..."
    survey({"a.py": source.format("old", "a")})
    install = InstalledTree(str(tree({"b.py": source.format("new", "a, b")}) / "vllm"))
    periods, facts = learn(tmp_path / "tree1" / "vllm", "1", tmp_path / "data")
    path = learned.save(install, "1", periods, facts)
    return path, periods, lambda: History(resolvers.for_install(install, Catalog(str(tmp_path / "data"))))


def test_learn_extends_it(taught):
    found = taught[2]()
    assert found.resolver.resolve(IT).home == Place("vllm.b", "It")
    assert [(last, each.names) for last, each in found.signatures(IT)] == [("installed", ("a", "b")), ("1", ("a",))]
    assert "new" in found.members(IT) and found.lost_members(IT) == {"old": "1"}


def test_a_catalog_that_was_learned_in_format_1_still_serves(taught, capsys):
    path, periods, load = taught
    with open(path) as file:
        stamp = file.readlines()[1].split()[2]
    rows = "".join(format_periods(periods))
    with open(path, "w") as file:
        file.write(f"# aliasing learned, format 1\n# 1 {stamp} {zlib.crc32(rows.encode()):08x}\n{rows}")
    found = load()
    assert found.resolver.resolve(IT).home == Place("vllm.b", "It") and capsys.readouterr().err == ""
    assert found.signature(IT).names == ("a",) and found.lost_members(IT) == {}
