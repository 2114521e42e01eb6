"""The resolver, on a small catalog and stand-in trees."""

import pytest

from aliasing.catalog import learned
from aliasing.catalog.messages import why_missing
from aliasing.catalog.periods import Place, header, parse_periods
from aliasing.catalog.store import Catalog
from aliasing.catalog.trees import InstalledTree
from aliasing.libraries import resolvers

LINEAGES = """
vllm.a
 . module 1.0 1.0 -
 Ended class 1.0 1.0 vllm.b:Ended@2.0
 Twice class 1.0 1.0 vllm.b:Twice@2.0
vllm.b
 . module 1.0 - -
 Ended class 2.0 2.0 -
 Ended class 3.0 - -
 Twice class 2.0 2.0 vllm.c:Renamed@3.0
vllm.brief
 . module 2.0 2.0 -
 Back class 2.0 2.0 vllm.c:Back@3.0
vllm.c
 . module 1.0 - -
 Back class 1.0 1.0 vllm.brief:Back@2.0
 Back class 3.0 - -
 Renamed class 3.0 - -
vllm.clash
 . module 1.0 1.0 vllm.b@1.0
 Ended class 1.0 1.0 -
 Twice class 1.0 1.0 vllm.b:Twice@2.0
vllm.closed
 . module 1.0 1.0 !
 Twice class 1.0 1.0 vllm.b:Twice@2.0
vllm.whole
 . module 1.0 1.0 vllm.c@1.0
"""
RELEASES = {
    "1.0": {"a": "Ended Twice", "b": "", "c": "Back", "one": ""},
    "2.0": {"b": "Ended Twice", "c": "", "brief": "Back", "one": "", "two": ""},
    "3.0": {"b": "Ended", "c": "Renamed Back", "one": "", "two": "", "three": ""},
}


@pytest.fixture
def install(sandbox, monkeypatch):
    monkeypatch.setenv("ALIASING_CACHE", str(sandbox.path / "cache"))
    releases = header("releases") + "1.0\tvllm.one\n2.0\tvllm.two\n3.0\tvllm.three\n"
    sandbox.write({"data/releases.tsv": releases, "data/losses.tsv": header("losses")})
    sandbox.write({"data/fingerprints.tsv": header("fingerprints")})
    (sandbox.path / "data/lineages.tsv").write_text(header("lineages") + LINEAGES.lstrip().replace(" ", "\t"))

    def install(shape=None, version=None, **changes):
        if shape:
            modules = {**RELEASES[shape], **changes}
            files = {
                f"vllm/{module}.py": "".join(f"class {name}: pass\n" for name in names.split())
                for module, names in modules.items()
            }
            sandbox.write({**files, "vllm/_version.py": f"__version__ = version = {version or shape!r}"})
        return resolvers.for_install(InstalledTree(str(sandbox.path / "vllm")), Catalog(str(sandbox.path / "data")))

    return install


@pytest.mark.parametrize("version", [None, "0.0.0"])
@pytest.mark.parametrize(
    ("shape", "name", "status", "home"),
    [
        ("1.0", "vllm.a:Twice", "present", "vllm.a:Twice"),
        ("1.0", "vllm.brief", "unknown", None),  # It has not arrived, though its successor is there.
        ("2.0", "vllm.a:Twice", "served", "vllm.b:Twice"),
        ("3.0", "vllm.a:Twice", "served", "vllm.c:Renamed"),
        ("2.0", "vllm.a:Ended", "served", "vllm.b:Ended"),
        ("3.0", "vllm.a:Ended", "removed", None),  # What is there now is a namesake.
        ("2.0", "vllm.c:Back", "served", "vllm.brief:Back"),
        ("3.0", "vllm.a", "served", None),
        ("3.0", "vllm.whole", "served", "vllm.c"),
        ("3.0", "vllm.clash", "served", None),  # As an alias of vllm.b it would offer the namesake.
        ("3.0", "vllm.closed", "removed", None),
        ("3.0", "vllm.b:Never", "unknown", None),
    ],
)
def test_resolution_goes_by_shape_whatever_the_version_says(install, version, shape, name, status, home):
    answer = install(shape, version).resolve(Place.parse(name))
    assert (answer.status, answer.home and str(answer.home)) == (status, home)


