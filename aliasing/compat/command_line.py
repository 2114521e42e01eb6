"""The flags of ``EngineArgs``' lost fields.

A flag is added only once it is seen on a command line that the parser is given. So a program may define its own
``--task``, and the help and the abbreviations stay vLLM's.
"""

from __future__ import annotations

import argparse
import functools
import json
import sys
from collections.abc import Sequence
from typing import Any

from aliasing.compat import classes
from aliasing.compat.verdicts.engine_args import TASKS
from aliasing.patching.keywords import Translator
from aliasing.patching.verdict import Verdict

_OURS = "aliasing:"

#: Where the parsers of this process keep flags that are not ours.
_taken: set[str] = set()


def accept_old_flags(parser: argparse.ArgumentParser, translator: Translator) -> None:
    # parse_args calls this, and so does a parent parser for a subcommand.
    vars(parser)["parse_known_args"] = functools.partial(_parse, parser, translator)
    for action in parser._actions:
        if action.dest == "compilation_config" and callable(action.type) and not isinstance(action.type, _OldKeys):
            action.type = _OldKeys(action.type)


def assigned(namespace: Any, translator: Translator) -> dict[str, Any]:
    """The lost fields that a program has put in a namespace since it was parsed."""
    values = getattr(namespace, "__dict__", {})
    if len(values.keys() & translator.accepted) < len(translator.accepted) / 2:
        return {}  # The old from_cli_args needed every field, so this was never given to it.
    found = {name: values[name] for name in (translator.names & values.keys()) - _taken}
    # Programs keep things of their own under these two words.
    found.pop("device", None)
    if not isinstance(found.get("task"), str) or found["task"] not in TASKS:
        found.pop("task", None)
    return found


class _OldKeys:
    """``--compilation-config '{"level": 3}'``, which pydantic reads without calling the constructor."""

    def __init__(self, parse: Any) -> None:
        self._parse = parse
        self.__name__ = getattr(parse, "__name__", "compilation_config")

    def __call__(self, text: str) -> Any:
        given = _value(text)
        if not isinstance(given, dict):
            return self._parse(text)
        try:
            current = classes.translate_compilation(given)
        except TypeError as error:
            raise argparse.ArgumentTypeError(str(error)) from error
        return self._parse(text if current == given else json.dumps(current, default=lambda member: member.name))


def _parse(
    parser: argparse.ArgumentParser, translator: Translator, args: Sequence[str] | None = None, namespace: Any = None
) -> tuple[Any, list[str]]:
    args = sys.argv[1:] if args is None else list(args)
    flags = {arg.partition("=")[0] for arg in args if arg.startswith("--")}
    names = {name for flag in flags for name in (_field(flag), _field(flag).removeprefix("no_"))}
    _taken.update(action.dest for action in parser._actions)
    for name in sorted(names & translator.names):
        if _flag(name) not in parser._option_string_actions:
            _add_flag(parser, translator.verdicts[name])
    namespace, rest = type(parser).parse_known_args(parser, args, namespace)
    values = vars(namespace)
    old = {key.removeprefix(_OURS): values.pop(key) for key in list(values) if key.startswith(_OURS)}
    if old:
        current = translator.accepted & values.keys()
        given = {name: values[name] for name in current if name in names or values[name] != parser.get_default(name)}
        try:
            values.update(translator.translate(given | old))
        except (TypeError, ValueError) as error:
            parser.error(str(error))
    return namespace, rest


def _add_flag(parser: argparse.ArgumentParser, verdict: Verdict) -> None:
    options: dict[str, Any] = {"type": _value, "nargs": "+" if [] in verdict.inert else None}
    if verdict.name.startswith(("enable_", "disable_")) or any(isinstance(value, bool) for value in verdict.inert):
        options = {"action": argparse.BooleanOptionalAction}
    hidden = argparse.SUPPRESS
    parser.add_argument(_flag(verdict.name), dest=_OURS + verdict.name, default=hidden, help=hidden, **options)


def _value(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError:
        return None if text == "None" else text


def _flag(field: str) -> str:
    return "--" + field.replace("_", "-")


def _field(flag: str) -> str:
    return flag[2:].replace("-", "_")
