"""Names that have moved since the nearest known release are found in the installed files, with no ``learn``."""

import itertools

import pytest

from aliasing.catalog.periods import DEFINED_KINDS, MODULE_KINDS, Place
from aliasing.catalog.placing import Position
from aliasing.catalog.store import Catalog
from aliasing.catalog.trees import InstalledTree
from aliasing.libraries.unseen import Searching
from aliasing.survey import search
from aliasing.survey.files import read_periods, read_releases
from aliasing.survey.overrides import read_overrides
from scripts.survey.build import build
from scripts.survey.fetch import source_tree
from tests.survey.bodies import function, klass
from tests.survey.plain_moves import plain_moves

F, G, A = function("f"), function("g"), klass("A")


def searching(data, package):
    catalog = Catalog(str(data))
    return Searching(catalog, InstalledTree(str(package)), Position(catalog.releases[-1].version, False), {})


def home(resolver, path):
    answer = resolver.resolve_missed(Place.parse(path))
    return str(answer.home or "a facade") if answer.is_served else None


@pytest.fixture
def install(tree, tmp_path):
    return lambda files: searching(tmp_path / "data", tree(files) / "vllm")


def test_a_name_is_found_by_each_path_that_it_has_had(survey, install):
    survey({"a.py": F}, {"b.py": F + G, "user.py": "from vllm.b import f"})
    resolver = install({"b.py": G, "c.py": F, "user.py": ""})
    assert {home(resolver, each) for each in ("vllm.a:f", "vllm.b:f", "vllm.user:f")} == {"vllm.c:f"}


def test_a_module_that_moved_whole_is_an_alias_and_a_split_one_a_facade(survey, install):
    survey({"p/__init__.py": "", "p/a.py": A, "b.py": F + G})
    resolver = install({"q/__init__.py": "", "q/a.py": A, "c.py": F, "d.py": G})
    assert [home(resolver, each) for each in ("vllm.p.a", "vllm.p", "vllm.b")] == ["vllm.q.a", "a facade", "a facade"]


def test_a_mention_for_type_checkers_is_no_home(survey, install):
    survey({"a.py": A})
    resolver = install({"a.py": "if TYPE_CHECKING:\n    from vllm.b import A", "b.py": A})
    assert home(resolver, "vllm.a:A") == "vllm.b:A"


@pytest.mark.parametrize(
    "files",
    [
        {"b.py": "def f(other, things):\n    return [other for _ in things]"},
        {"b.py": F, "c.py": F},
        {"b.py": F + "def ("},
    ],
    ids=["a namesake", "two copies", "a broken file"],
)
def test_where_it_is_not_sure_it_serves_nothing(survey, install, files):
    survey({"a.py": F + G})
    assert home(install({"a.py": G, **files}), "vllm.a:f") is None


def test_of_two_namesakes_only_the_one_that_moved_is_served(survey, install):
    other = "def f(other, things):\n    return [other for _ in things]"
    survey({"a.py": F, "b.py": other})
    resolver = install({"a.py": "", "b.py": "", "c.py": F})
    assert [home(resolver, "vllm.b:f"), home(resolver, "vllm.a:f")] == [None, "vllm.c:f"]


def test_the_order_of_the_questions_does_not_matter(survey, install):
    survey({"a.py": F + A, "b.py": G + F, "user.py": "from vllm.a import f"})
    files = {"c.py": F + A, "d.py": G + F, "user.py": "from vllm.c import f"}
    answers = set()
    for order in itertools.permutations(["vllm.a:f", "vllm.b:f", "vllm.a"]):
        resolver = install(files)
        answers.add(frozenset((path, home(resolver, path)) for path in order))
    assert answers == {frozenset({"vllm.a:f": "vllm.c:f", "vllm.b:f": "vllm.d:f", "vllm.a": "vllm.c"}.items())}


def test_nothing_is_read_unless_a_known_name_is_missed(survey, install, monkeypatch):
    survey({"a.py": F}, {"b.py": F})
    monkeypatch.setattr(search, "source_files", lambda *arguments: pytest.fail("it searched"))
    resolver, paths = install({"b.py": F}), ["vllm.a:f", "vllm.b:f", "vllm.b:never", "vllm.never"]
    statuses = [resolver.resolve(Place.parse(each)).status for each in paths]
    assert statuses == ["served", "present", "unknown", "unknown"]


@pytest.mark.sources
@pytest.mark.parametrize("back", [1, 2], ids=["the newest", "the one before"])
def test_what_moved_in_a_withheld_release_is_served_and_nothing_wrong(shipped, tmp_path, back):
    base, withheld = (each.version for each in read_releases()[-back - 1 :][:2])
    build([base], source_tree, read_overrides(), tmp_path)
    package = source_tree(withheld) / "vllm"
    resolver = searching(tmp_path, package)

    moves = plain_moves(base, withheld)
    served = sum(home(resolver, f"{old}:{name}") == f"{new}:{name}" for old, name, new in moves)
    found, wrong = 0, []
    for period in read_periods(tmp_path):
        if period.kind in DEFINED_KINDS | MODULE_KINDS and not shipped.at(period.place, withheld):
            known, answer = shipped.end(shipped.at(period.place, base), withheld), home(resolver, str(period.place))
            found += answer not in (None, "a facade")
            if answer not in (None, "a facade", str(known)):
                wrong.append((str(period.place), answer, str(known)))
    print(f"{withheld}: {served} of {len(moves)} plain moves served; {found} names and modules in all")
    assert wrong == []
    assert served >= 0.95 * len(moves) > 0
