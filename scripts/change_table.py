"""Writes docs/changes.md from the declarations:  python -m scripts.generate"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path

from aliasing import extras, libraries
from aliasing.plan.change import Change
from aliasing.plan.releases import LIBRARIES

PAGE = Path(__file__).resolve().parent.parent / "docs" / "changes.md"

_HEAD = """\
# Declared changes

What aliasing does with each declared change to vLLM since 0.6.3, and to transformers since 4.45.
 [Legacy calls](calls.md) explains the four actions.
"Last in" is the last release that had the old form. A value under "silent for" is accepted without a warning, whatever
the action.

`python -m scripts.generate` generates this page from `aliasing/libraries/`.
"""


def _section(change: Change) -> str:
    if change.is_for_known_callers:
        return "For old code only"
    if change.form == "shape":
        return "Shapes of classes and values"
    if change.action == "note":
        return "Changed defaults and positions"
    titles = {"variable": "Variables", "name": "Stand-ins", "flag": "Flags of the server", "metric": "Metrics"}
    return titles.get(change.form) or change.target.name or change.method


def _outcome(change: Change) -> str:
    if not change.new:
        return change.why
    new = change.new if " " in change.new else f"`{change.new}`"
    if change.action == "translate":
        return new + (f": {change.why}" if change.why else "")
    return f"{change.why}. Use {new}"


def _table(rows: Iterable[Change]) -> Iterator[str]:
    yield "| old form | last in | action | what happens | silent for |"
    yield "|---|---|---|---|---|"
    for row in sorted(rows, key=lambda row: row.label):
        harmless = ", ".join(f"`{value!r}`" for value in row.harmless)
        action, harmless = ("restore", "") if row.is_for_known_callers else (row.action, harmless)
        yield f"| `{row.label}` | {row.last} | {action} | {_outcome(row)} | {harmless} |"


def _fixes() -> Iterator[str]:
    yield "\n## Fixes\n\nThese changes need code. An early one is on [from the start](footprint.md).\n"
    yield "| fix | of | last in | for | what the old release did | example |\n|---|---|---|---|---|---|"
    every = (fix for library in LIBRARIES for fix in libraries.fixes(library))
    for fix in sorted(every, key=lambda fix: fix.change.name.lower()):
        change, targets = fix.change, ", ".join(f"`{path.partition(':')[2] or path}`" for path in fix.paths)
        name, example = change.name + " (early)" * fix.is_early, " ".join(change.example.split())
        yield f"| {name} | {targets} | {change.last} | {fix.audience.description} | {change.why}. | `{example}` |"


def _patches() -> Iterator[str]:
    covered = {libraries.ON_DEMAND: {"all that your code mentions"}}
    for target in (each for library in LIBRARIES for each in libraries.targets(library)):
        if target.patch not in ("", libraries.ON_DEMAND):
            covered.setdefault(target.patch, set()).add(f"`{target.name}`" if target.name else "each model")
    for name, path, _ in extras.JOBS:
        covered.setdefault(name, set()).add(f"`{path.partition(':')[2]}`")
    yield "\n## Patches\n\n`aliasing.verify` and `ALIASING_EXCLUDE` take these names.\n\n| patch | of |\n|---|---|"
    yield from (f"| `{name}` | {', '.join(sorted(covered[name]))} |" for name in sorted(covered))


def render() -> str:
    sections: dict[str, list[Change]] = {}
    of_fixes = [fix.change for library in LIBRARIES for fix in libraries.fixes(library)]
    for change in (each for library in LIBRARIES for each in libraries.all_changes(library) if each not in of_fixes):
        sections.setdefault(_section(change), []).append(change)
    tables = (
        f"\n## {title}\n\n" + "\n".join(_table(sections[title])) + "\n" for title in sorted(sections, key=str.lower)
    )
    return _HEAD + "".join(tables) + "\n".join([*_fixes(), *_patches()]) + "\n"
