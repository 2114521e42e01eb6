import pytest

from aliasing.catalog.periods import DEFINED_KINDS, IMPORTED, INSTALLED, MODULE_KINDS, Link, Period, Place
from aliasing.survey.files import read_periods, read_releases
from aliasing.survey.learn import learn
from aliasing.survey.overrides import read_overrides
from aliasing.tools.errors import CommandError
from scripts.survey.build import build
from scripts.survey.fetch import source_tree
from tests.survey.bodies import function, klass
from tests.survey.lineages import Lineages

F, G, A = function("f"), function("g"), klass("A")


def overlaid(data_dir, base, rows):
    periods = {(period.place, period.kind, period.first): period for period in [*read_periods(data_dir), *rows]}
    versions = [release.version for release in read_releases(data_dir)]
    versions.insert(versions.index(base) + 1, INSTALLED)
    return Lineages(periods.values(), versions)


@pytest.fixture
def learned(tree, tmp_path):
    return lambda files, base: learn(tree(files) / "vllm", base, tmp_path / "data")[0]


def test_known_release_teaches_nothing(survey, learned):
    files = {"p/__init__.py": "from .a import *", "p/a.py": F + "X = 1", "b.py": "from vllm.p import f\nAlias = f"}
    survey(files, {"c.py": F})
    assert learned(files, "1") == []


def test_rows_replace_what_left_and_add_what_came(survey, learned):
    survey({"a.py": F + G + A, "b.py": ""})
    assert set(learned({"a.py": G, "b.py": F}, "1")) == {
        Period(Place("vllm.a", "f"), "function", "1", "1", Link(Place("vllm.b", "f"), INSTALLED)),
        Period(Place("vllm.a", "A"), "class", "1", "1"),
        Period(Place("vllm.b", "f"), "function", INSTALLED),
    }


def test_earlier_homes_modules_and_shims_lead_to_the_install(survey, learned, tmp_path):
    deprecated = "def old(x):\n 'Deprecated.'\n return g(x)\n"
    survey({"a.py": F}, {"b.py": F, "user.py": "from .b import f\n" + G + deprecated})
    catalog = overlaid(tmp_path / "data", "2", learned({"c.py": F, "user.py": G}, "2"))
    homes = [catalog.now(name) for name in ("vllm.a:f", "vllm.a", "vllm.user:f", "vllm.user:old")]
    assert homes == ["vllm.c:f", "vllm.c", "vllm.c:f", "vllm.user:g"]


def test_fork_of_an_older_release(survey, learned, tmp_path):
    survey({"a.py": F, "user.py": "from .a import f"}, {"b.py": F, "user.py": "from .b import f"})
    catalog = overlaid(tmp_path / "data", "1", learned({"fork.py": F, "user.py": ""}, "1"))
    assert [catalog.now("vllm.a:f"), catalog.now("vllm.user:f")] == ["vllm.fork:f", "vllm.fork:f"]


def test_nightly_keeps_what_the_catalog_knows_from_the_next_release(survey, learned):
    survey({"a.py": F + G, "b.py": ""}, {"a.py": "", "b.py": F})
    rows = learned({"a.py": "", "b.py": F + G}, "1")
    assert [row for row in rows if row.first != INSTALLED] == []


def test_unparsable_file_has_lost_nothing(survey, learned):
    survey({"a.py": F})
    assert learned({"a.py": "def ("}, "1") == []


def test_errors(survey, learned, tmp_path):
    survey({"a.py": F})
    with pytest.raises(CommandError, match="no release 7"):
        learned({}, "7")
    with pytest.raises(CommandError, match="not a package"):
        learn(tmp_path / "nowhere", "1", tmp_path / "data")
    fingerprints = tmp_path / "data" / "fingerprints.tsv"
    fingerprints.write_text(fingerprints.read_text().splitlines()[0] + "\n")
    with pytest.raises(CommandError, match="not those of this catalog"):
        learned({}, "1")
    fingerprints.unlink()
    with pytest.raises(CommandError, match="cannot read the catalog"):
        learned({}, "1")


@pytest.mark.sources
def test_withheld_releases_are_recovered(shipped, tmp_path):
    base, newest = "0.32.0", "0.35.0"
    build([base], source_tree, read_overrides(), tmp_path)
    learned = overlaid(tmp_path, base, learn(source_tree(newest) / "vllm", base, tmp_path)[0])

    moves, recovered, contradicted = 0, 0, []
    for period in read_periods(tmp_path):
        if period.kind in {*DEFINED_KINDS, *MODULE_KINDS, IMPORTED} and not shipped.at(period.place, newest):
            known = shipped.end(shipped.at(period.place, base), newest)
            found = learned.end(learned.at(period.place, base))
            if period.kind != IMPORTED and known:  # most imports are trivially right, and would flatter the share
                moves += 1
                recovered += found == known
            if found not in (None, known):
                contradicted.append((str(period.place), str(found), str(known)))
    print(f"{recovered} of {moves} moves recovered")
    assert contradicted == []
    assert recovered >= 0.9 * moves > 0
