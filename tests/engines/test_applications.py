"""Programs and clients of the public API give what they gave on 0.10.2, which the old engine confirms."""

import json
import os
import re

import pytest

from scripts import engines, results
from tests.engines.test_calls import close_to
from tests.support.engine import DATA, EAGER, PROGRAMS
from tests.support.model_files import ship

PATH = DATA / "applications.json"
REFERENCE = json.loads(PATH.read_text())
OLD = {"ALIASING_WRITTEN_FOR": "0.10.2", **EAGER}
DISTRIBUTIONS = {"langchain": "langchain-community", "llama_index": "llama-index-llms-vllm"}

engines_of_all_ages = pytest.mark.engine("old", "0.19.1", "0.22.1", "0.26.0", "new", "newest")


@pytest.fixture(scope="session")
def plugins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugins")
    ship(["pythonic_tool_parser"], folder, package="vllm.entrypoints.openai.tool_parsers")
    parser = folder / "legacy_pythonic_tool_parser.py"
    parser.write_text(re.sub(r'register_module\("pythonic"', 'register_module("own"', parser.read_text()))
    return folder


def hold(engine, part, found):
    if engine.name == "old" and os.environ.get("WRITE_RESULTS"):
        PATH.write_text(json.dumps({**json.loads(PATH.read_text()), part: found}, indent=1) + "\n")
        return
    assert found == close_to(REFERENCE[part])


@engines_of_all_ages
def test_the_python_api(engine):
    hold(engine, "api", engine.result(PROGRAMS / "applications.py", *REFERENCE["api"], **OLD))


@pytest.mark.engine("new", "newest")
def test_what_only_the_v0_engine_had(engine):
    """No CPU build of 0.10.2 has that engine, so each case works its answer out."""
    names = "processors", "processors_in_another_process", "best_of", "asynchronous_processors_and_times"
    assert engine.result(PROGRAMS / "applications.py", *names, **EAGER) == dict.fromkeys(names, True)


@engines_of_all_ages
def test_the_server(engine, plugins):
    hold(engine, "server", engine.result(PROGRAMS / "old_clients.py", plugins, **OLD))


@pytest.mark.engine("new")
def test_without_aliasing(engine):
    names = "processors", "best_of", "truncation", "pickles", "late_prompt_logprobs"
    *errors, late = engine.result(PROGRAMS / "applications.py", *names, active=False, **EAGER).values()
    assert all(each["error"].startswith("TypeError") for each in errors), errors
    assert late != close_to(REFERENCE["api"]["late_prompt_logprobs"])


@pytest.mark.engine("new", "newest")
def test_published_libraries(engine):
    found = engine.result(PROGRAMS / "libraries.py", PYTHONPATH=str(engines.build("libraries")), **OLD)
    pins = dict(line.split("==") for line in (engines.PINS / "libraries.txt").read_text().splitlines()[1:])
    names = {name: DISTRIBUTIONS.get(name, name.replace("_", "-")) for name in found}
    verdicts = {f"{names[name]} {pins[names[name]]}": results.verdict(each, True) for name, each in found.items()}
    results.hold("Libraries", engine.version, verdicts, found)
    assert set(verdicts.values()) == {"same"}, found
