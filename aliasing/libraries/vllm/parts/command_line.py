"""The flags of ``EngineArgs``' lost fields.

A flag is added only while a command line that has it is parsed. So a program may define its own ``--task``, and the
help and the abbreviations stay vLLM's.
"""

from __future__ import annotations

import argparse
import contextlib
import functools
import json
import re
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from aliasing.libraries.vllm import compilation
from aliasing.libraries.vllm.parts import parsed
from aliasing.patching.callees import carry_out
from aliasing.plan.calls import Planner
from aliasing.plan.change import Change, flag_of
from aliasing.runtime import callers

_OURS = "aliasing:"

#: Where the parsers of this process keep flags that are not ours.
_taken: set[str] = set()


def accept_old_flags(parser: argparse.ArgumentParser, planner: Planner) -> None:
    # parse_args calls this, and so does a parent parser for a subcommand.
    vars(parser)["parse_known_args"] = functools.partial(_parse, parser, planner)
    for action in parser._actions:
        if action.dest == "compilation_config" and callable(action.type) and not isinstance(action.type, _OldKeys):
            action.type = _OldKeys(action.type)
        elif action.dest == "limit_mm_per_prompt" and callable(action.type):
            action.type = functools.wraps(action.type)(functools.partial(_pairs, action.type))
        elif action.dest == "convert" and action.choices and "reward" not in action.choices:
            action.type = _no_reward


def _pairs(parse: Any, text: str) -> Any:
    """``image=4,audio=1``."""
    if re.fullmatch(r"\s*\w+\s*=\s*\d+\s*(,\s*\w+\s*=\s*\d+\s*)*", text):
        text = json.dumps({name.lower(): int(count) for name, count in re.findall(r"(\w+)\s*=\s*(\d+)", text)})
    return parse(text)


def _no_reward(text: str) -> str:
    """As for ``task="reward"``."""
    return "none" if text == "reward" else text


def assigned(namespace: Any, planner: Planner) -> dict[str, Any]:
    """The lost fields that a program has put in a namespace since it was parsed."""
    values = getattr(namespace, "__dict__", {})
    if len(values.keys() & planner.callee.names) < len(planner.callee.names) / 2:
        return {}  # The old from_cli_args needed every field, so this was never given to it.
    found = {name: values[name] for name in (planner.lost.keys() & values.keys()) - _taken}
    return {name: value for name, value in found.items() if "_" in name or _has_effect(planner, name, value)}


def _has_effect(planner: Planner, name: str, value: Any) -> bool:
    """Programs keep things of their own under plain words such as task and device. Those would set nothing here."""
    plan = planner.plan((), {name: value})
    return bool(plan.kwargs) and not plan.refusal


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
            current = compilation.translate(given, shows_age=False)
        except TypeError as error:
            raise argparse.ArgumentTypeError(str(error)) from error
        return self._parse(text if current == given else json.dumps(current, default=lambda member: member.name))


def _parse(
    parser: argparse.ArgumentParser, planner: Planner, args: Sequence[str] | None = None, namespace: Any = None
) -> tuple[Any, list[str]]:
    args, is_given = sys.argv[1:] if args is None else list(args), namespace is not None
    _taken.update(action.dest for action in parser._actions)
    written = {_field(arg): _value_after(args, index) for index, arg in enumerate(args) if arg.startswith("--")}
    written |= {name.removeprefix("no_"): None for name in written if name.startswith("no_")}
    lost = [name for name in planner.lost if name in written and not _is_the_programs(parser, name, planner)]
    # A plain word may also be for a second parser, or be short for a flag that vLLM has gained.
    words = [name for name in lost if "_" not in name]
    shared = [name for name in words if not _abbreviated(parser, name) and not _takes_every_flag()]
    short = [name for name in words if _abbreviated(parser, name) and planner.plan((), {name: written[name]}).refusal]
    with _added(parser, [planner.lost[name] for name in lost if name not in shared + short]):
        namespace, rest = type(parser).parse_known_args(parser, args, namespace)
    values = vars(namespace)
    old = {key.removeprefix(_OURS): values.pop(key) for key in list(values) if key.startswith(_OURS)}
    old |= {name: written[name] for name in shared if _has_effect(planner, name, written[name])}
    if old:
        current = values.keys() & planner.callee.names
        given = {name: values[name] for name in current if name in written or values[name] != parser.get_default(name)}
        try:
            values.update(carry_out(planner.plan((), given | old), shows_age=False).kwargs)
        except (TypeError, ValueError) as error:
            parser.error(str(error))
    author = parsed.author_of([planner.lost[name] for name in old])
    parsed.restore(parser, namespace, written.keys(), author)
    return namespace if is_given else parsed.keep_readable(namespace, planner, old), rest


def _abbreviated(parser: argparse.ArgumentParser, name: str) -> list[str]:
    """The destinations of the options that the flag could be short for."""
    options = parser._option_string_actions.items() if parser.allow_abbrev else ()
    return [action.dest for option, action in options if _field(option).startswith(name)]


def _is_the_programs(parser: argparse.ArgumentParser, name: str, planner: Planner) -> bool:
    is_defined = name in map(_field, parser._option_string_actions)
    return is_defined or any(dest not in planner.callee.names for dest in _abbreviated(parser, name))


def _takes_every_flag() -> bool:
    """Whether a leftover would be an error. A subcommand's parser is asked for the known ones either way."""
    return callers.is_inside(argparse.ArgumentParser.parse_args.__code__)


@contextlib.contextmanager
def _added(parser: argparse.ArgumentParser, changes: list[Change]) -> Iterator[None]:
    count, options = len(parser._actions), dict(parser._option_string_actions)
    group, hidden = parser.add_argument_group(), argparse.SUPPRESS
    for change in changes:
        kind: dict[str, Any] = {"type": _value, "nargs": "+" if [] in change.harmless else None}
        if change.name.startswith(("enable_", "disable_")) or any(isinstance(each, bool) for each in change.harmless):
            kind = {"action": argparse.BooleanOptionalAction}
        group.add_argument(flag_of(change.name), dest=_OURS + change.name, default=hidden, help=hidden, **kind)
    try:
        yield
    finally:
        del parser._actions[count:]
        parser._action_groups.remove(group)
        for option in parser._option_string_actions.keys() - options:
            del parser._option_string_actions[option]


def _value_after(args: list[str], index: int) -> str | None:
    _, equals, value = args[index].partition("=")
    return value if equals else next(iter(args[index + 1 :]), None)


def _value(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError:
        return None if text == "None" else text


def _field(flag: str) -> str:
    return flag.partition("=")[0].removeprefix("--").replace("-", "_")
