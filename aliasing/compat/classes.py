"""Applies the verdict tables to vLLM's public classes. Each table's rows say what changed, and in which release."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from types import ModuleType
from typing import Any

from aliasing.patching import calls, members, structs
from aliasing.patching.edits import Edits, NotNeeded
from aliasing.patching.keywords import Translator
from aliasing.patching.verdict import Verdict


def adapt_params(module: ModuleType, edits: Edits) -> None:
    from aliasing.compat.verdicts.params import ROWS

    for name in ("SamplingParams", "PoolingParams", "LoRARequest"):
        if getattr(vars(module).get(name), "__module__", None) == module.__name__:
            adapt_record(vars(module)[name], ROWS, edits)
            structs.adapt_struct(module, name, _of(name, "keyword", ROWS), edits, factories=["from_optional"])
    require_edits(edits)


def adapt_configs(module: ModuleType, edits: Edits) -> None:
    from aliasing.compat.verdicts.configs import ROWS

    for name in ("CompilationConfig", "PoolerConfig"):
        if name in vars(module):
            adapt_record(vars(module)[name], ROWS, edits)
    require_edits(edits)


def adapt_record(cls: type, table: Sequence[Verdict], edits: Edits, inherited: Sequence[Verdict] = ()) -> None:
    """A dataclass or a Struct: its keywords are its attributes too."""
    keywords = [*_of(cls.__name__, "keyword", table), *inherited]
    attributes = _of(cls.__name__, "attribute", table)
    members.add_fields(cls, Translator(cls, keywords), [row for row in attributes if row.is_rename], edits)
    members.add_attributes(cls, attributes, edits)
    if not hasattr(cls, "__struct_fields__"):
        calls.wrap_method(cls, "__init__", edits, partial(calls.translating, verdicts=keywords, target=cls))
    adapt_methods(cls, table, edits)


def adapt_class(cls: type, table: Sequence[Verdict], edits: Edits) -> None:
    own = [row for row in table if row.owner == cls.__name__]
    members.add_attributes(cls, _of(cls.__name__, "attribute", table), edits)
    calls.wrap_method(cls, "__init__", edits, partial(calls.translating, verdicts=own))
    adapt_methods(cls, table, edits)


def adapt_methods(cls: type, table: Sequence[Verdict], edits: Edits) -> None:
    by_method: dict[str, list[Verdict]] = {}
    for row in table:
        owner, _, method = row.owner.partition(".")
        if method and owner == cls.__name__:
            by_method.setdefault(method, []).append(row)
    for method, rows in by_method.items():
        calls.wrap_method(cls, method, edits, partial(calls.translating, verdicts=rows))


def translate_compilation(settings: Any) -> Any:
    """For the places where vLLM takes ``CompilationConfig``'s fields as a dict, and does not call its constructor."""
    from vllm.config import CompilationConfig

    from aliasing.compat.verdicts.configs import ROWS

    if not isinstance(settings, dict):
        return settings
    return Translator(CompilationConfig, _of("CompilationConfig", "keyword", ROWS)).translate(settings)


def require_edits(edits: Edits) -> None:
    if not edits.made:
        raise NotNeeded("this vLLM still takes every old form")


def _of(owner: str, kind: str, table: Sequence[Verdict]) -> list[Verdict]:
    return [row for row in table if row.owner == owner and row.kind == kind]
