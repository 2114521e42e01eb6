"""Every declaration's example, through the run time, check and fix, on real vLLM."""

import json
import re

import pytest

from aliasing.catalog.history import History
from aliasing.catalog.periods import Place
from aliasing.libraries import resolvers
from tests.engines.test_tools import tool
from tests.support.engine import PROGRAMS
from tests.support.examples import examples

pytestmark = pytest.mark.engine("mid", "new", "official", "0.19.1", "0.26.0")


@pytest.fixture(scope="session")
def trials(engine, tmp_path_factory):
    """For each example: its change and program, what check finds, and its results with aliasing, without, and fixed."""
    site, work = tmp_path_factory.mktemp("site"), tmp_path_factory.mktemp("work")
    pairs = list(examples(History(resolvers.for_release(engine.version))))
    files = [work / f"example{index}.py" for index in range(len(pairs))]
    for file, (_, program) in zip(files, pairs, strict=True):
        file.write_text(program)
    findings = json.loads(tool(engine, site, "aliasing", "check", "--json", work))["findings"]
    tool(engine, site, "aliasing", "fix", work)

    def run(programs, active):
        stops = [
            each.form in ("keyword", "value", "position", "added", "awaited") and not each.by_hook for each, _ in pairs
        ]
        questions = [
            {"program": program, "name": change.target.path.partition(":")[2], "method": change.method}
            | {
                "new": change.new,
                "stops": change.target.patch
                and (stop or change.form == "awaited" or change.method in ("forward", "score")),
            }
            for program, (change, _), stop in zip(programs, pairs * 2, stops * 2, strict=False)
        ]
        (site / "in.json").write_text(json.dumps(questions))
        return engine.result(PROGRAMS / "run_examples.py", site / "in.json", active=active, generates=False)

    written, fixed = [program for _, program in pairs], [file.read_text() for file in files]
    active, plain = run(written, True), run(written + fixed, False)
    return [
        (change, program, [each for each in findings if each["path"] == str(file)], *results)
        for (change, program), file, *results in zip(pairs, files, active, plain, plain[len(pairs) :], strict=False)
        if "No module named 'torchvision'" not in str(results)  # The CPU engines lack it. The official one has it.
    ]


def test_check_finds_each_and_agrees_with_the_run_time(engine, trials):
    wrong = []
    for change, program, findings, active, _, _ in trials:
        said = [each for each in findings if each["fails"]]
        is_undecided = any("cannot be read here" in each["message"] for each in findings)
        names = {each["name"] for each in findings} | {each["name"].partition(":")[2] for each in findings}
        if (
            (bool(said) != ("error" in active) and not is_undecided)
            or (change.label not in names and not change.by_hook)
            or not findings
        ):
            wrong.append(
                (
                    change.label,
                    program.partition("\nasync ")[2],
                    [(each["name"], each["fails"]) for each in findings],
                    active,
                )
            )
    print(f"{len(trials)} examples of {len({trial[0].label for trial in trials})} changes")
    assert len(trials) > 200 and not wrong, "\n".join(map(str, wrong))


def test_only_what_is_declared_refused_is_refused_and_with_its_reason(engine, trials):
    errors = [(change, active["error"]) for change, _, _, active, _, _ in trials if "error" in active]
    assert errors and [(each.label, error) for each, error in errors if "was last in" not in error] == []
    assert [each.label for each, _ in errors if each.form == "keyword" and each.action != "refuse"] == []


def test_each_fails_without_aliasing_for_its_old_form(engine, trials):
    """Those that plain vLLM takes and ignores have tests of their effect in cases/."""
    ignored = ("ChatCompletionRequest", "CompletionRequest", "ChatMessage", "DeltaMessage")
    ignored += ("LoRAConfig", "VllmConfig") * (engine.name == "mid")
    kinds = ("TypeError", "AttributeError", "ImportError", "ModuleNotFoundError", "ValidationError")
    passing = [
        (change.label, plain)
        for change, _, _, _, plain, _ in trials
        if not plain.get("error", "").startswith(kinds)
        and change.target.name not in ignored
        and not change.when
        and change.form != "awaited"
    ]
    assert not passing, "\n".join(map(str, passing))


def test_a_rename_that_is_fixed_gives_vllm_the_same_arguments_without_aliasing(engine, trials):
    def comparable(result):
        return re.sub(r"id='\d+'|0x\w+", "", str(result))

    renames = [trial for trial in trials if trial[0].is_rename and trial[0].form == "keyword"]
    renames = [
        trial for trial in renames if not any(f"{trial[0].name}={each!r})" in trial[1] for each in trial[0].harmless)
    ]
    history = History(resolvers.for_release(engine.version))  # One whose successor has gone too is left as it is.
    renames = [
        trial
        for trial in renames
        if trial[0].new in history.signature(Place.parse(trial[0].target.path), trial[0].method).names
    ]
    assert len(renames) >= 3
    assert [
        (each.label, fixed) for each, _, _, active, _, fixed in renames if comparable(fixed) != comparable(active)
    ] == []
