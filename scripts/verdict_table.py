"""Writes docs/verdicts.md from the verdict tables:  python -m scripts.verdict_table"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path

from aliasing.compat.verdicts.lookup import all_verdicts
from aliasing.patching.verdict import Verdict

PAGE = Path(__file__).resolve().parent.parent / "docs" / "verdicts.md"

_HEAD = """\
# Verdicts

What aliasing does with each keyword, attribute and variable that vLLM has lost or changed since 0.6.3.
[Legacy calls](calls.md) explains the four verdicts. "Last in" is the last release that had the old form. A value under
"silent for" is accepted without a warning, whatever the verdict.

`python -m scripts.verdict_table` generates this page from `aliasing/compat/verdicts/`.
"""


def _section(row: Verdict) -> str:
    if row.action == "note":
        return "Changed defaults and positions"
    return "Variables" if row.kind == "variable" else row.owner.partition(".")[0]


def _outcome(row: Verdict) -> str:
    if not row.new:
        return row.reason
    if row.action == "translate":
        return f"`{row.new}`" + (f": {row.reason}" if row.reason else "")
    return f"{row.reason}. Use `{row.new}`"


def _table(rows: Iterable[Verdict]) -> Iterator[str]:
    yield "| old form | last in | verdict | what happens | silent for |"
    yield "|---|---|---|---|---|"
    for row in sorted(rows, key=lambda row: row.label):
        inert = ", ".join(f"`{value!r}`" for value in row.inert)
        yield f"| `{row.label}` | {row.last} | {row.action} | {_outcome(row)} | {inert} |"


def render() -> str:
    sections: dict[str, list[Verdict]] = {}
    for row in all_verdicts():
        sections.setdefault(_section(row), []).append(row)
    return _HEAD + "".join(f"\n## {title}\n\n" + "\n".join(_table(rows)) + "\n" for title, rows in sections.items())


if __name__ == "__main__":
    PAGE.write_text(render())
