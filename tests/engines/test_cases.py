"""Reports each function in cases/ as a test of its own."""

from pathlib import Path

import pytest

from tests.engines.cases import all_cases
from tests.support.engine import PROGRAMS

#: How each legacy case must fail without aliasing. A row has the case, the engines, and the first line that
#: run_cases.py reports. Each is model-labelled as the change that its case is about.
CONTROLS = {
    (name, engine): reason
    for table in Path(__file__).with_name("controls").iterdir()
    for line in table.read_text().splitlines()
    for name, engines, reason in [line.split("\t")]
    for engine in engines.split()
}


@pytest.fixture(scope="session")
def outcome(request, tmp_path_factory):
    """The error of a case, with or without aliasing; empty if it passed. An engine runs its chosen cases in one go."""
    chosen = [item.callspec.params["case"] for item in request.session.items if item.originalname == "test_case"]
    runs = {}

    def look_up(engine, case, mode):
        if engine.name not in runs:
            out = tmp_path_factory.mktemp(engine.name)
            names = [case.name for case in chosen if case.engine == engine.name]
            program = PROGRAMS / "run_cases.py"
            runs[engine.name] = (
                out,
                engine.run(program, engine.name, out, *names, active=False, timeout=1500, generates=False).stdout,
            )
        out, log = runs[engine.name]
        path = out / f"{case.name}.{mode}"
        assert path.exists(), f"the case did not finish\n{log[-6000:]}"
        return path.read_text()

    return look_up


@pytest.mark.engine
@pytest.mark.parametrize(
    ("engine", "case"),
    [pytest.param(case.engine, case, id=f"{case.engine}-{case.name}") for case in all_cases()],
    indirect=["engine"],
)
def test_case(engine, case, outcome):
    error = outcome(engine, case, "active")
    if error:
        pytest.fail(error, pytrace=False)
    if case.without_aliasing:
        error = outcome(engine, case, "plain")
        expected = CONTROLS.get((case.name, engine.name)) if case.without_aliasing == "fails" else ""
        assert error.partition("\n")[0] == expected, f"without aliasing:\n{error}"


def test_each_legacy_case_has_a_control_and_no_other():
    assert set(CONTROLS) == {(case.name, case.engine) for case in all_cases() if case.without_aliasing == "fails"}
