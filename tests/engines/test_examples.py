"""Every declaration's example, through the run time and check, on real vLLM."""

import json

import pytest

from aliasing.catalog.history import History
from aliasing.libraries import resolvers
from tests.engines.test_tools import tool
from tests.support.engine import PROGRAMS
from tests.support.examples import examples

pytestmark = pytest.mark.engine("mid", "new", "official", "0.19.1", "0.26.0")


@pytest.fixture(scope="session")
def trials(engine, tmp_path_factory):
    """For each example: its change and program, what check finds, and its results with aliasing and without."""
    site, work = tmp_path_factory.mktemp("site"), tmp_path_factory.mktemp("work")
    pairs = list(examples(History(resolvers.for_release(engine.version))))
    files = [work / f"example{index}.py" for index in range(len(pairs))]
    for file, (_, program) in zip(files, pairs, strict=True):
        file.write_text(program)
    findings = json.loads(tool(engine, site, "aliasing", "check", "--json", work))["findings"]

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
            for program, (change, _), stop in zip(programs, pairs, stops, strict=True)
        ]
        (site / "in.json").write_text(json.dumps(questions))
        return engine.result(PROGRAMS / "run_examples.py", site / "in.json", active=active, generates=False)

    written = [program for _, program in pairs]
    active, plain = run(written, True), run(written, False)
    return [
        (change, program, [each for each in findings if each["path"] == str(file)], *results)
        for (change, program), file, *results in zip(pairs, files, active, plain, strict=True)
        if "No module named 'torchvision'" not in str(results)  # The CPU engines lack it. The official one has it.
    ]


def test_check_finds_each_and_agrees_with_the_run_time(engine, trials):
    wrong = []
    for change, program, findings, active, _ in trials:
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
    errors = [(change, active["error"]) for change, _, _, active, _ in trials if "error" in active]
    assert errors and [(each.label, error) for each, error in errors if "was last in" not in error] == []
    assert [each.label for each, _ in errors if each.form == "keyword" and each.action != "refuse"] == []


def test_each_fails_without_aliasing_for_its_old_form(engine, trials):
    """Those that plain vLLM takes and ignores have tests of their effect in cases/."""
    ignored = ("ChatCompletionRequest", "CompletionRequest", "ChatMessage", "DeltaMessage", "StructuredOutputsParams")
    ignored += ("LoRAConfig", "VllmConfig") * (engine.name == "mid")
    kinds = ("TypeError", "AttributeError", "ImportError", "ModuleNotFoundError", "ValidationError")
    passing = [
        (change.label, plain)
        for change, _, _, _, plain in trials
        if not plain.get("error", "").startswith(kinds)
        and change.target.name not in ignored
        and not change.when
        and change.form != "awaited"
    ]
    assert not passing, "\n".join(map(str, passing))
