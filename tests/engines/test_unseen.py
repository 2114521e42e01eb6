"""Real vLLM as a release that the catalog has not seen: an edited copy, or a release that is withheld from it."""

import json
import shutil
from pathlib import Path

import pytest

from aliasing.catalog.changed import CALL, Changed
from aliasing.catalog.periods import Place
from aliasing.catalog.store import Catalog
from aliasing.survey.files import read_releases
from scripts import engines
from scripts.release import checks
from scripts.survey import writing
from scripts.survey.__main__ import main as survey
from tests.support.engine import result_of

SCRIPT = """
import aliasing, json, types
from vllm.v1.core.sched.utils import check_stop

def outcome(attempt):
    try:
        return attempt()
    except (AttributeError, ImportError, RuntimeError) as error:
        return f"{type(error).__name__}: {error}"

def moved():
    from vllm.assets.audio import AudioAsset
    return AudioAsset.__module__

given = types.SimpleNamespace(), 8, None
attempts = [moved, lambda: check_stop(*given), lambda: aliasing.verify("request_params")]
print("RESULT", json.dumps([outcome(each) for each in attempts]))
"""


@pytest.fixture
def nightly(engine, tmp_path):
    """The engine's vLLM under a later version number. Its files are links, so one is replaced and never written to."""
    (package,) = engines.build(engine.name).glob("lib/python*/site-packages/vllm")
    copy = shutil.copytree(
        package, tmp_path / "site" / "vllm", copy_function=lambda old, new: Path(new).symlink_to(old)
    )
    edit(copy / "_version.py", engine.version, f"{engine.version}.1.dev1", 1)
    return copy


def edit(path, old, new, count=1):
    text = path.read_text()
    assert old in text
    path.unlink()
    path.write_text(text.replace(old, new, count))


def doctor(engine, nightly):
    done = engine.run("-m", "aliasing", "doctor", "--json", generates=False, PYTHONPATH=str(nightly.parent))
    return json.loads(done.stdout[done.stdout.index("{") :])


@pytest.mark.engine("mid", "new", "official")
def test_every_fix_holds_where_nothing_has_changed(engine, nightly):
    found = doctor(engine, nightly)
    assert found["vllm"]["catalog"] == "unknown" and found["problems"] == []


@pytest.mark.engine("new")
def test_a_moved_name_is_found_and_a_changed_target_refuses_only_old_code(engine, nightly, tmp_path):
    (nightly / "assets/audio.py").rename(nightly / "assets/sounds.py")
    edit(nightly / "v1/core/sched/utils.py", "max_model_len: int)", "max_model_len: int, more: object)")
    (tmp_path / "script.py").write_text(SCRIPT)

    def run(release):
        variables = {"ALIASING_WRITTEN_FOR": release, "ALIASING_CACHE": "/proc/none", "PYTHONPATH": str(nightly.parent)}
        done = engine.run(tmp_path / "script.py", generates=False, **variables)
        return *result_of(done), done.stdout.count("aliasing was not tested on this vLLM")

    moved, stopped, verified, told = run("0.10.2")
    assert (moved, told) == ("vllm.assets.sounds", 1)
    reason = "check_stop requires (request, max_model_len, more), and not (request, max_model_len)"
    assert stopped.startswith("RuntimeError: This code is written for vLLM 0.10.2") and reason in stopped
    assert "is refusing" in verified and reason in verified

    moved, stopped, _, told = run("current")
    assert moved.startswith("ModuleNotFoundError") and "'types.SimpleNamespace' object" in stopped and told == 0


def changed_until(catalog, tree_of):
    """The shipped index of changes, less what later releases have added. To make it afresh takes every source."""
    earlier = {release.version for release in catalog.releases[:-1]}
    for module, line in Catalog().index("changed").items():
        kept = []
        for each in map(Changed.decode, line.split()):
            last = "/".join(turn for turn in each.last.split("/") if turn in earlier)
            if last or each.kind == CALL:
                kept.append(each._replace(last=last, back=each.back * catalog.knows(each.back)).encode())
        if kept and catalog.periods(Place(module)):
            yield f"{module}\t{' '.join(kept)}\n"


@pytest.mark.long
@pytest.mark.engine("newest", "0.35.0")
def test_a_withheld_release_is_safe(engine, tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "format_changed", changed_until)
    versions = [release.version for release in read_releases()]
    package = shutil.copytree(engines.ROOT / "aliasing", tmp_path / "aliasing")
    before = versions[versions.index(engine.version) - 1]
    assert survey(["--until", before, "--out", str(package / "catalog" / "data")]) == 0

    assert checks.current_program(engine.name, package) == []
    outcomes = checks.old_programs(engine.name, package)
    print(engine.version, outcomes)
    assert "silent" not in {outcome.kind for outcome in outcomes.values()}
