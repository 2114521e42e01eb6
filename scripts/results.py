"""Keeps docs/results.md equal to what the tests find. They rewrite it if WRITE_RESULTS is set, and else check it."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from packaging.version import Version

PAGE = Path(__file__).resolve().parent.parent / "docs" / "results.md"

_HEAD = """\
# Results

What the tests find on each vLLM, on CPU builds. "same" is the result that the code gave on its own release, or that
transformers gives. "raises" is an error before the first token. An empty cell is not tested.

No column is from a GPU. One that says "GPU's runner" is a CPU build that takes a GPU's paths: vLLM's second model
runner and its sampler, whose kernels Triton's interpreter runs, asynchronous scheduling, and a core in a process of its
own unless the program turns that off. The model's kernels are the CPU's, and there are no CUDA graphs.

The CPU builds up to 0.26.0 have no kernel for latent attention, so DeepSeek runs there with `VLLM_MLA_DISABLE=1`.

The tests check this page. With `WRITE_RESULTS=1` they write it.
"""

Table = dict[str, dict[str, str]]


def verdict(outcome: object, wanted: object) -> str:
    return "same" if outcome == wanted else "raises" if isinstance(outcome, dict) and "error" in outcome else "SILENT"


def hold(title: str, version: str, found: Mapping[str, str], details: object = "") -> None:
    tables = _read()
    table = tables.setdefault(title, {})
    if os.environ.get("WRITE_RESULTS"):
        for row, cell in found.items():
            table.setdefault(row, {})[version] = cell
        PAGE.write_text(_HEAD + "".join(_format(*each) for each in sorted(tables.items())))
    differing = {row: cell for row, cell in found.items() if table.get(row, {}).get(version) != cell}
    if differing:
        raise AssertionError(f"{PAGE.name} does not have these results on {version}: {differing}\n{details}")


def _read() -> dict[str, Table]:
    tables = {}
    for section in (PAGE.read_text() if PAGE.exists() else "").split("\n## ")[1:]:
        title, _, head, _, *lines = section.splitlines()
        versions, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in (head, *lines))
        tables[title] = {row[0]: dict(zip(versions[1:], row[1:], strict=True)) for row in rows}
    return tables


def _order(column: str) -> tuple[str, Version]:
    version, _, variant = column.partition(",")
    return variant, Version(version)


def _format(title: str, table: Table) -> str:
    versions = sorted({version for row in table.values() for version in row}, key=_order)
    rows = [[name, *(table[name].get(version, "") for version in versions)] for name in sorted(table, key=str.lower)]
    lines = (["", *versions], ["---"] * (len(versions) + 1), *rows)
    return f"\n## {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)
