from aliasing.catalog.periods import Period, Place
from scripts.survey.architectures import lost_definitions

MODULE = "transformers.models.a.modeling_a"


def periods_of(tmp_path, *texts):
    packages = {f"5.{index}": tmp_path / str(index) for index in range(len(texts))}
    for package, text in zip(packages.values(), texts, strict=True):
        (package / "models/a").mkdir(parents=True)
        (package / "models/a/modeling_a.py").write_text(text)
    return list(lost_definitions(packages, [MODULE]))


def test_a_lost_name_has_its_releases_and_no_successor(tmp_path):
    assert periods_of(tmp_path, "class Old: ...\ndef kept(): ...", "class New: ...\ndef kept(): ...") == [
        Period(Place(MODULE), "module", "5.0"),
        Period(Place(MODULE, "Old"), "class", "5.0", "5.0"),
    ]


def test_a_name_that_came_back_is_there_again(tmp_path):
    _, *periods = periods_of(tmp_path, "def mask(): ...", "", "def mask(): ...")
    assert [(each.first, each.last) for each in periods] == [("5.0", "5.0"), ("5.2", None)]


def test_a_name_that_is_now_imported_is_not_lost(tmp_path):
    assert periods_of(tmp_path, "def mask(): ...", "from ...masks import mask") == []


def test_a_module_that_computes_names_is_left_out(tmp_path):
    assert periods_of(tmp_path, "class Old: ...", "def __getattr__(name): ...") == []
