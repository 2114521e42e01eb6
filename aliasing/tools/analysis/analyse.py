"""Runs the analysis over a selection of files."""

from __future__ import annotations

import contextlib
import gc
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from aliasing.catalog.resolver import Resolver
from aliasing.runtime.dating.ages import Age
from aliasing.source.files import Source, Unreadable, is_notebook, read_source
from aliasing.tools.analysis import declared, skimming
from aliasing.tools.analysis.dates import Date, Dates
from aliasing.tools.analysis.files import Selection
from aliasing.tools.analysis.findings import Finding, Outcome, Unread
from aliasing.tools.analysis.library import Library, is_vllm
from aliasing.tools.analysis.project import Imports
from aliasing.tools.analysis.traversal import Context, Located
from aliasing.tools.analysis.walker import Walker

Progress = Callable[[Sequence[str]], Iterable[str]]

#: Characters of source after which the trees that the evaluator holds are let go.
_MOST_HELD = 500_000
_VLLM = re.compile("vllm", re.IGNORECASE)


@dataclass
class Result:
    vllm: str
    files: int
    findings: list[Finding] = field(default_factory=list)
    #: Uses that did not work on the code's own release either, and changed defaults, each at the first call that
    #: relies on it. They never affect the exit status.
    notes: list[Finding] = field(default_factory=list)
    unread: list[Unread] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)
    dates: list[Date] = field(default_factory=list)
    already_dead: int = 0  # how many of the notes are such uses
    gone_from_baseline: int = 0


