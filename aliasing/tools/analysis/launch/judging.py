"""What becomes of the flags, variables and metric names in a launch file."""

from __future__ import annotations

import contextlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any

from aliasing.catalog.periods import Place
from aliasing.changes import engine_args
from aliasing.plan.calls import Step
from aliasing.source.files import Unreadable, code_cells, is_notebook, read_bytes
from aliasing.tools.analysis import declared, settings
from aliasing.tools.analysis.declared import Declared
from aliasing.tools.analysis.findings import IGNORE, Finding, Outcome
from aliasing.tools.analysis.launch import formats
from aliasing.tools.analysis.launch.commands import Command, in_script
from aliasing.tools.analysis.library import Library

_LARGEST = 20 * 2**20
_YAML = (".yaml", ".yml")
_VARIABLE = re.compile(
    r"""(?<![\w${])(VLLM_\w+)(?:["']?[ \t]*[=:][ \t]*|(?<=\w)["']?\s+(?:value: *)?)["']?([^\s"',]*)"""
)
_SETS = re.compile(r"""(ENV|%env|name:|-e|--env)[ \t]+["']?$""")


class Launch:
    def __init__(self, library: Library, known: Declared) -> None:
        self._resolver, self._variables = library.resolver, known.variables
        own = (*engine_args.args.changes, *engine_args.async_args.changes)
        flags = (each for each in own if each.form in ("keyword", "flag") and not each.method and len(each.name) > 1)
        self._flags = {each.name: each for each in flags if self._resolver.is_after(each.last)}
        past = library.history.signatures(Place.parse(engine_args.PATH))
        self._options = {
            "host",
            "port",
            "api_key",
            "chat_template",
            *self._flags,
            *(n for _, each in past for n in each.names),
        }
        self._configs: set[str] = set()
        #: The files that could not be followed, each with why.
        self.passed_over: list[str] = []
        self.files = 0

    def findings(self, paths: Iterable[str]) -> Iterator[Finding]:
        """YAML comes last, so that a file which a command names with --config is known for what it is."""
        for path in sorted(paths, key=lambda path: path.lower().endswith(_YAML)):
            try:
                yield from self._of_file(path)
            except Unreadable as error:
                self.passed_over.append(f"{path} {error}")

    def _of_file(self, path: str) -> Iterator[Finding]:
        if is_notebook(path):
            for number, cell in code_cells(read_bytes(path, 5 * _LARGEST)):
                script = formats.script_of_cell(cell)
                yield from self._located(path, script, in_script(script), number)
            return
        content, name = read_bytes(path, _LARGEST), os.path.basename(path)
        is_yaml = name.lower().endswith(_YAML)
        is_named = b"vllm" in content.lower().replace(b"\0", b"")
        if not is_named and not (
            is_yaml and self._flags.keys() & re.findall(r"(?m)^\W*(\w+):", content.decode("latin-1").replace("-", "_"))
        ):
            return
        try:
            text = re.sub(r"\r\n?", "\n", content.decode("utf-8-sig"))
        except UnicodeDecodeError as error:
            raise Unreadable("is not in UTF-8") from error
        self.files += 1
        commands: list[Command] = []
        try:
            if is_yaml:
                commands += formats.in_yaml(text, self._options, name in self._configs)
            elif not name.lower().endswith(".json"):
                commands += (
                    formats.in_dockerfile(text) if re.search("(?i)dockerfile|containerfile", name) else in_script(text)
                )
        except Unreadable as error:  # Its variables and metrics need no parsing.
            self.passed_over.append(f"{path} {error}")
        yield from self._located(path, text, commands)

    def _located(self, path: str, text: str, commands: Iterable[Command], cell: int | None = None) -> Iterator[Finding]:
        code = re.sub(r"(?m)(?<!\S)#.*", lambda found: " " * len(found[0]), text)
        found = [*settings.metrics_in(code, self._resolver), *self._of_variables(code)]
        for command in commands:
            for flag, outcome in self.of_arguments(command.words):
                pattern = re.compile(rf"(?<![\w-])(--)?{re.escape(flag[2:])}(?![\w-])")
                place = pattern.search(code, command.offset) or pattern.search(code)
                found.append((place.start() if place else command.offset, outcome))
        for offset, outcome in sorted(dict.fromkeys(found), key=lambda each: each[0]):
            start = text.rfind("\n", 0, offset) + 1
            if not IGNORE.search(text[start:].partition("\n")[0]):
                yield Finding(path, cell, text.count("\n", 0, offset) + 1, offset - start + 1, outcome, False)

    def _of_variables(self, code: str) -> Iterator[tuple[int, Outcome]]:
        for found in _VARIABLE.finditer(code):
            is_set = re.match(r"""\w+["']?[ \t]*[=:]""", found[0]) or _SETS.search(
                code[max(0, found.start() - 20) : found.start()]
            )
            if is_set and (change := self._variables.get(found[1])):
                yield found.start(), declared.exported(change, found[2])

    def of_arguments(self, words: list[str]) -> Iterator[tuple[str, Outcome]]:
        """Each old flag, as it is written."""
        for index, word in enumerate(words):
            flag, equals, text = word.partition("=")
            if not flag.startswith("--"):
                continue
            text = (
                text
                if equals
                else next((each for each in words[index + 1 : index + 2] if not each.startswith("--")), "true")
            )
            name, _, key = flag[2:].replace("-", "_").partition(".")
            value = False if name.startswith("no_") else _value(text)
            if name == "config":
                self._configs.add(os.path.basename(text))
            if change := self._flags.get(name) or self._flags.get(name.removeprefix("no_")):
                is_refused = change.action == "refuse" and not change.adapter and not change.is_harmless(value)
                yield (
                    flag,
                    declared.outcome_of(Step(change, change.message)) if is_refused else declared.accepted(change),
                )
            for each in [key] if key else value if isinstance(value, dict) else ():
                if inner := settings.of_key(name, each, self._resolver):
                    yield flag, declared.accepted(inner)
            if (
                name == "limit_mm_per_prompt"
                and re.match(r"\w+=\d", text)
                and self._resolver.is_after(engine_args.PAIRS.last)
            ):
                yield flag, declared.accepted(engine_args.PAIRS)


def _value(text: str) -> Any:
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(text.lower() if text.lower() in ("true", "false") else text)
    return text
