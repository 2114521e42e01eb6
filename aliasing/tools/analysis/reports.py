"""A result as text, as JSON and as GitHub annotations."""

from __future__ import annotations

import json
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from importlib.util import find_spec
from typing import get_args

from aliasing.runtime.dating.ages import CURRENT, Age
from aliasing.tools.analysis.analyse import Result
from aliasing.tools.analysis.findings import Finding, Status
from aliasing.tools.errors import CommandError

FORMAT = 1


def require(module: str, purpose: str) -> None:
    if find_spec(module) is None:
        raise CommandError(f"{purpose} needs {module}: pip install {module}, or install aliasing with what it requires")


def plain(text: str) -> str:
    """``text`` on one line, with nothing that a terminal would obey or could not show."""
    shown = "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
    return shown.encode(sys.stdout.encoding or "utf-8", "backslashreplace").decode(sys.stdout.encoding or "utf-8")


def progress(paths: Sequence[str]) -> Iterable[str]:
    if not sys.stderr.isatty() or find_spec("rich") is None:
        return paths
    from rich.console import Console
    from rich.progress import track

    shown: Iterable[str] = track(paths, "Reading", console=Console(stderr=True), transient=True)
    return shown


def level(finding: Finding, strict: bool) -> str:
    """An error makes the command fail."""
    if finding.guarded or finding.is_known:
        return "note"
    return "error" if strict or finding.blocks else "warning"


def dates(result: Result) -> Iterator[str]:
    """A sentence for each release that has been found."""
    for each in result.dates:
        for library, age in (("vLLM", each.vllm), ("transformers", each.transformers)):
            release = f"this {library}" if age.release == CURRENT else f"{library} {age.release}"
            limit = "" if age.is_firm or age.release == CURRENT else " or earlier"
            follows_from_vllm = (
                age is each.transformers and each.vllm.source and age.source.startswith(each.vllm.source)
            )
            if age.release and not follows_from_vllm:
                yield f"{each.path or 'The code'} was written for {release}{limit}: {age.source}."


def as_json(result: Result) -> str:
    def entry(finding: Finding) -> dict[str, object]:
        outcome = finding.outcome
        return {
            "path": finding.path,
            **({} if finding.cell is None else {"cell": finding.cell}),
            "line": finding.line,
            "column": finding.column,
            "name": outcome.name,
            "status": outcome.status,
            "new": outcome.new,
            "guarded": finding.guarded,
            "fails": outcome.fails,
            "message": outcome.message,
            **({"in_baseline": True} if finding.is_known else {}),
        }

    def age(own: Age) -> dict[str, object]:
        return {"release": own.release or None, "evidence": own.source or None, "firm": own.is_firm}

    document = {
        "version": FORMAT,
        "vllm": result.vllm,
        "files": result.files,
        "dates": [
            {"path": each.path, "vllm": age(each.vllm), "transformers": age(each.transformers)} for each in result.dates
        ],
        "findings": [entry(finding) for finding in result.findings],
        "notes": [entry(note) for note in result.notes],
        "unread": [unread._asdict() for unread in result.unread],
        "not_checked": result.not_checked,
    }
    return json.dumps(document, indent=1)


def as_annotations(result: Result, strict: bool) -> Iterator[str]:
    yield from (_annotate(level(each, strict).replace("note", "notice"), each) for each in result.findings)
    yield from (_annotate("notice", note) for note in result.notes)
    yield from (_command("error", unread.reason, file=unread.path, title="not checked") for unread in result.unread)
    yield from (_command("notice", each, title="written for") for each in dates(result))
    yield _command("notice", "; ".join(result.not_checked), title="not checked")


def _annotate(level: str, finding: Finding) -> str:
    if finding.cell is not None:  # A cell's lines are not the file's.
        message = f"Cell {finding.cell}, line {finding.line}: {finding.outcome.message}"
        return _command(level, message, file=finding.path, title=_label(finding))
    where = {"file": finding.path, "line": finding.line, "col": finding.column}
    return _command(level, f"{finding.outcome.message} [{finding.outcome.name}]", **where, title=_label(finding))


def _command(level: str, message: str, **properties: object) -> str:
    def escape(text: object, special: str) -> str:
        return plain(str(text).translate({ord(character): f"%{ord(character):02X}" for character in special}))

    listed = ",".join(name + "=" + escape(value, "%\r\n:,") for name, value in properties.items())
    return f"::{level} {listed}::" + escape(message, "%\r\n")


def _label(finding: Finding) -> str:
    remark = ", guarded" if finding.guarded else ", fails" if finding.blocks else ""
    return finding.outcome.status + remark + ", in the baseline" * finding.is_known


def line(finding: Finding, label: str = "") -> str:
    cell = "" if finding.cell is None else f"cell {finding.cell}:"
    return plain(
        f"{finding.path}:{cell}{finding.line}:{finding.column}: {label or _label(finding)}: {finding.outcome.message}"
        f" [{finding.outcome.name}]"
    )


def print_text(result: Result) -> None:
    for finding in (each for each in result.findings if not each.is_known):
        print(line(finding))
    for note in result.notes:
        print(line(note, "note"))
    for unread in result.unread:
        print(plain(f"{unread.path}: not checked: {unread.reason}"))
    for sentence in dates(result):
        print(plain(sentence))
    if result.findings:
        _print_table(result.findings)
    failing = sum(finding.blocks for finding in result.findings)
    found = f"{count(len(result.findings), 'legacy use')}, of which {failing} will fail even with aliasing"
    summary = found if result.findings else "no legacy use found"
    lacking = f" ({len(result.unread)} not checked)" if result.unread else ""
    print(plain(f"{count(result.files, 'file')}{lacking} against vLLM {result.vllm}: {summary}."))
    if known := sum(finding.is_known for finding in result.findings):
        new = sum(finding.blocks and not finding.is_known for finding in result.findings)
        print(f"The baseline has {known} of them, which are not shown. Of the others, {new} will fail.")
    if result.gone_from_baseline:
        print(
            f"The baseline also has {count(result.gone_from_baseline, 'use')} no longer found; see --update-baseline."
        )
    if result.already_dead:
        dead = f"{count(result.already_dead, 'use')} did not work on the code's own release either"
        print(f"{dead}. Those are notes; with --written-for current they are findings.")
    if behind := sum(finding.guarded and finding.outcome.fails for finding in result.findings):
        print(f"{count(behind, 'guarded use')} would fail too; see that the guards hold on this vLLM.")
    for limit in result.not_checked:
        print(plain(f"Not checked: {limit}."))


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _print_table(findings: list[Finding]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    columns = ("works", "fails", "guarded")
    counts = Counter(
        (finding.outcome.status, "guarded" if finding.guarded else "fails" if finding.blocks else "works")
        for finding in findings
    )
    table = Table("", *(Column(name, justify="right") for name in columns), box=box.SIMPLE_HEAD)
    for status in get_args(Status):
        if any(numbers := [counts[status, column] for column in columns]):
            table.add_row(status, *map(str, numbers))
    Console().print(table)


def refuse_if_incomplete(result: Result) -> None:
    if result.unread:
        first, others = result.unread[0], len(result.unread) - 1
        rest = f", and {others} more" if others else ""
        raise CommandError(plain(f"the result is incomplete: {first.path} {first.reason}{rest}"))
