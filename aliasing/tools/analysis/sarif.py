"""A result in SARIF 2.1.0, which GitHub's code scanning reads."""

from __future__ import annotations

import json
import os
from pathlib import Path
from urllib.parse import quote

import aliasing
from aliasing.tools.analysis import reports
from aliasing.tools.analysis.analyse import Result
from aliasing.tools.analysis.findings import Finding

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"


def as_sarif(result: Result, strict: bool) -> str:
    rated = [(each, reports.level(each, strict)) for each in result.findings] + [
        (each, "note") for each in result.notes
    ]
    indexes = {name: index for index, name in enumerate(dict.fromkeys(each.outcome.name for each, _ in rated))}
    results = [
        {"ruleId": each.outcome.name, "ruleIndex": indexes[each.outcome.name], "level": level, **_described(each)}
        for each, level in rated
    ]
    remarks = [("error", f"{each.path} {each.reason}") for each in result.unread]
    remarks += [("warning", f"Not checked: {each}.") for each in result.not_checked]
    remarks += [("note", line) for line in reports.dates(result)]
    invocation = {
        "executionSuccessful": not result.unread,
        "toolExecutionNotifications": [{"level": level, "message": _message(text)} for level, text in remarks],
    }
    rules = [{"id": name, "shortDescription": _message(f"Legacy use of vLLM: {name}")} for name in indexes]
    run = {
        "tool": {"driver": {"name": "aliasing", "version": aliasing.__version__, "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "invocations": [invocation],
        "results": results,
        "properties": {"vllm": result.vllm},
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=1)


def _described(finding: Finding) -> dict[str, object]:
    # A cell's lines are not the file's.
    cell = "" if finding.cell is None else f"Cell {finding.cell}, line {finding.line}: "
    region = {"startLine": 1} if cell else {"startLine": finding.line, "startColumn": finding.column}
    return {
        "message": _message(cell + finding.outcome.message),
        "locations": [{"physicalLocation": {"artifactLocation": {"uri": _uri(finding.path)}, "region": region}}],
        **({"baselineState": "unchanged"} if finding.is_known else {}),
    }


def _message(text: str) -> dict[str, str]:
    """In SARIF, braces mark a placeholder, and square brackets a link."""
    return {"text": text.translate({ord("{"): "{{", ord("}"): "}}", ord("["): "\\[", ord("]"): "\\]"})}


def _uri(path: str) -> str:
    """Relative to the working directory, which code scanning takes for the root of the repository."""
    whole = Path(os.path.abspath(path))
    if not whole.is_relative_to(Path.cwd()):
        return whole.as_uri()
    return quote(os.fsencode(whole.relative_to(Path.cwd()).as_posix()))
