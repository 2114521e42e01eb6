"""Lists the simple commands of a shell script, with its variables and functions filled in. Nothing is run."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

from aliasing.source.files import Unreadable

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

#: Stands in a word for a part that is known only when the script runs.
COMPUTED = "\0"

#: A variable holds twice the longest word. What is beyond these limits counts as computed.
_MOST_WORDS, _LONGEST_WORD, _LEAST_SIZE = 300, 4000, 16
_CONDITIONAL = frozenset(
    {"if_statement", "case_statement", "list", "for_statement", "while_statement", "function_definition"}
)
_DEFAULTS = frozenset({":-", "-", ":=", "=", ":+", "+"})
#: The programs whose arguments are only text, even where they look like a command.
_PRINTERS = re.compile(r"echo|printf|git|[pe]?grep|pkill|sed|awk|die|info|warn(ing)?|error|usage|log\w*|\w+_log")


class Word(NamedTuple):
    text: str
    offset: int  # in the file, at or before the place where the text is written


_FORWARDED = Word(f"{COMPUTED}@", 0)


@functools.cache
def _parser() -> Parser:
    try:
        import tree_sitter_bash
        from tree_sitter import Language, Parser
    except ImportError as error:
        raise Unreadable(f"needs {error.name} to be read; install aliasing with what it requires") from error
    return Parser(Language(tree_sitter_bash.language()))


class Shell:
    """Both sides of a condition are taken, so a variable holds all that it may have been given."""

    def __init__(self) -> None:
        self.commands: list[list[Word]] = []
        self.errors: list[int] = []  # the offsets of what is no valid shell, near a mention of vLLM
        self._variables: dict[str, list[Word]] = {}
        self._unread: dict[str, list[Word]] = {}
        self._forwarding: dict[str, list[list[Word]]] = {}  # for each function, its commands that take its arguments
        self._text, self._offset, self._depth = "", 0, 0

    def unread_values(self) -> list[list[Word]]:
        """Of each variable that the script sets and never reads. Another file may read it."""
        return [[part for word in words for part in split(word)] for words in self._unread.values()]

    def assign(self, name: str, words: list[Word], adds: bool = False) -> None:
        words = list(dict.fromkeys([*(self._variables.get(name, ()) if adds else ()), *words]))
        sizes = accumulate(len(each.text) + _LEAST_SIZE for each in reversed(words))
        if (kept := sum(size <= 2 * _LONGEST_WORD for size in sizes)) < len(words):
            words = [Word(COMPUTED, words[0].offset), *words[len(words) - kept :]]
        self._variables[name] = self._unread[name] = words

    def words(self, text: str, offset: int) -> list[Word]:
        """The text as arguments. It is not a command."""
        before = len(self.commands)
        self.run(f": {text}", offset - 2, is_nested=False)
        own, self.commands[before:] = self.commands[before:], []
        return own[0][1:] if own else []

    def run(self, text: str, offset: int = 0, is_nested: bool = True) -> None:
        """``offset`` is where the text is in its file. ``is_nested`` also reads the scripts in quoted arguments."""
        outer = self._text, self._offset
        self._text, self._offset, self._depth = text, offset, self._depth + (1 if is_nested else 9)
        # With one byte for each character, the parser's offsets are those of the text.
        pending = [(_parser().parse(text.encode("ascii", "replace") + b"\n").root_node, False, "")]
        while pending:
            node, is_conditional, function = pending.pop()
            self._statement(node, is_conditional, function)
            if node.type == "function_definition":
                function = self._source(node.child_by_field_name("name"))
            is_conditional |= node.type in _CONDITIONAL
            pending += [(child, is_conditional, function) for child in reversed(node.named_children)]
        (self._text, self._offset), self._depth = outer, self._depth - (1 if is_nested else 9)

    def _statement(self, node: Node, is_conditional: bool, function: str) -> None:
        field = node.child_by_field_name
        match node.type:
            case "variable_assignment":
                name, value = self._source(field("name")), field("value")
                parts = value.named_children if value and value.type == "array" else None
                words = self._expand_all(parts) if parts is not None else self._expand(value, is_split=False)
                is_extended = re.search(rf"\$\{{?{re.escape(name)}\b", self._source(value))
                adds = (
                    (is_conditional and not is_extended)
                    or "[" in name
                    or any(child.type == "+=" for child in node.children)
                )
                self.assign(name.partition("[")[0], words, adds)
            case "for_statement":
                self.assign(self._source(field("variable")), self._expand_all(node.children_by_field_name("value")))
            case "command":
                self._command(self._expand_all(_words_of(node)), function)
            case "heredoc_body" if node.parent and node.parent.parent:
                if not re.match(r"(cat|\S*python\S*)\s*-?\s*<<[^>|\n]*\n", self._source(node.parent.parent)[:200]):
                    self._nested(Word(self._source(node), self._offset + node.start_byte))
            case "ERROR" if not node.parent or not node.parent.is_error:
                near = self._text[max(node.start_byte - 200, 0) : node.end_byte + 200]
                self.errors += [self._offset + node.start_byte] * ("vllm" in near)

    def _command(self, words: list[Word], function: str) -> None:
        program = words[0].text if words else ""
        if not words or _PRINTERS.fullmatch(program):
            return
        if program == "set" and [each.text for each in words[1:2]] == ["--"]:
            self.assign("@", words[2:], adds=True)
        elif program == "alias" and words[1:]:
            name, _, meaning = words[1].text.partition("=")
            self._forwarding[name] = [[*split(Word(meaning, words[1].offset)), _FORWARDED]]
        elif program == "eval":
            self._nested(Word(" ".join(each.text for each in words[1:]), min(each.offset for each in words)))
        else:
            for command in [_filled(each, words[1:]) for each in self._forwarding.get(program, ())] or [words]:
                self.add(command)
                if function and _FORWARDED in command and len(own := self._forwarding.setdefault(function, [])) < 8:
                    own.append(command)

    def add(self, words: list[Word]) -> None:
        """A command. An argument that names vLLM may be a script, as for ``sh -c``, ``ssh`` or ``tmux``."""
        self.commands.append(words)
        for word in words[1:]:
            if re.search(r"vllm\S*\s", word.text):
                self._nested(word._replace(text=re.sub(r"^--?[\w-]+=", "", word.text)))

    def _nested(self, script: Word) -> None:
        if self._depth < 4:
            self.run(script.text.replace(COMPUTED, "${_}"), script.offset)

    def _source(self, node: Node | None) -> str:
        return self._text[node.start_byte : node.end_byte] if node else ""

    def _expand_all(self, nodes: Iterable[Node]) -> list[Word]:
        return [word for node in nodes if node.type != "comment" for word in self._expand(node)]

    def _expand(self, node: Node | None, is_split: bool = True) -> list[Word]:
        if node is None:
            return []
        text, offset = self._source(node), self._offset + node.start_byte
        match node.type:
            case "command_name":
                return self._expand_all(node.children)
            case "simple_expansion" | "expansion":
                values = self._value(node, offset)
                return [part for word in values for part in split(word)] if is_split else values
            case "string" if len(node.named_children) == 1 and node.named_children[0].type != "string_content":
                return self._expand(node.named_children[0], is_split=False)
            case "string" | "concatenation":
                return [self._joined(node, offset)]
            case "raw_string" | "ansi_c_string":
                return [Word(text.removeprefix("$")[1:-1], offset)]
            case "word" | "number" | "string_content" | "variable_name":
                return [Word(re.sub(r"(?s)\\(.)", lambda found: found[1].strip("\n"), text), offset)]
        return [Word(COMPUTED, offset)]

    def _joined(self, node: Node, offset: int) -> Word:
        is_string = node.type == "string"
        text, position = "", node.start_byte + is_string
        for child in node.named_children:
            words = self._expand(child, is_split=False)
            text += self._text[position : child.start_byte] + " ".join(each.text for each in words)
            position, offset = child.end_byte, min([offset, *(each.offset for each in words if each is not _FORWARDED)])
        text += self._text[position : node.end_byte - is_string]
        return Word(text if len(text) <= _LONGEST_WORD else f"{COMPUTED} {text[-_LONGEST_WORD + 2 :]}", offset)

    def _value(self, node: Node, offset: int) -> list[Word]:
        """``${A:-b}`` and ``${A:+b}`` stand for both."""
        name, *rest = node.named_children or [node]
        variable = self._source(name).partition("[")[0].replace("*", "@")
        self._unread.pop(variable, None)
        operators = {child.type for child in node.children[1:-1] if not child.is_named}
        if variable == "@":
            return self._variables.get("@", [_FORWARDED])
        if operators & _DEFAULTS and rest:
            fallback = [word for each in rest for word in self._expand(each, is_split=False)]
            if operators & {":=", "="}:
                self.assign(variable, fallback, adds=True)
            return fallback if operators & {":+", "+"} else [*self._variables.get(variable, ()), *fallback]
        return self._variables.get(variable, [Word(COMPUTED, offset)]) if not operators else [Word(COMPUTED, offset)]


def _words_of(command: Node) -> list[Node]:
    """The parser takes the words after a redirection for part of that."""
    words = [*command.children_by_field_name("name"), *command.children_by_field_name("argument")]
    if command.parent and command.parent.type == "redirected_statement":
        for redirect in command.parent.children_by_field_name("redirect"):
            words += redirect.children_by_field_name("destination")[1:]
    return words


def _filled(command: list[Word], arguments: list[Word]) -> list[Word]:
    return [word for each in command for word in (arguments if each == _FORWARDED else [each])][:_MOST_WORDS]


def split(word: Word) -> list[Word]:
    return [Word(text, word.offset) for text in word.text.split()]
