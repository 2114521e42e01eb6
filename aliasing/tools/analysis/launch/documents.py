"""The commands and settings in YAML and JSON: Compose, Kubernetes, Helm, CI jobs, and vLLM's own ``--config``."""

from __future__ import annotations

import json
import re
from collections.abc import Collection

import yaml

from aliasing.source.files import Unreadable
from aliasing.tools.analysis.launch.commands import IMAGE, Command, of_vllm
from aliasing.tools.analysis.launch.formats import blanked
from aliasing.tools.analysis.launch.shell import COMPUTED, Shell, Word

_PROSE = frozenset({"description", "name", "summary", "title", "annotations"})
_MERGE = "tag:yaml.org,2002:merge"
_ENGINE_SETTINGS = re.compile(r"(?i)vllm(_?(args|kwargs|config))?|(engine|extra)_?(kw)?args")
_ACTION = r"\$?\{[{%](?:(?![}%]\}|\{[{%]).)*[}%]\}"
_MOST_FIELDS = 500


class Documents:
    """``options`` are the names of vLLM's flags, which tell its own kind of file."""

    def __init__(self, shell: Shell, options: Collection[str]) -> None:
        self._shell, self._options = shell, options
        self._merged: dict[int, dict[str, tuple[yaml.Node, yaml.Node]]] = {}
        self._seen: set[int] = set()

    def read(self, text: str, is_config: bool) -> list[Command]:
        """Gives the settings as flags. The commands go to the shell. ``is_config`` if ``--config`` names the file."""
        documents, found = _parsed(text), []
        for document in documents:
            names = self._fields(document).keys()
            known = [name for name in names if name.replace("-", "_") in self._options]
            if is_config or (
                len(known) > 0.7 * len(names) and sum(bool(re.search("[-_]", name)) for name in known) > 1
            ):
                found.append(Command(self._as_flags(document)))
        pending = documents[::-1]
        while pending:
            if id(node := pending.pop()) in self._seen:  # An alias, or a part of a command
                continue
            self._seen.add(id(node))
            if isinstance(node, yaml.ScalarNode) and ("vllm" in node.value or node.value.startswith("--")):
                self._shell.run(node.value, node.start_mark.index)
            elif isinstance(node, yaml.SequenceNode) and any(_text(each).startswith("--") for each in node.value):
                self._shell.add(self._words(node))
            elif isinstance(node, yaml.SequenceNode):
                pending += node.value[::-1]
            elif fields := {name: value for name, (_, value) in self._fields(node).items() if name not in _PROSE}:
                self._container(fields)
                settings = (value for name, value in fields.items() if _ENGINE_SETTINGS.fullmatch(name))
                found += (Command(self._as_flags(each), is_sure=False) for each in settings)
                pending += list(fields.values())[::-1]
        return found

    def _fields(self, node: yaml.Node) -> dict[str, tuple[yaml.Node, yaml.Node]]:
        """Each key and its value, with those that ``<<`` brings in."""
        if not isinstance(node, yaml.MappingNode):
            return {}
        if id(node) not in self._merged:
            fields = self._merged[id(node)] = {
                _text(key): (key, value) for key, value in node.value if key.tag != _MERGE
            }
            for value in (value for key, value in node.value if key.tag == _MERGE):
                for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    inherited = list(self._fields(source).items())[: max(_MOST_FIELDS - len(fields), 0)]
                    fields.update((name, pair) for name, pair in inherited if name not in fields)
        return self._merged[id(node)]

    def _as_flags(self, node: yaml.Node) -> list[Word]:
        words = []
        for name, (key, value) in self._fields(node).items():
            inner = {each: _text(child) for each, (_, child) in self._fields(value).items()}
            words.append(
                Word(f"--{name.lstrip('-')}={json.dumps(inner) if inner else _text(value)}", key.start_mark.index)
            )
        return words

    def _words(self, node: yaml.Node) -> list[Word]:
        self._seen.add(id(node))
        if isinstance(node, yaml.ScalarNode):
            return self._shell.words(node.value.replace("\\\n", "  ").replace("\n", " "), node.start_mark.index)
        words: list[Word] = []
        for item in node.value[:_MOST_FIELDS] if isinstance(node, yaml.SequenceNode) else ():
            text = re.sub(r"\$\(\w+\)|\$\{\w+\}", COMPUTED, _text(item))
            parts = text.split(maxsplit=1) if re.match(r"--[\w-]+ ", text) else [text]  # Charts split such an item.
            words += (Word(part, item.start_mark.index) for part in parts)
        return words

    def _container(self, fields: dict[str, yaml.Node]) -> None:
        """Compose has entrypoint and command, Kubernetes has command and args, and a debugger module and args."""
        parts = {name: node for name in ("entrypoint", "module", "command", "args") if (node := fields.get(name))}
        words = [word for node in parts.values() for word in self._words(node)]
        if not words:
            return
        own = of_vllm(words)
        has_own_entry = "entrypoint" in parts or {"command", "args"} <= parts.keys() or (own and own.is_sure)
        image = self._shell.words(_text(fields["image"]), 0) if "image" in fields else []
        is_for_server = not has_own_entry and any(each.text.startswith("--") for each in words[:2])
        if is_for_server and any(IMAGE.search(each.text) for each in image):
            words = [Word("vllm", 0), Word("serve", 0), *words]
        self._shell.add(words)
        for node in parts.values():  # One text may hold several commands.
            if isinstance(node, yaml.ScalarNode) and "vllm" in node.value:
                self._shell.run(node.value, node.start_mark.index)


def _parsed(text: str) -> list[yaml.Node]:
    """A template's actions are left out where they fill a line, and stand for a computed value elsewhere."""
    plain = re.sub(rf"(?m)^[ \t]*(?:{_ACTION}[ \t]*)+$", blanked, text.replace("\t", " "))
    plain = re.sub(_ACTION, lambda found: "${" + "_" * (len(found[0]) - 3) + "}", plain)
    plain = re.sub(r"(?m)(?<=[\[,] )\$\{_+\}|(?<=\[)\$\{_+\}", lambda found: "_" * len(found[0]), plain)
    try:
        return list(yaml.compose_all(plain, yaml.SafeLoader))
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" (line {mark.line + 1})" if mark else ""
        raise Unreadable(f"is no valid YAML or JSON, perhaps a template{where}") from error


def _text(node: yaml.Node) -> str:
    return node.value if isinstance(node, yaml.ScalarNode) else ""
