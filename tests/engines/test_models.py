"""Old releases' own model files run as plugins, and give what transformers 4 gives. docs/results.md has the table."""

import json
import re

import pytest

from aliasing.plan.releases import release_key
from scripts import results
from tests.support.engine import EAGER, PROGRAMS, Engine
from tests.support.model_files import ship

#: The last of each minor release, but for the two whose every family is tried.
RELEASES = ("0.6.3", "0.7.3", "0.8.5", "0.9.2", "0.11.2", "0.12.0")
#: These are tried on every later engine, with a sample of the families.
LATER_RELEASES = ("0.10.2", "0.13.0", "0.19.1", "0.22.1", "0.26.0", "0.30.0", "0.33.0")
SAMPLE = ("Gemma 3", "Mixtral", "Qwen3 MoE", "GLM-4 MoE", "DeepSeek V2")
TWO_RANKS = {"VLLM_CPU_OMP_THREADS_BIND": "0|1", **EAGER}


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("families")
    return folder, Engine("mid").result(PROGRAMS / "families.py", folder, active=False, generates=False)


@pytest.fixture
def sweep(engine, models, tmp_path, monkeypatch):
    """For each (release, family): its verdict, and what it gave."""
    monkeypatch.syspath_prepend(PROGRAMS)
    from families import FAMILIES

    def run(cases, options=None, variables=EAGER):
        for release, name in cases:
            (tmp_path / release).mkdir(exist_ok=True)
            ship([FAMILIES[name].file], tmp_path / release, release)
        arguments = json.dumps(options or {}), *(f"{tmp_path / release}:{name}" for release, name in cases)
        found = engine.result(PROGRAMS / "sweep_models.py", models[0], *arguments, timeout=1200, **variables)
        wanted = (models[1][name] for _, name in cases)
        close = ({**each, "numbers": pytest.approx(each["numbers"], abs=0.005)} for each in wanted)
        return dict(zip(cases, map(results.verdict, found, close), strict=True)), dict(zip(cases, found, strict=True))

    return run


@pytest.mark.engine("new", "newest")
@pytest.mark.parametrize("release", ["0.10.2", "0.13.0"])
def test_each_family(engine, models, sweep, release):
    verdicts, found = sweep([(release, name) for name in models[1]])
    details = {case: found[case] for case, verdict in verdicts.items() if verdict != "same"}
    print(*details.items(), sep="\n")
    results.hold(
        f"Model files of {release}", engine.version, {name: each for (_, name), each in verdicts.items()}, details
    )
    assert "SILENT" not in verdicts.values() and len(details) <= 0.15 * len(verdicts), details


@pytest.mark.engine("new", "newest")
def test_each_minor_release(engine, sweep):
    verdicts, found = sweep([(release, name) for release in RELEASES for name in ("Llama", "GPT-2")])
    rows = {f"{name} of {release}": each for (release, name), each in verdicts.items()}
    results.hold("Model files of other releases", engine.version, rows, found)
    assert set(verdicts.values()) == {"same"}, found


@pytest.mark.long
@pytest.mark.engine("0.19.1", "0.22.1", "0.26.0", "new", "newest")
def test_written_for_against_installed(engine, sweep):
    releases = [each for each in LATER_RELEASES if release_key(each) < release_key(engine.version)]
    verdicts, found = sweep([(release, name) for release in releases for name in SAMPLE])
    rows = {f"{name} of {release}": each for (release, name), each in verdicts.items()}
    details = {case: found[case] for case, verdict in verdicts.items() if verdict != "same"}
    print(*details.items(), sep="\n")
    results.hold("Model files, written for against installed", engine.version, rows, details)
    assert "SILENT" not in verdicts.values(), details


@pytest.mark.engine("0.22.1", "new")
def test_experts_are_summed_once_over_two_ranks(engine, sweep):
    cases = [("0.10.2", "Qwen2 MoE"), ("0.10.2", "Qwen3 MoE"), ("0.13.0", "GLM-4 MoE")]
    cases += [("0.10.2", "Llama 4")] * (engine.name == "new")
    verdicts, found = sweep(cases, {"tensor_parallel_size": 2}, TWO_RANKS)
    assert set(verdicts.values()) == {"same"}, (verdicts, found)


@pytest.mark.engine("new")
def test_they_compile(engine, sweep):
    verdicts, found = sweep([("0.10.2", "Qwen2 MoE"), ("0.7.3", "Llama")], {"enforce_eager": False}, {})
    assert set(verdicts.values()) == {"same"}, (verdicts, found)


@pytest.mark.engine("new")
def test_they_fail_without_aliasing(engine, models, sweep):
    _, found = sweep([("0.10.2", name) for name in models[1]], variables={"ALIASING": "off", **EAGER})
    others = {
        case: each
        for case, each in found.items()
        if not re.match("(Import|ModuleNotFound)Error", each.get("error", ""))
    }
    assert list(others) == [("0.10.2", "Phi-3, LongRoPE")], str(others)  # That file only extends vLLM's Llama.
