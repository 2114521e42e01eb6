"""The commands in each kind of file."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator

import yaml

from aliasing.source.files import Unreadable
from aliasing.tools.analysis.launch.commands import IMAGE, Command, arguments, in_script

_INSTRUCTION = re.compile(r"(?ims)^[ \t]*(FROM|CMD|ENTRYPOINT)[ \t]+(.*?)(?<!\\)$")
_PROSE = frozenset({"description", "name", "summary", "title", "annotations"})


def in_dockerfile(text: str) -> Iterator[Command]:
    entry: list[str] = []
    for found in _INSTRUCTION.finditer(text):
        kind, rest = found[1].upper(), found[2].replace("\\\n", " ").strip()
        if kind == "FROM":
            entry = ["vllm", "serve"] * any(map(IMAGE.search, rest.split()))
        elif (words := _json_words(rest)) is not None:
            entry = words if kind == "ENTRYPOINT" else entry
            whole = words if kind == "ENTRYPOINT" or any(arguments(words)) else entry + words
            yield from (Command(found.start(), each) for each in arguments(whole))
        elif kind == "ENTRYPOINT":
            entry = []
    yield from in_script(text)


def _json_words(text: str) -> list[str] | None:
    try:
        words = json.loads(text)
    except ValueError:
        return None
    return list(map(str, words)) if isinstance(words, list) else None


def in_yaml(text: str, options: Collection[str], is_config: bool) -> Iterator[Command]:
    """``options`` are the names of vLLM's flags, which tell its own kind of file where ``is_config`` does not."""
    try:
        documents = list(yaml.compose_all(text, yaml.SafeLoader))
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise Unreadable(
            "is no valid YAML, perhaps a template" + (f" (line {mark.line + 1})" if mark else "")
        ) from error
    for document in documents:
        fields = _fields(document)
        known = [name for name in fields if name.replace("-", "_") in options]
        if is_config or (len(known) > 0.7 * len(fields) and sum(bool(re.search("[-_]", name)) for name in known) > 1):
            yield Command(document.start_mark.index, [f"--{name}={_text(node)}" for name, node in fields.items()])
    pending, seen = list(documents), set()
    while pending:
        if id(node := pending.pop()) in seen:  # An alias
            continue
        seen.add(id(node))
        if isinstance(node, yaml.ScalarNode):
            yield from (Command(node.start_mark.index, each.words) for each in in_script(node.value))
        elif isinstance(node, yaml.SequenceNode):
            pending += node.value
        elif fields := _fields(node):
            yield from (Command(node.start_mark.index, words) for words in arguments(_of_container(fields)))
            pending += [child for name, child in fields.items() if name not in _PROSE]


def _fields(node: yaml.Node) -> dict[str, yaml.Node]:
    return {str(key.value): value for key, value in node.value} if isinstance(node, yaml.MappingNode) else {}


def _text(node: yaml.Node) -> str:
    if isinstance(node, yaml.MappingNode):
        return json.dumps({name: child.value for name, child in _fields(node).items() if isinstance(child.value, str)})
    return node.value if isinstance(node, yaml.ScalarNode) else ""


def _of_container(fields: dict[str, yaml.Node]) -> list[str]:
    """Compose has entrypoint and command, where Kubernetes has command and args."""
    words: list[str] = []
    for name in ("entrypoint", "command", "args"):
        node = fields.get(name)
        if isinstance(node, yaml.SequenceNode):
            words += map(_text, node.value)
        elif isinstance(node, yaml.ScalarNode):
            words += next((each.words for each in in_script(f"vllm serve {' '.join(node.value.split())}")), [])
    has_own_entry = "entrypoint" in fields or {"command", "args"} <= fields.keys()
    if "image" in fields and IMAGE.search(_text(fields["image"])) and not has_own_entry and not any(arguments(words)):
        is_for_server = any(word.startswith("--") for word in words[:2])
        return ["vllm", "serve", *words] if is_for_server else words
    return words


def script_of_cell(cell: str) -> str:
    """The shell's part of a notebook's cell, each line in its place."""
    if re.match(r"\s*%%(bash|sh|script)\b", cell):
        return cell
    return re.sub(
        r"(?m)^(?:[ \t]*(?:\w+ *= *)?[!%]((?:.*\\\n)*.*)|.*)$", lambda found: f" {found[1]}" if found[1] else "", cell
    )
