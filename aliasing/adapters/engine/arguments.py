"""``EngineArgs``: the conversions that must ask vLLM, and the way from a command line to its lost fields."""

from __future__ import annotations

from typing import Any, get_args

from aliasing.changes import engine_args
from aliasing.patching.callees import planner_for
from aliasing.patching.edits import Edits, Found
from aliasing.patching.wrappers import Function, wrap_method, wraps
from aliasing.plan.change import Arguments, Change, Refused


def task(name: str, given: Arguments) -> Arguments:
    from vllm.config.model import ConvertType

    if name == "reward" and name not in get_args(ConvertType):
        # vLLM no longer makes a reward model of another. "none" serves a true one, and rejects the rest.
        return {"runner": "pooling", "convert": "none"}
    return engine_args.settings_for(name, given)


def device(name: Any, given: Arguments) -> Arguments:
    from vllm.platforms import current_platform

    kind, _, index = str(name).partition(":")
    if kind != current_platform.device_type or index not in ("", "0"):
        raise Refused(f"this vLLM runs on {current_platform.device_type or 'no'} devices from the first, not on {name}")
    return {}


def take_old_flags(found: Found, edits: Edits) -> None:
    common = [change for change in engine_args.args.changes if not change.method]
    every = [*common, *engine_args.async_args.changes]
    for cls, changes in ((found.value, common), (found.module.AsyncEngineArgs, every)):
        _take_flags_of(cls, changes, edits)

    def with_old_attributes(from_cli_args: Function) -> Function:
        """It takes only the current fields from the namespace, so one that a program has assigned would be lost."""

        @wraps(from_cli_args)
        def wrapper(cls: type, args: Any) -> Any:
            from aliasing.adapters.engine import command_line

            built = from_cli_args(cls, args)
            for name, value in command_line.assigned(args, planner_for(cls, every)).items():
                if hasattr(built, name):
                    setattr(built, name, value)
            return built

        return wrapper

    wrap_method(found.value, "from_cli_args", edits, with_old_attributes)


def settle_seed(found: Found, edits: Edits) -> None:
    """vLLM logs the seed as a number, before ``ModelConfig`` has made 0 of None."""

    def wrap(create: Function) -> Function:
        @wraps(create)
        def wrapper(self: Any) -> Any:
            if self.seed is None:
                self.seed = 0
            return create(self)

        return wrapper

    if found.value.seed is not None:
        wrap_method(found.value, "create_model_config", edits, wrap)


def _take_flags_of(cls: type, changes: list[Change], edits: Edits) -> None:
    def with_old_flags(add_cli_args: Function) -> Function:
        @wraps(add_cli_args)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            from aliasing.adapters.engine import command_line

            parser = add_cli_args(*args, **kwargs)
            command_line.accept_old_flags(parser, planner_for(cls, changes))
            return parser

        return wrapper

    wrap_method(cls, "add_cli_args", edits, with_old_flags)