@pytest.mark.parametrize(
    ("version", "known"), [("2.0", True), ("2.0.post2+cpu", True), ("3.0", False), ("2.1.dev1+gabc", False)]
)
def test_a_version_counts_only_if_the_files_agree(install, version, known):
    assert install("2.0", version).position[:2] == ("2.0", known)


def test_a_nightly_between_two_releases(install):
    resolver = install("2.0", "2.1.dev1", b="Ended", c="Renamed")
    assert str(resolver.resolve(Place("vllm.a", "Twice")).home) == "vllm.c:Renamed"


def test_the_message_follows_a_lineage_to_its_end(install):
    resolver = install("3.0")
    message = why_missing(resolver.resolve(Place("vllm.a", "Ended")), resolver)
    assert "last in vLLM 1.0" in message and "vllm.b:Ended, which was last in 2.0" in message


LEARNED = [
    "vllm.c",
    "\tRenamed\tclass\t3.0\t3.0\tvllm.d:Renamed@installed",
    "vllm.d",
    "\tRenamed\tclass\tinstalled\t-\t-",
]


@pytest.fixture
def taught(install):
    resolver = install("3.0", "4.0", c="Back", d="Renamed")
    assert "Nothing in the installed files" in why_missing(resolver.resolve(Place("vllm.a", "Twice")), resolver)
    return learned.save(resolver.tree, "3.0", parse_periods(LEARNED), "")


def test_learning_takes_no_name_away(install):
    """The learned rows end a name that its file still binds, as one that is picked by hardware."""
    resolver = install("3.0", "4.0")
    learned.save(resolver.tree, "3.0", parse_periods(["vllm.c", "\tRenamed\tclass\t3.0\t3.0\t-"]), "")
    assert install().position.release == "installed"
    assert str(install().resolve(Place("vllm.a", "Twice")).home) == "vllm.c:Renamed"


def test_learned_rows_extend_known_lineages(install, taught, capsys):
    assert str(install().resolve(Place("vllm.a", "Twice")).home) == "vllm.d:Renamed"
    assert capsys.readouterr().err == ""
    with open(taught) as file:
        title, stamp, *rows = file.read().splitlines()
    assert (title, stamp.split()[1], rows) == ("# aliasing learned, format 2", "3.0", LEARNED)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:-5],
        lambda data: b"",
        lambda data: b"\xff\0" * 99,
        lambda data: data.replace(b"format 2", b"format 3"),
    ],
)
def test_a_damaged_file_is_ignored_with_one_message(install, taught, capsys, damage):
    with open(taught, "rb") as file:
        data = file.read()
    with open(taught, "wb") as file:
        file.write(damage(data))
    assert install().resolve(Place("vllm.a", "Twice")).status == "unknown"
    (message,) = capsys.readouterr().err.splitlines()
    assert "damaged" in message and "aliasing learn" in message


@pytest.mark.parametrize(("release", "position"), [("3.5\tvllm.absent", "installed"), ("4.0\tvllm.d", "4.0")])
def test_it_outlives_a_newer_catalog_until_that_knows_the_install(install, taught, sandbox, capsys, release, position):
    with open(sandbox.path / "data/releases.tsv", "a") as file:
        print(release, file=file)
    assert install().position[:2] == (position, True) and capsys.readouterr().err == ""


def test_a_stale_file_is_ignored_with_one_message(install, taught, capsys):
    assert install("3.0", "5.0", c="Back").resolve(Place("vllm.a", "Twice")).status == "unknown"
    (message,) = capsys.readouterr().err.splitlines()
    assert "stale" in message
