"""A package's own refusal of the target vLLM: a test of its version that ends in an error."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence

from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import InvalidVersion

from aliasing.source.scopes import Scope, last_name
from aliasing.tools.analysis import guards
from aliasing.tools.analysis.conditions import Conditions
from aliasing.tools.analysis.findings import GATE, NEVER, Outcome
from aliasing.tools.analysis.library import Library
from aliasing.tools.analysis.project import Project

_ENFORCES = re.compile(r"require|(require|check|assert|ensure)_\w*(version|requirement)\w*")


class Gates:
    def __init__(self, library: Library, project: Project) -> None:
        self._version = library.version
        self._library = library
        self._releases = {each.version: Conditions(each.version, project) for each in library.resolver.catalog.releases}

    def of_branch(self, tests: Sequence[tuple[ast.expr, bool]], block: list[ast.stmt], scope: Scope) -> Outcome | None:
        """``block`` runs when the tests of the version, outermost first, come out as on the target."""
        end = next((each for each in block[:4] if guards.gives_up(each) or not _is_simple(each)), None)
        if end is None or not guards.gives_up(end):
            return None

        def is_spared(release: Conditions) -> bool:
            return any(release.decide(test, scope)[0] is not outcome for test, outcome in tests)

        if not any(map(is_spared, self._releases.values())):
            return None  # It asks only whether vLLM is there.
        errors = guards.errors_named(raised) if (raised := getattr(end, "exc", None)) else ()
        refusal = self._refusal(next((each for each in errors if issubclass(each, Exception)), None))
        own = self._releases.get(self._library.written_for)
        return refusal._replace(last=NEVER) if own and not is_spared(own) else refusal

    def of_call(self, call: ast.Call) -> Outcome | None:
        """For ``require_version("vllm<0.12")`` and its like."""
        text = getattr(call.args[0], "value", None) if call.args else None
        if not (isinstance(text, str) and text.startswith("vllm") and _ENFORCES.fullmatch(last_name(call))):
            return None
        try:
            wanted = Requirement(text)
            is_refused = wanted.name == "vllm" and not wanted.specifier.contains(self._version, prereleases=True)
        except (InvalidRequirement, InvalidVersion):
            return None
        return self._refusal(ImportError) if is_refused else None

    def _refusal(self, error: type[Exception] | None) -> Outcome:
        message = f"This test of vLLM's version refuses vLLM {self._version}, and aliasing does not change the version."
        return Outcome(GATE, "changed", message, fails=True, error=error)


def _is_simple(node: ast.stmt) -> bool:
    """Such a statement may log the refusal, or build its message."""
    return isinstance(node, ast.Expr | ast.Assign | ast.Import | ast.ImportFrom)
