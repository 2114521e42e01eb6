"""``EngineArgs`` and ``AsyncEngineArgs``: their lost fields, as keywords, as flags and as variables."""

from __future__ import annotations

import functools
from types import ModuleType
from typing import Any

from aliasing.compat import classes
from aliasing.compat.verdicts.engine_args import ROWS
from aliasing.patching import calls
from aliasing.patching.edits import Edits
from aliasing.patching.keywords import Translator

_COMMON = [row for row in ROWS if row.owner == "EngineArgs" and row.kind == "keyword"]
_ASYNC = [*_COMMON, *(row for row in ROWS if row.owner == "AsyncEngineArgs")]
_SERVER = [row for row in ROWS if row.owner == "vllm serve"]


def adapt(module: ModuleType, edits: Edits) -> None:
    classes.adapt_record(module.EngineArgs, ROWS, edits)
    classes.adapt_record(module.AsyncEngineArgs, ROWS, edits, inherited=_COMMON)
    for cls, rows in ((module.EngineArgs, _COMMON), (module.AsyncEngineArgs, [*_ASYNC, *_SERVER])):
        calls.wrap_method(cls, "add_cli_args", edits, functools.partial(_with_old_flags, Translator(cls, rows)))
    calls.wrap_method(module.EngineArgs, "from_cli_args", edits, _with_old_attributes)


def _with_old_flags(translator: Translator, add_cli_args: calls.Function) -> calls.Function:
    @functools.wraps(add_cli_args)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        from aliasing.compat import command_line

        parser = add_cli_args(*args, **kwargs)
        command_line.accept_old_flags(parser, translator)
        return parser

    return wrapper


def _with_old_attributes(from_cli_args: calls.Function) -> calls.Function:
    """It takes only the current fields from the namespace, so one that a program has assigned would be lost."""

    @functools.wraps(from_cli_args)
    def wrapper(cls: type, args: Any) -> Any:
        from aliasing.compat import command_line

        engine_args = from_cli_args(cls, args)
        for name, value in command_line.assigned(args, Translator(cls, _ASYNC)).items():
            if hasattr(engine_args, name):
                setattr(engine_args, name, value)
        return engine_args

    return wrapper
