"""The audit of renamed successors by the API history."""

from pathlib import Path

import pytest

from aliasing.catalog.store import Catalog
from scripts.survey.renames import doubtful
from tests.survey.bodies import klass

OLD, NEW = klass("OldThing", "thing"), klass("NewThing", "thing")
INIT = "    def __init__(self, {}): ...\n"


@pytest.mark.parametrize(
    ("releases", "doubt"),
    [
        ([OLD, NEW], None),
        ([OLD + INIT.format("a"), NEW + INIT.format("a, b=1")], None),
        ([OLD + INIT.format("a"), NEW + INIT.format("a, b")], "it also needs b"),
        ([OLD, NEW, "NewThing = NewType('NewThing', bytes)"], "it is no class from 3"),
        ([OLD + "class Heir(OldThing): ...", NEW + "class Heir: ..."], "Heir is no longer a subclass"),
    ],
)
def test_what_casts_doubt(survey, tmp_path, releases, doubt):
    lineages = survey(*({"a.py": text} for text in releases))
    assert lineages.now("vllm.a:OldThing") == "vllm.a:NewThing"
    assert doubtful(Catalog(str(tmp_path / "data"))).get("vllm.a:OldThing") == doubt


@pytest.mark.long
def test_each_doubtful_rename_in_the_catalog_has_been_judged():
    lines = Path(__file__).with_name("renames.tsv").read_text().splitlines()
    assert set(doubtful(Catalog())) == {line.split("\t")[0] for line in lines if not line.startswith("#")}
