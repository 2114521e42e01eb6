"""``aliasing fix``."""

from __future__ import annotations

import difflib
import io
import os
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from aliasing.source.files import Unreadable, is_notebook, python_source
from aliasing.tools.analysis import reports
from aliasing.tools.analysis.analyse import Analysis, finding_at
from aliasing.tools.analysis.files import Selection
from aliasing.tools.analysis.findings import Finding, Unread
from aliasing.tools.commands.settings import Settings, settle
from aliasing.tools.commands.target import release_of_code, resolver_for
from aliasing.tools.rewriting.destinations import Destinations
from aliasing.tools.rewriting.text import Text, write_over

if TYPE_CHECKING:
    from aliasing.tools.analysis.walker import Walker
    from aliasing.tools.rewriting.plan import Plan

_NOT_EDITED = "the file was not edited: fix writes only to Python files that it may change"


def fix(paths: list[str], exclude: list[str], vllm: str | None, diff: bool, written_for: str | None = None) -> int:
    reports.require("libcst", "fix")
    vllm, written_for, exclude = settle(paths, Settings(vllm, written_for, exclude))
    resolver = resolver_for(vllm)
    analysis = Analysis(Selection(paths, exclude), resolver, release_of_code(written_for, (), resolver))
    settled: set[Finding] = set()
    reasons: dict[Finding, str] = {}
    unwritten: list[Unread] = []
    changed = 0
    for walker, text, plan in _plans(analysis, reasons, unwritten):
        try:
            if (content := text.edited()) == text.original:
                continue
            _apply(walker, text.original, content, paths, diff)
        except Unreadable as error:
            unwritten.append(Unread(walker.source.path, f"was left alone: it {error}"))
            continue
        changed += 1
        settled.update(finding_at(walker.source, *use[:3]) for use in walker.uses if use.node in plan.settled)

    if changed and not diff:  # What is left is read from the files again, since its lines have moved.
        analysis, reasons = analysis.afresh(), {}
        for _ in _plans(analysis, reasons, []):
            pass
    result = analysis.result
    result.unread += unwritten
    left = [finding for finding in result.findings if not (diff and finding in settled)]
    done = f"{reports.count(len(settled), 'use')} in {reports.count(changed, 'file')}"
    lines = [f"{'Would rewrite' if diff else 'Rewrote'} {done}, for vLLM {result.vllm}."]
    lines += [f"Left for a person: {reports.count(len(left), 'use')}."] * bool(left)
    for finding in left:
        lines += [reports.line(finding), f"    Left, since {reasons.get(finding, _NOT_EDITED)}."]
    lines += [f"{unread.path} {unread.reason}" for unread in result.unread]
    for line in lines:
        print(reports.plain(line), file=sys.stderr if diff else sys.stdout)
    reports.refuse_if_incomplete(result)
    return int(any(not finding.guarded for finding in left) or (diff and changed > 0))


def _plans(
    analysis: Analysis, reasons: dict[Finding, str], unwritten: list[Unread]
) -> Iterator[tuple[Walker, Text, Plan]]:
    """Runs the analysis, and gives the edits to each file that has a legacy use. ``reasons`` gets why any stays."""
    from aliasing.tools.rewriting.plan import Plan

    patched, legacy = {}, []
    for walker in analysis.walk(reports.progress):  # One at a time: together their trees would fill the memory.
        patched.update(walker.patched)
        legacy += [walker.source.path] * bool(walker.uses and not is_notebook(walker.source.path))
    destinations = Destinations(analysis.context, patched)
    for walker in analysis.again(legacy):
        try:
            text = Text(walker.source)
            plan = Plan(walker, text, analysis.context, destinations)
            plan.make_edits()
        except Unreadable as error:
            unwritten.append(Unread(walker.source.path, f"was left alone: it {error}"))
            continue
        left = (use for use in walker.uses if use.node not in plan.settled)
        reasons.update((finding_at(walker.source, *use[:3]), plan.reason(use)) for use in left)
        yield walker, text, plan


def _apply(walker: Walker, before: bytes, after: bytes, paths: list[str], diff: bool) -> None:
    path = walker.source.path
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
