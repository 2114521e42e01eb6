"""Finds the words of a command line that go to vLLM. A flag of another program, or of Docker, does not count."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from typing import NamedTuple

#: An image whose entry point is the server.
IMAGE = re.compile(r"(^|/)vllm[\w-]*(/vllm[\w-]*)?-(openai|cpu|tpu|xpu)[\w-]*(:|@|$)|(^|/)vllm/vllm[\w-]*(:|@|$)")

_SUBCOMMANDS = frozenset({"serve", "run-batch", "bench"})
_ASSIGNMENT = re.compile(
    r"""^[ \t]*(?:export |local |ENV |ARG )?(\w+)\+?=(\([^()]*\)|"[^"]*"|'[^']*'|\S+)""", re.MULTILINE
)
_REFERENCE = re.compile(r"""(")?\$\{?(\w+)(?:\[[@*]\])?\}?(?(1)")""")
_LONGEST = 200  # lines of one command


class Command(NamedTuple):
    offset: int  # in the text, at or before its first word
    words: list[str]  # those after the program's name


def arguments(words: list[str]) -> Iterator[list[str]]:
    """Of each run of vLLM in one simple command. A word may be a script for ``sh -c``."""
    for index, word in enumerate(words):
        rest = words[index + 1 :]
        is_command = os.path.basename(word) == "vllm" and not _SUBCOMMANDS.isdisjoint(rest[:1])
        is_module = word.startswith("vllm.entrypoints.") and words[index - 1] == "-m"
        is_image = (
            IMAGE.search(word) and "run" in words[:index] and not any(each.startswith("--entrypoint") for each in words)
        )
        if is_command or is_module or is_image:
            yield rest
            return
        if "vllm" in word and " " in word.strip() and index and re.fullmatch(r"-\w*c|--wrap|-d", words[index - 1]):
            yield from (command.words for command in in_script(word))


def in_script(text: str) -> Iterator[Command]:
    """Only lines that name vLLM are split into words, so the rest may be in any syntax."""
    variables: dict[str, str] = {}
    for name, value in _ASSIGNMENT.findall(text):
        inner = re.sub(r"(?m)(^|\s)#.*", "", value[1:-1] if value[0] in "(\"'" else value).replace("\\\n", " ")
        variables[name] = f"{variables.get(name, '')} {' '.join(_expand(inner, variables).split())}".strip()[:10_000]
    lines, index, offset = text.splitlines(keepends=True), 0, 0
    while index < len(lines):
        count, commands = _logical_line(lines, index, variables)
        yield from (Command(offset, found) for words in commands for found in arguments(words))
        offset, index = offset + sum(map(len, lines[index : index + count])), index + count


def _expand(text: str, variables: Mapping[str, str]) -> str:
    return _REFERENCE.sub(lambda found: variables.get(found[2], found[0]), text)


def _logical_line(lines: list[str], start: int, variables: Mapping[str, str]) -> tuple[int, list[list[str]]]:
    """How many lines it takes, and its simple commands."""
    text = ""
    for count, line in enumerate(lines[start : start + _LONGEST], 1):
        is_comment = line.lstrip().startswith("#")
        text += "" if is_comment else re.sub(r"\\[ \t]*\n$", " ", line)
        if text and (is_comment or re.search(r"\\[ \t]*\n$", line)) and start + count < len(lines):
            continue
        if "vllm" not in (whole := _expand(text, variables)):
            return count, []
        try:
            return count, _split(whole)
        except ValueError:  # A quotation goes on.
            continue
    return 1, []


def _split(text: str) -> list[list[str]]:
    lexer = shlex.shlex(text, posix=True, punctuation_chars=";&|()")
    lexer.whitespace_split = True
    commands: list[list[str]] = [[]]
    for word in lexer:
        if word and not word.strip(";&|()"):
            commands.append([])
        elif commands[-1] or word not in ("echo", "printf"):
            commands[-1].append(word)
        else:
            commands[-1].append("\0")
    return [words for words in commands if words[:1] != ["\0"]]
