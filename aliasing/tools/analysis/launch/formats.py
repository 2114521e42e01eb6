"""Puts the commands of each kind of file through a shell. Every character keeps its offset."""

from __future__ import annotations

import json
import re

from aliasing.tools.analysis.launch.commands import IMAGE, of_vllm
from aliasing.tools.analysis.launch.shell import Shell, Word

_LOGICAL_LINE = re.compile(r"(?:.*\\[ \t]*\n(?:[ \t]*\n)*)*.*")
_INSTRUCTION = re.compile(
    r"[ \t]*(FROM|ARG|ENV|RUN|CMD|ENTRYPOINT)[ \t]+(?:--(?:mount|platform)=\S+\s+)*", re.IGNORECASE
)
_SETTING = re.compile(r"(?:export +|Environment=\"?)? *([\w.-]+) *([:?+]?)=[-@+! ]??(?!-\w) *")
_MAKE_VARIABLE = re.compile(r"\$\((\w+)\)")


def blanked(found: re.Match[str]) -> str:
    return re.sub(r"[^\n]", " ", found[0])


def _logical_lines(text: str) -> list[tuple[int, str]]:
    """Each with its offset, and with the lines that continue it joined on."""
    text = re.sub(r"(?m)^[ \t]*#.*", blanked, text)
    joined = ((each.start(), re.sub(r"\\[ \t]*\n|\n", _spaces, each[0])) for each in _LOGICAL_LINE.finditer(text))
    return [(offset, line) for offset, line in joined if line.strip()]


def _spaces(found: re.Match[str]) -> str:
    return " " * len(found[0])


def read_dockerfile(text: str, shell: Shell) -> None:
    entries: dict[str, list[Word]] = {}  # the entry point of each stage that has a name
    entry: list[Word] = []
    stage = ""
    for offset, line in _logical_lines(text):
        found = _INSTRUCTION.match(line)
        kind, start = (found[1].upper(), found.end()) if found else ("", 0)
        rest, offset = line[start:], offset + start
        listed = _json_words(rest, offset)
        if kind == "FROM" and (words := shell.words(rest, offset)):
            is_server = any(IMAGE.search(each.text) for each in words)
            entry = [Word("vllm", offset), Word("serve", offset)] if is_server else entries.get(words[0].text, [])
            stage = words[-1].text
        elif kind == "ENV" and (pair := re.fullmatch(r"(\w+)\s+(.*)", rest)):
            shell.assign(pair[1], shell.words(pair[2], offset + pair.start(2)))
        elif kind == "ENTRYPOINT":
            entry = listed or []
            shell.add(entry) if listed else shell.run(rest, offset)
        elif listed:
            is_whole = kind != "CMD" or ((own := of_vllm(listed)) and own.is_sure)
            shell.add(listed if is_whole else entry + listed)
        elif kind or "vllm" in rest:  # Another line that names vLLM may be in a here-document.
            shell.run(rest, offset)
        entries[stage] = entry


def _json_words(text: str, offset: int) -> list[Word] | None:
    try:
        words = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return [Word(str(each), offset) for each in words] if isinstance(words, list) else None


def read_lines(text: str, shell: Shell) -> None:
    """A Makefile, a unit of systemd's, a ``.env`` and their like: each line is a setting or a command.

    A setting may come after its use, so the settings are read first.
    """
    lines = _logical_lines(_MAKE_VARIABLE.sub(r"${\1}", text))
    settings = {offset: _SETTING.match(line) for offset, line in lines}
    for offset, line in lines:
        if found := settings[offset]:
            value = line[found.end() :].rstrip('"' if found[0].startswith('Environment="') else "")
            shell.assign(found[1], shell.words(value, offset + found.end()), adds=found[2] == "+")
    for offset, line in lines:
        start = found.end() if (found := settings[offset]) else len(line) - len(line.lstrip("\t @-"))
        if found and "vllm" in line[start:] and line[start : start + 1] in "\"'":
            shell.add([Word("sh", offset), *shell.words(line[start:], offset + start)])
        elif "vllm" in line[start:] or "$" in line:
            shell.run(line[start:], offset + start)


def script_of_cell(cell: str) -> str:
    """The shell's part of a notebook's cell, each line in its place."""
    if re.match(r"\s*%%(bash|sh|script)\b", cell):
        return cell
    return re.sub(
        r"(?m)^(?:[ \t]*(?:\w+ *= *)?[!%]((?:.*\\\n)*.*)|.*)$", lambda found: f" {found[1]}" if found[1] else "", cell
    )
