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
from aliasing.tools.analysis.analyse import Analysis, Result, finding_at
from aliasing.tools.analysis.files import Selection
from aliasing.tools.analysis.findings import Finding, Unread
from aliasing.tools.commands.settings import Settings, settle
from aliasing.tools.commands.target import release_of_code, resolver_for
from aliasing.tools.rewriting.destinations import Destinations
from aliasing.tools.rewriting.text import Text, write_over

if TYPE_CHECKING:
    from aliasing.tools.analysis.walker import Walker


def fix(paths: list[str], exclude: list[str], vllm: str | None, diff: bool, written_for: str | None = None) -> int:
    reports.require("libcst", "fix")
    from aliasing.tools.rewriting.plan import Plan

    vllm, written_for, exclude = settle(paths, Settings(vllm, written_for, exclude))
    selection = Selection(paths, exclude)
    resolver = resolver_for(vllm)
    analysis = Analysis(selection, resolver, release_of_code(written_for, (), resolver))
    patched, legacy = {}, []
    for walker in analysis.walk(reports.progress):  # One at a time: together their trees would fill the memory.
        patched.update(walker.patched)
        legacy += [walker.source.path] * bool(walker.uses and not is_notebook(walker.source.path))
    destinations = Destinations(analysis.context, patched)
    settled: set[Finding] = set()
    unwritten: list[Unread] = []
    changed = 0
    for walker in analysis.again(legacy):
        try:
            text = Text(walker.source)
            plan = Plan(walker, text, analysis.context, destinations)
            plan.make_edits()
            if (content := text.edited()) == text.original:
                continue
            _apply(walker, text.original, content, paths, diff)
        except Unreadable as error:
            unwritten.append(Unread(walker.source.path, f"was left alone: it {error}"))
            continue
        changed += 1
        settled.update(finding_at(walker.source, *use[:3]) for use in walker.uses if use.node in plan.settled)

    # Once files have changed, what is left is read from them again: its lines have moved.
    result = analysis.afresh().run() if changed and not diff else analysis.result
    result.unread += unwritten
    left = [finding for finding in result.findings if not (diff and finding in settled)]
    for line in _summary(
        result, left, f"{reports.count(len(settled), 'use')} in {reports.count(changed, 'file')}", diff
    ):
        print(line, file=sys.stderr if diff else sys.stdout)
    reports.refuse_if_incomplete(result)
    return int(any(not finding.guarded for finding in left) or (diff and changed > 0))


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


def _summary(result: Result, left: list[Finding], done: str, diff: bool) -> Iterator[str]:
    yield reports.plain(f"{'Would rewrite' if diff else 'Rewrote'} {done}, for vLLM {result.vllm}.")
    if left:
        yield f"Left for a person: {reports.count(len(left), 'use')}."
    yield from map(reports.line, left)
    yield from (reports.plain(f"{unread.path} {unread.reason}") for unread in result.unread)
