"""What to write in place of an old keyword, where its declaration needs no code at run time."""

from __future__ import annotations

import ast
from typing import Any

from aliasing.plan.calls import DependsOnValue, Step, Unknown
from aliasing.plan.change import Arguments

#: The arguments that take a dict of settings. Of them, ``structured_outputs_config`` does so only in ``LLM``.
_TAKE_DICTS = ("speculative_config", "eplb_config", "tokenization_kwargs", "structured_outputs_config")


def of(step: Step, keyword: Any, owner: str, given: Arguments) -> dict[str, str] | None:
    """Source code by the paths of ``Convert``, in which ``\\0`` is the value as it is written. None to leave it."""
    change, value = step.change, given.get(keyword.arg)
    if step.refusal or change.by_hook or change.form != "keyword":
        return None
    if step.is_harmless or change.action == "drop":
        found: Arguments = {}
    elif change.written and not isinstance(value, Unknown):
        if (own := change.written(value, given)) is None:
            return None
        found = own
    elif change.adapter or change.action != "translate" or not step.is_certain:
        return None
    else:
        try:
            found = change.convert(value, given) if change.convert else {change.new: value}
        except DependsOnValue:
            return None
    has_effects = any(isinstance(each, ast.Call | ast.Await | ast.NamedExpr) for each in ast.walk(keyword.value))
    if has_effects and sum(each is value for each in found.values()) != 1:
        return None
    for path, new in found.items():
        name, _, key = path.partition(".")
        is_dict = name in _TAKE_DICTS[: None if owner == "LLM" else -1]
        if (
            not name.isidentifier()
            or name in given
            or (key and not is_dict)
            or (new is not value and not _is_literal(new))
        ):
            return None
    return {path: "\0" if new is value else repr(new) for path, new in found.items()}


def _is_literal(value: Any) -> bool:
    return all(map(_is_literal, value)) if isinstance(value, list) else isinstance(value, str | int | float | None)
