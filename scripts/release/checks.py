"""Runs whole programs on an engine: a current one with and without aliasing, and the old ones."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any, Literal, NamedTuple

from scripts import engines

_CURRENT = engines.ROOT / "tests" / "engines" / "programs" / "current_program.py"
_LEGACY = engines.ROOT / "examples" / "legacy"
_PACKAGE = engines.ROOT / "aliasing"
#: A server cannot date its clients, so every chat reply gains these.
_ADDED: dict[str, object] = {"reasoning_content": None, "tool_calls": []}


class Outcome(NamedTuple):
    kind: Literal["same", "refused", "loud", "silent"]
    detail: str = ""


def current_program(engine: str, package: Path = _PACKAGE) -> list[str]:
    """How it differs with that copy of aliasing from without."""
    plain, ours = (_run(engine, _CURRENT, package, active=active) for active in (False, True))
    if failed := [each.detail for each in (plain, ours) if isinstance(each, Outcome)]:
        return [f"it fails {'without' if isinstance(plain, Outcome) else 'with'} aliasing: {failed[0]}"]
    parts = ("generation", "server", "transformers")
    return [f"{part} is {ours[part]}, and not {plain[part]}" for part in parts if ours[part] != plain[part]]


def old_programs(engine: str, package: Path = _PACKAGE) -> dict[str, Outcome]:
    outcomes = {}
    for name, expected in json.loads((_LEGACY / "expected.json").read_text()).items():
        got = _run(engine, _LEGACY / name, package, active=True)
        differs = Outcome("silent", f"it gives {got}, and not {expected}")
        outcomes[name] = got if isinstance(got, Outcome) else Outcome("same") if got == expected else differs
    return outcomes


def _run(engine: str, program: Path, package: Path, *, active: bool) -> Any:
    """What it prints as its result, or the outcome of its failure."""
    done = engines.run(engine, [program], active=active, extra={"TORCHDYNAMO_DISABLE": "1"}, package=package)
    results = re.findall(r"(?m)^RESULT (.*)", done.stdout)
    if done.returncode == 0 and results:
        return json.loads(results[-1], object_hook=_without_additions)
    errors = re.findall(r"\b\w+(?:Error|Exception): .*", done.stdout) or [f"exit status {done.returncode}"]
    refusals = [each for each in errors if re.search(r"(release|vLLM) \d+\.\d+", each)]
    return Outcome("refused", refusals[0]) if refusals else Outcome("loud", errors[0])


def _without_additions(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if key not in _ADDED or value != _ADDED[key]}