class Analysis:
    def __init__(self, selection: Selection, resolver: Resolver | Library, dates: Dates) -> None:
        self.context = Context(resolver if isinstance(resolver, Library) else Library(resolver))
        self.dates = dates
        self.result = Result(self.context.library.version, len(selection.files), unread=list(selection.unread))
        self._selection = selection
        self._noted: set[str] = set()
        self._opaque: list[str] = []
        self._unknown: list[str] = []
        self._walked = 0

    def run(self, progress: Progress = iter) -> Result:
        for _ in self.walk(progress):
            pass
        return self.result

    def walk(self, progress: Progress = iter) -> Iterator[Walker]:
        """Each file that may use vLLM, once it has been walked. The result is complete when this ends."""
        files, project = self._selection.files, self.context.project
        # Every file is parsed, but one that does not mention vLLM is walked only if its imports lead there.
        wanted = set(filter(skimming.may_use_vllm, files))
        with _room_for_trees():
            others = [path for path in files if path not in wanted]
            with skimming.in_background(others) as skimmed:
                for path in progress([path for path in files if path in wanted]):
                    if source := self._read(path):
                        self._prepare(source)
                for path, (imports, problem) in zip(progress(others), skimmed, strict=True):
                    project.note_imports(path, imports)
                    if problem:
                        self.result.unread.append(Unread(path, problem))
            for path in progress([path for path in files if path in wanted or self._is_reached(path)]):
                if source := project.kept(path) or self._read(path):
                    yield from self._walk(source)
                    self._make_room(len(source.text))
        launch = self.context.launch
        self.context.library.read_as(Age())  # A flag is typed for whichever vLLM is installed.
        self.result.findings += launch.findings([*self._selection.launch, *filter(is_notebook, files)])
        self.result.dates = list(self.dates.found.values())
        self.result.files += launch.files
        self.result.unread[:] = sorted(dict.fromkeys(self.result.unread), key=lambda each: each.path)
        self.result.not_checked += self._limits()

    def again(self, paths: Sequence[str]) -> Iterator[Walker]:
        """Walks files once more, now that all have been seen, and adds nothing to the result."""
        with _room_for_trees():
            for source in filter(None, map(self._read, paths)):
                yield self._walked_through(source)
                self._make_room(len(source.text))

    def afresh(self) -> Analysis:
        """For the same files, after they have changed. They keep their dates."""
        self.context.evaluator.forget()
        return Analysis(self._selection, self.context.library, self.dates)

    def _walked_through(self, source: Source) -> Walker:
        self.context.library.read_as(self.dates.of(source.path).vllm)
        walker = Walker(source, self.context, self._is_for_vllm(source))
        walker.walk()
        return walker

    def _is_for_vllm(self, source: Source) -> bool:
        return bool(_VLLM.search(source.text)) or self.context.project.may_reach_vllm(source.path)

    def _is_reached(self, path: str) -> bool:
        absolute = (name for level, name in self.context.project.imports(path).everywhere if not level)
        return self.context.project.may_reach_vllm(path) or any(map(self.context.transformers.name, absolute))

    def _make_room(self, size: int) -> None:
        self._walked += size
        if self._walked > _MOST_HELD:
            self._walked = 0
            self.context.evaluator.forget()
            gc.collect(1)

    def _prepare(self, source: Source) -> None:
        imports = Imports.of(source)
        self.context.project.note_imports(source.path, imports)
        self.context.project.keep(source)
        # The walk will ask for these. Asking now reads vLLM's files while the other processes read the user's.
        for level, path in sorted(imports.everywhere):
            module, _, name = path.rpartition(".")
            if not level and is_vllm(module) and name != "*":
                self.context.library.attribute(module, name)

    def _read(self, path: str) -> Source | None:
        try:
            source = read_source(path)
        except Unreadable as error:
            self.result.unread.append(Unread(path, str(error)))
            return None
        self.result.unread += [Unread(path, problem) for problem in source.problems]
        return source

    def _walk(self, source: Source) -> Iterator[Walker]:
        try:
            walker = self._walked_through(source)
        except RecursionError:
            self.result.unread.append(Unread(source.path, "is nested too deeply to check"))
            return
        found = dict.fromkeys(finding_at(source, use.node, use.outcome, use.guarded) for use in walker.uses)
        for finding in sorted(found, key=lambda each: (each.cell or 0, each.line, each.column)):
            self._add(finding)
        for name, (change, call) in walker.defaults.items():
            if name not in self._noted:
                self._noted.add(name)
                self.result.notes.append(finding_at(source, call, declared.accepted(change)))
        self._opaque += dict.fromkeys(f"{source.path}:{source.locate(call.lineno)[1]}" for call in walker.opaque)
        self._unknown += (f"{source.path}:{each.alias.lineno}" for each in walker.imports if each.step.is_unknown)
        unknown = (each for each in walker.chains if each.steps[-1].is_unknown)
        self._unknown += (f"{source.path}:{each.root.lineno}" for each in unknown)
        yield walker

    def _add(self, finding: Finding) -> None:
        library, outcome = self.context.library, finding.outcome
        if not library.was_dead(outcome):
            self.result.findings.append(finding)
            return
        release = library.written_for or library.version
        message = f"{outcome.message} It did not work on the code's own release either, vLLM {release}."
        self.result.notes.append(finding._replace(outcome=outcome._replace(message=message, fails=False)))
        self.result.already_dead += 1

    def _limits(self) -> Iterator[str]:
        library = self.context.library
        if not library.is_described:
            yield "what this vLLM has changed since the nearest release in the catalog; run `aliasing learn` for that"
        if self._opaque:
            yield f"keywords or module names that are computed at run time, in {_some(self._opaque)}"
        if self._unknown:
            yield f"names that a module of vLLM's would have only by importing them itself, in {_some(self._unknown)}"
        launch = self.context.launch
        yield from (f"the commands in a file that is passed over: {each}" for each in launch.passed_over)
        if launch.unparsed:
            yield f"what is no valid shell, in {', '.join(launch.unparsed)}"
        if launch.computed:
            yield f"arguments of vLLM that are known only when the command runs, in {_some(launch.computed)}"
        if launch.untraced:
            yield f"whether a flag that is refused reaches vLLM, in {', '.join(launch.untraced)}"
        if self._selection.passed_over:
            yield f"environments, and ignored or excluded paths: {_some(self._selection.passed_over)}"
        yield "objects whose class the code does not show, new abstract methods, and what changed behind one signature"


def finding_at(source: Source, node: Located, outcome: Outcome, guarded: bool = False) -> Finding:
    line, column = source.lines[node.lineno - 1], node.col_offset
    if not line.isascii():  # The parser counts bytes.
        column = len(line.encode(errors="replace")[:column].decode(errors="replace"))
    return Finding(source.path, *source.locate(node.lineno), column + 1, outcome, guarded)


def _some(items: list[str]) -> str:
    return ", ".join(items[:3]) + (f" and {len(items) - 3} more" if items[3:] else "")


@contextlib.contextmanager
def _room_for_trees() -> Iterator[None]:
    """Syntax trees are millions of small objects, which the collector would keep going over. Each elif is a level."""
    thresholds, depth = gc.get_threshold(), sys.getrecursionlimit()
    gc.set_threshold(3_000_000, 20, 20)
    sys.setrecursionlimit(max(depth, 4000))
    try:
        yield
    finally:
        gc.freeze()  # The command is about to end, and going over them once more takes a fifth of its time.
        gc.set_threshold(*thresholds)
        sys.setrecursionlimit(depth)
