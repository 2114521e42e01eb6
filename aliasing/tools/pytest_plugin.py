"""``pytest -p aliasing``: a summary of legacy uses and patches, and the means to fail a run over them.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

from typing import Any

import pytest

import aliasing

_KEY = "aliasing"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("aliasing_verify", "names of aliasing patches that must hold when the tests end", type="args")
    parser.addoption("--aliasing-strict", action="store_true", help="fail the run if anything used a legacy vLLM name")
    parser.addoption("--aliasing-audit", action="store_true", help="fail the run if a patch of vLLM never ran")
    parser.addini("aliasing_idle", "patches of vLLM that need not run, for --aliasing-audit", type="args")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    if early_config.known_args_namespace.aliasing_audit:
        from aliasing.tools.auditing.under_pytest import AuditPlugin

        early_config.pluginmanager.register(AuditPlugin(early_config), "aliasing-audit")


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(_Summary(config), "aliasing-summary")


class _Summary:
    """Gathers from each process that runs tests: this one, or xdist's workers."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._results: list[dict[str, Any]] = []

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if result := getattr(node, "workeroutput", {}).get(_KEY):
            self._results.append(result)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        failures = []
        # xdist's controller runs no test, and so may not have registered every patch.
        if (names := self._config.getini("aliasing_verify")) and not self._results:
            try:
                aliasing.verify(*names)
            except RuntimeError as error:
                failures.append(str(error))
        result = {**aliasing.report().as_dict(), "failures": failures}
        if hasattr(self._config, "workeroutput"):
            self._config.workeroutput[_KEY] = result
            return
        self._results.append(result)
        if self._failures() and session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        write = terminalreporter.write_line
        terminalreporter.section("aliasing")
        if not all(result["active"] for result in self._results):
            write("aliasing is not active")
        uses = {use["name"]: use for use in self._all("served")}
        write(f"legacy names used: {len(uses)}")
        for name, use in sorted(uses.items()):
            write(f"  {name} -> {use['new'] or '(no successor)'}  {use['path']}:{use['line']}")
        states: dict[str, set[str]] = {}
        for patch in self._all("patches"):
            states.setdefault(patch["state"], set()).add(patch["name"])
        for state, names in sorted(states.items()):
            write(f"patches {state}: {', '.join(sorted(names))}")
        for failure in self._failures():
            write(f"FAILED {failure}", red=True)

    def _all(self, field: str) -> list[Any]:
        return [item for result in self._results for item in result[field]]

    def _failures(self) -> list[str]:
        failures = list(dict.fromkeys(self._all("failures")))
        if self._config.getoption("--aliasing-strict"):
            if self._all("served"):
                failures.append("--aliasing-strict: legacy names were used")
            elif not all(result["active"] for result in self._results):
                failures.append("--aliasing-strict: nothing was watched, since aliasing is not active")
        return failures
