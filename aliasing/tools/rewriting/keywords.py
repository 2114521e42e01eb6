"""What to write in place of an old keyword, where its declaration needs no code at run time."""

from __future__ import annotations

import ast
from typing import Any

from aliasing.libraries.vllm.defaults import is_configuration
from aliasing.plan.calls import DependsOnValue, Step, Unknown
from aliasing.plan.change import Arguments, Change
from aliasing.plan.derived import literal
from aliasing.tools.analysis.calls import Callee
from aliasing.tools.rewriting.mentions import Left

#: In the source code that is given back, this stands for the value as it is written.
VALUE = "\0"
NEEDS_CODE = "only code at run time can translate it"
NOT_LITERAL = "what it becomes depends on a value that is known only at run time"

#: The arguments that take a dict of settings. Of them, ``structured_outputs_config`` does so only in ``LLM``.
_TAKE_DICTS = ("speculative_config", "eplb_config", "tokenization_kwargs", "structured_outputs_config")


def replacement(step: Step, node: ast.expr, given: Arguments, callee: Callee) -> dict[str, str]:
    """Source code, by the paths of ``Convert``. ``node`` is the keyword's value. Raises Left."""
    change = step.change
    value = given[change.name]
    found = {} if step.is_harmless else _converted(change, value, given)
    if isinstance(value, Unknown):
        _require_same_for_every_value(change, node, value, found, callee)
    for path, new in found.items():
        name, _, key = path.partition(".")
        if name in given and name != change.name:
            raise Left(f"the call also gives {name}")
        is_dict = name in _TAKE_DICTS[: None if callee.place.name == "LLM" else -1]
        if name not in callee.signature.names or (key and not is_dict) or not (new is value or is_literal(new)):
            raise Left(NEEDS_CODE)
    return {path: VALUE if new is value else repr(new) for path, new in found.items()}


def _converted(change: Change, value: Any, given: Arguments) -> Arguments:
    if change.action == "drop":
        return {}
    if change.action == "refuse" and isinstance(value, Unknown):
        raise Left(NOT_LITERAL)
    convert = change.written or (None if change.adapter else change.convert)
    if change.action != "translate" or (change.adapter and not convert):
        raise Left(NEEDS_CODE)
    try:
        found = convert(value, given) if convert else {change.new: value}
    except DependsOnValue:
        raise Left(NOT_LITERAL) from None
    if found is None:
        raise Left(NEEDS_CODE)
    return found


def _require_same_for_every_value(
    change: Change, node: ast.expr, value: Unknown, found: Arguments, callee: Callee
) -> None:
    """The run time drops a harmless value, such as None. Passing it on is the same only where it is the default.

    Not even then for a configuration, since pydantic has defaults that it does not take as arguments.
    """
    for path, new in found.items():
        default = () if is_configuration(callee.place) else literal(callee.signature.defaults.get(path))
        if new is not value or "." in path or any((each,) != default for each in change.harmless):
            raise Left(NOT_LITERAL)
    if len(found) != 1 and not all(isinstance(each, ast.Name | ast.Attribute | ast.Load) for each in ast.walk(node)):
        raise Left("working out its value may have an effect")


def is_literal(value: Any) -> bool:
    return all(map(is_literal, value)) if isinstance(value, list) else isinstance(value, str | int | float | None)
