"""``aliasing fix``."""

from __future__ import annotations

import difflib
import io
import os
import sys
from collections.abc import Iterator
from typing import NamedTuple

from aliasing.source.files import Unreadable, is_notebook, python_source
from aliasing.tools.analysis import reports
from aliasing.tools.analysis.analyse import Analysis, finding_at
from aliasing.tools.analysis.dates import Date, Dates
from aliasing.tools.analysis.files import Selection
from aliasing.tools.analysis.findings import Finding, Unread
from aliasing.tools.commands.settings import Settings, settle
from aliasing.tools.commands.target import dates_for, resolver_for
from aliasing.tools.rewriting.destinations import Destinations
from aliasing.tools.rewriting.text import Text, write_over

_NOT_EDITED = "the file was not edited: fix writes only to Python files that it may change"
_DATES_THE_CODE = (
    "aliasing tells the code's release by it, and a use that is left needs that release. "
    "Port that use, or set ALIASING_WRITTEN_FOR for fix and at run time"
)


class _Edit(NamedTuple):
    path: str
    before: bytes
    after: bytes
    settled: list[Finding]
    date: Date
    needed: set[str]  # the latest release that the code may be dated to, for each use that is left


def fix(paths: list[str], exclude: list[str], vllm: str | None, diff: bool, written_for: str | None = None) -> int:
    reports.require("libcst", "fix")
    settings = settle(paths, Settings(vllm, written_for, exclude))
    resolver = resolver_for(settings.vllm)
    analysis = Analysis(Selection(paths, settings.exclude), resolver, dates_for(settings.written_for, resolver))
    reasons: dict[Finding, str] = {}
    unwritten: list[Unread] = []
    edits = list(_edits(analysis, reasons, unwritten))
    held = _losing_their_date(edits, analysis.dates)
    done: list[_Edit] = []
    for edit in (each for each in edits if each.after != each.before):
        if edit.date in held:
            reasons.update(dict.fromkeys(edit.settled, _DATES_THE_CODE))
            continue
        try:
            _apply(edit, paths, diff)
        except Unreadable as error:
            unwritten.append(Unread(edit.path, f"was left alone: it {error}"))
        else:
            done.append(edit)
    settled = {finding for edit in done for finding in edit.settled}

    if done and not diff:  # What is left is read from the files again, since its lines have moved.
        analysis = analysis.afresh()
        for _ in _edits(analysis, reasons, []):
            pass
    result = analysis.result
    result.unread += unwritten
    left = [finding for finding in result.findings if not (diff and finding in settled)]
    amount = f"{reports.count(len(settled), 'use')} in {reports.count(len(done), 'file')}"
    lines = [f"{'Would rewrite' if diff else 'Rewrote'} {amount}, for vLLM {result.vllm}."]
    lines += [f"Left for a person: {reports.count(len(left), 'use')}."] * bool(left)
    for finding in left:
        lines += [reports.line(finding), f"    Left, since {reasons.get(finding, _NOT_EDITED)}."]
    lines += [*reports.dates(result), *(f"{unread.path} {unread.reason}" for unread in result.unread)]
    for line in lines:
        print(reports.plain(line), file=sys.stderr if diff else sys.stdout)
    reports.refuse_if_incomplete(result)
    return int(any(not finding.guarded for finding in left) or (diff and bool(done)))


def _edits(analysis: Analysis, reasons: dict[Finding, str], unwritten: list[Unread]) -> Iterator[_Edit]:
    """Runs the analysis, and gives the edit to each file that has a legacy use. ``reasons`` gets why any stays."""
    from aliasing.tools.rewriting.plan import Plan

    patched, legacy = {}, []
    for walker in analysis.walk(reports.progress):  # One at a time: together their trees would fill the memory.
        patched.update(walker.patched)
        legacy += [walker.source.path] * bool(walker.uses and not is_notebook(walker.source.path))
    destinations = Destinations(analysis.context, patched)
    for walker in analysis.again(legacy):
        path = walker.source.path
        try:
            text = Text(walker.source)
            plan = Plan(walker, text, analysis.context, destinations)
            plan.make_edits()
            after = text.edited()
        except Unreadable as error:
            unwritten.append(Unread(path, f"was left alone: it {error}"))
            continue
        found = {finding_at(walker.source, *use[:3]): use for use in walker.uses}
        settled = [finding for finding, use in found.items() if use.node in plan.settled]
        reasons.update((finding, plan.reason(use)) for finding, use in found.items() if use.node not in plan.settled)
        date = analysis.dates.of(path)
        yield _Edit(path, text.original, after, settled, date, plan.releases_needed(date.vllm.release))


def _losing_their_date(edits: list[_Edit], dates: Dates) -> set[Date]:
    """The packages and scripts that only their old forms date, and that would seem too new for what is left."""
    groups: dict[Date, list[_Edit]] = {}
    for edit in edits:
        if edit.date.vllm.release and not edit.date.vllm.is_firm and not dates.is_given:
            groups.setdefault(edit.date, []).append(edit)
    return {
        date
        for date, own in groups.items()
        if any(each.after != each.before for each in own)
        and not dates.would_be_as_old([each.after for each in own], {one for each in own for one in each.needed})
    }


def _apply(edit: _Edit, paths: list[str], diff: bool) -> None:
    path, before, after = edit.path, edit.before, edit.after
    real = os.path.join(os.path.realpath(path), "")
    if not any(real.startswith(os.path.join(os.path.realpath(given), "")) for given in paths):
        raise Unreadable("is reached by a link that leads out of the given paths")
    try:
        python_source(path, after)
    except Unreadable as error:
        raise Unreadable(f"could not be rewritten, since the result {error}") from error
    if diff:
        _print_diff(path, before, after)
    elif not os.stat(path).st_mode & 0o222:
        raise Unreadable("is read-only")
    else:
        try:
            write_over(path, after)
        except OSError as error:
            raise Unreadable(f"cannot be written: {error.strerror}") from error


def _print_diff(path: str, before: bytes, after: bytes) -> None:
    name = reports.plain(path).encode() if not path.isprintable() else os.fsencode(path)
    old, new = (io.BytesIO(content).readlines() for content in (before, after))
    for line in difflib.diff_bytes(difflib.unified_diff, old, new, name, name):
        line = line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"
        if sys.stdout.isatty():
            print(reports.plain(line.decode(errors="replace").rstrip("\r\n").expandtabs()))
        else:  # The file's own bytes, so that patch can apply them.
            sys.stdout.buffer.write(line)
