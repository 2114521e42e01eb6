"""``pytest -p aliasing --aliasing-audit``."""

from __future__ import annotations

import contextlib
import os
import sys

import pytest

from aliasing import environment
from aliasing.tools.auditing import findings, notes, watch


class AuditPlugin:
    def __init__(self, config: pytest.Config) -> None:
        if environment.is_off():
            raise pytest.UsageError("--aliasing-audit: ALIASING is off, and so no patch would be seen")
        self._config = config
        self._audit: findings.Audit | None = None
        if notes.VARIABLE not in os.environ:  # xdist's workers write to their controller's folder.
            stack = contextlib.ExitStack()
            stack.enter_context(notes.collecting())
            config.add_cleanup(stack.close)
        self._folder = os.environ[notes.VARIABLE]
        self._trace()  # Another plugin may have imported vLLM.

    @pytest.hookimpl(tryfirst=True)
    def pytest_fixture_setup(self) -> None:
        self._trace()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self) -> None:
        self._trace()

    def _trace(self) -> None:
        if "vllm" in sys.modules:
            watch.current().tracer.start_afresh()

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if "vllm" in sys.modules:
            watch.current().look()
        if not hasattr(self._config, "workeroutput"):
            self._audit = findings.audit_of(self._folder, self._config.getini("aliasing_idle"))
            if self._audit.fails and session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
                session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._audit:
            terminalreporter.section("aliasing audit")
            for line in self._audit.lines():
                terminalreporter.write_line(line)
