"""Finds the old flags, variables and metric names in launch files, and names what it cannot read."""

from __future__ import annotations

import os
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator

from aliasing.source.files import Unreadable, code_cells, is_notebook, read_bytes
from aliasing.tools.analysis import declared, settings
from aliasing.tools.analysis.declared import Declared
from aliasing.tools.analysis.findings import IGNORE, Finding, Outcome
from aliasing.tools.analysis.launch import flags, formats
from aliasing.tools.analysis.launch.commands import Command, of_vllm
from aliasing.tools.analysis.launch.documents import Documents
from aliasing.tools.analysis.launch.kinds import Kind, kind_of
from aliasing.tools.analysis.launch.shell import Shell, Word
from aliasing.tools.analysis.library import Library

_LARGEST = 20 * 2**20
_VARIABLE = re.compile(
    r"""(?<![\w${])(VLLM_\w+)(?:["']?[ \t]*[=:][ \t]*|(?<=\w)["']?\s+(?:value: *)?)["']?([^\s"',]*)"""
)
_SETS = re.compile(r"""(ENV|%env|name:|-e|--env)[ \t]+["']?$""")


class _Text:
    """A file, or a notebook's cell."""

    def __init__(self, path: str, text: str, cell: int | None = None) -> None:
        self.path, self.text, self.cell = path, text, cell
        self.code = re.sub(r"(?m)(?<!\S)#.*", formats.blanked, text)
        self._starts = [0, *(each.end() for each in re.finditer("\n", text))]
        self._ignored = {self.line(each.start()) for each in IGNORE.finditer(text)}
        self._places: dict[str, list[int]] = {}

    def line(self, offset: int) -> int:
        return max(bisect_right(self._starts, offset), 1)

    def is_ignored(self, offset: int) -> bool:
        return self.line(offset) in self._ignored

    def place_of(self, flag: Word) -> int:
        """Where it is written, with or without its dashes."""
        if flag.text not in self._places:
            pattern = rf"(?<![\w-])(-?--)?{re.escape(flag.text[2:])}(?![\w-])"
            self._places[flag.text] = [each.start() for each in re.finditer(pattern, self.code)]
        places = self._places[flag.text]
        return places[min(bisect_left(places, flag.offset - 1), len(places) - 1)] if places else max(flag.offset, 0)

    def finding(self, offset: int, outcome: Outcome) -> Finding:
        line = self.line(offset)
        return Finding(self.path, self.cell, line, offset - self._starts[line - 1] + 1, outcome, False)

    def lines(self, offsets: Iterable[int]) -> list[str]:
        cell = "" if self.cell is None else f"cell {self.cell}:"
        numbers = {self.line(each) for each in offsets if not self.is_ignored(each)}
        return [f"{self.path}:{cell}{number}" for number in sorted(numbers)]


class Launch:
    def __init__(self, library: Library, known: Declared) -> None:
        self._resolver, self._variables = library.resolver, known.variables
        self.flags = flags.Flags(library)
        self.files = 0
        #: What could not be followed: files with the reason, and the lines of three kinds of doubt.
        self.passed_over: list[str] = []
        self.unparsed: list[str] = []
        self.computed: list[str] = []
        self.untraced: list[str] = []

    def findings(self, paths: Iterable[str]) -> Iterator[Finding]:
        """YAML comes last, so that a file which a command names with --config is known for what it is."""
        for path in sorted(paths, key=lambda path: kind_of(path) == "document"):
            try:
                yield from self._of_file(path)
            except Unreadable as error:
                self.passed_over.append(f"{path} {error}")

    def _of_file(self, path: str) -> Iterator[Finding]:
        if is_notebook(path):
            for number, cell in code_cells(read_bytes(path, 5 * _LARGEST)):
                yield from self._of_text(_Text(path, formats.script_of_cell(cell), number), "shell")
            return
        content = read_bytes(path, _LARGEST)
        roughly = content.replace(b"\0", b"").decode("latin-1")
        is_config = os.path.basename(path) in self.flags.configs
        if not (is_config or "vllm" in roughly.lower() or self.flags.any_old.search(roughly)):
            return
        try:
            text = re.sub(r"\r\n?", "\n", content.decode("utf-8-sig"))
        except UnicodeDecodeError as error:
            raise Unreadable("is not in UTF-8") from error
        self.files += 1
        yield from self._of_text(_Text(path, text), kind_of(path) or "shell")

    def _of_text(self, file: _Text, kind: Kind) -> Iterator[Finding]:
        found = [*settings.metrics_in(file.code, self._resolver), *self._of_variables(file.code)]
        try:
            commands = self._commands(file, kind)
        except (Unreadable, RecursionError) as error:  # Its variables and metrics need no parsing.
            self.passed_over.append(f"{file.path} {error if isinstance(error, Unreadable) else 'is nested too deeply'}")
            commands = []
        found += [(file.place_of(flag), outcome) for each in commands for flag, outcome in self.flags.of(each)]
        self.computed += file.lines(
            word.offset or each.words[0].offset for each in commands for word in flags.computed(each)
        )
        reported = {file.line(offset) for offset, _ in found}
        mentions = (each.start() for each in self.flags.refused.finditer(file.code))
        self.untraced += file.lines(each for each in mentions if file.line(each) not in reported)
        for offset, outcome in sorted(dict.fromkeys(found), key=lambda each: each[0]):
            if not file.is_ignored(offset):
                yield file.finding(offset, outcome)

    def _commands(self, file: _Text, kind: Kind) -> list[Command]:
        shell, found = Shell(), []
        if kind == "document":
            is_config = os.path.basename(file.path) in self.flags.configs
            # Dashboards and data sets are large, and name no flag.
            if is_config or not file.path.lower().endswith(".json") or re.search(r"[\s\"]--\w", file.text):
                found = Documents(shell, self.flags.options).read(file.text, is_config)
        elif kind == "dockerfile":
            formats.read_dockerfile(file.text, shell)
        elif kind == "lines":
            formats.read_lines(file.text, shell)
        elif file.text.strip():
            shell.run(file.text)
        self.unparsed += file.lines(shell.errors if kind == "shell" else ())
        return [*found, *filter(None, map(of_vllm, [*shell.commands, *shell.unread_values()]))]

    def _of_variables(self, code: str) -> Iterator[tuple[int, Outcome]]:
        for found in _VARIABLE.finditer(code):
            is_set = re.match(r"""\w+["']?[ \t]*[=:]""", found[0]) or _SETS.search(
                code[max(0, found.start() - 20) : found.start()]
            )
            if is_set and (change := self._variables.get(found[1])):
                yield found.start(), declared.exported(change, found[2])
