"""The rows themselves: spans, kinds, links, hints, markers and overrides."""

import pytest

from aliasing.catalog.periods import Link, Period, Place, Release
from aliasing.survey.files import read_releases
from aliasing.survey.overrides import read_overrides
from aliasing.tools.errors import CommandError
from tests.survey.bodies import function, klass

F, G, A = function("f"), function("g"), klass("A")


def test_move_that_leaves_an_import_behind(survey):
    catalog = survey({"a.py": F}, {"a.py": "from .b import f", "b.py": F}, {"a.py": "", "b.py": F})
    old, new = Place("vllm.a", "f"), Place("vllm.b", "f")
    assert catalog.by_place[old] == [
        Period(old, "function", "1", "1", Link(new, "2")),
        Period(old, "import", "2", "2", Link(new, "2")),
    ]
    assert catalog.by_place[new] == [Period(new, "function", "2")]


def test_open_import_links_to_the_definition_not_to_a_re_export(survey):
    catalog = survey({"p/__init__.py": "from .a import f", "p/a.py": F, "b.py": "from vllm.p import f as h"})
    assert catalog.at(Place("vllm.b", "h"), "1").successor == Link(Place("vllm.p.a", "f"), "1")


def test_change_of_kind_begins_a_period(survey):
    catalog = survey({"a.py": A}, {"a.py": function("A", "x")}, {"a.py": function("AFactory", "x")})
    place = Place("vllm.a", "A")
    assert catalog.by_place[place] == [
        Period(place, "class", "1", "1", Link(place, "2")),
        Period(place, "function", "2", "2", Link(Place("vllm.a", "AFactory"), "3")),
    ]


def test_module_that_becomes_a_package(survey):
    catalog = survey({"a.py": F}, {"a/__init__.py": F, "a/bare/b.py": G})
    assert [(period.kind, period.last) for period in catalog.by_place[Place("vllm.a")]] == [
        ("module", "1"),
        ("package", None),
    ]
    assert [(period.first, period.last) for period in catalog.by_place[Place("vllm.a", "f")]] == [("1", None)]
    assert catalog.at(Place("vllm.a.bare"), "2").kind == "package"
    assert catalog.at(Place("vllm.a", "bare"), "2").kind == "submodule"


def test_imports_that_are_not_recorded(survey):
    catalog = survey({"a.py": "import os\nfrom torch import nn\n" + F, "benchmarks/m.py": "from vllm.a import f"})
    assert [period for period in catalog.by_link.values() if period.kind == "import"] == []


def test_v1_twin_is_a_hint_at_its_latest_home(survey):
    twin = klass("A", "v1")
    catalog = survey({"a.py": A, "v1/a.py": twin}, {"v1/a.py": twin}, {"v1/b.py": twin})
    assert catalog.at(Place("vllm.a", "A"), "1").hint.startswith("vllm.v1.b.A, ")


def test_library_namesake_that_vllm_switched_to_is_a_hint(survey):
    catalog = survey({"a.py": A, "user.py": "from .a import A"}, {"user.py": "from transformers import A"})
    assert catalog.at(Place("vllm.a", "A"), "1") == Period(
        Place("vllm.a", "A"), "class", "1", "1", None, "transformers.A"
    )


def test_markers_last_until_the_next_ones(survey, tmp_path):
    files = {"a.py": "", "p/__init__.py": ""}
    survey(files, {**files, "brief.py": "", "b.py": ""}, {**files, "b.py": ""}, {**files, "b.py": "", "c.py": ""})
    assert read_releases(tmp_path / "data") == [
        Release("1", ("vllm.a",)),
        Release("2", ("vllm.b",)),
        Release("3"),
        Release("4", ("vllm.c",)),
    ]


@pytest.fixture
def overrides(tmp_path):
    def read(*lines):
        path = tmp_path / "overrides.tsv"
        path.write_text("".join(line.replace(" | ", "\t") + "\n" for line in lines))
        return read_overrides(path)

    return read


def test_overrides_outweigh_the_evidence(survey, overrides):
    catalog = survey(
        {"a.py": F + G + A, "b.py": "import os", "built/x.py": F},
        {"b.py": "", "c.py": F + G + klass("Other")},
        {"b.py": "", "c.py": F + G + klass("Other"), "d.py": F},
        overrides=overrides(
            "moved | vllm.a:A | 1 | vllm.c:Other | why",
            "removed | vllm.a:f | 1 | something else | why",
            "closed | vllm.a | 1 | - | why",
            "import | vllm.b:os | - | - | why",
            "ignore | vllm.built | - | - | why",
        ),
    )
    assert [catalog.now(name) for name in ("vllm.a:A", "vllm.a:f", "vllm.b:os")] == ["vllm.c:Other", None, "os"]
    assert catalog.at(Place("vllm.a", "f"), "1").hint == "something else"
    assert catalog.at(Place("vllm.a"), "1").closed
    assert Place("vllm.built.x") not in catalog.by_place


def test_override_can_skip_releases(survey, overrides):
    later = overrides("moved | vllm.a:f | 1 | vllm.b:g@3 | why")
    assert survey({"a.py": F}, {}, overrides=later).now("vllm.a:f") is None
    assert survey({"a.py": F}, {}, {"b.py": G}, overrides=later).now("vllm.a:f") == "vllm.b:g"


def test_a_second_survey_takes_up_a_new_override(survey, overrides):
    releases = {"a.py": F}, {"b.py": F}
    assert survey(*releases).now("vllm.a:f") == "vllm.b:f"
    assert survey(*releases, overrides=overrides("removed | vllm.a:f | 1 | - | why")).now("vllm.a:f") is None


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("moved | vllm.a:f | 1 | vllm.a:g", "overrides.tsv:1: expected"),
        ("renamed | vllm.a:f | 1 | vllm.a:g | why", "overrides.tsv:1: expected"),
        ("closed | vllm.a:f | 1 | - | why", "overrides.tsv:1: expected"),
        ("removed | vllm.a:g | 1 | - | why", "not its last release"),
        ("moved | vllm.a:f | 1 | vllm.a:typo | why", "does not define vllm.a:typo"),
        ("moved | vllm.a:f | 1 | vllm.a:g@2 | why", "no definition began as vllm.a:g@2"),
    ],
)
def test_bad_override_stops_the_survey(survey, overrides, line, message):
    with pytest.raises(CommandError, match=message):
        survey({"a.py": F + G}, {"a.py": G}, overrides=overrides(line))


def test_unparsable_release_stops_the_survey(survey):
    with pytest.raises(CommandError, match=r"cannot read .*a\.py"):
        survey({"a.py": "def ("})
