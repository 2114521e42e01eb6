"""The ``VLLM_*`` variables that are gone: read from ``vllm.envs``, and left set in the environment."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable, Collection
from types import ModuleType
from typing import Any

from aliasing import notices
from aliasing.patching import calls
from aliasing.patching.edits import Edits, UnknownShape
from aliasing.patching.keywords import Translator, note_use
from aliasing.patching.verdict import Verdict

# All that vLLM's own __getattr__ refers to. One that does more is called, and not copied.
_PLAIN_LOOKUP = {"environment_variables", "AttributeError", "__name__"}


@functools.cache
def _verdicts() -> dict[str, Verdict]:
    from aliasing.compat.verdicts.variables import ROWS

    return {row.name: row for row in ROWS}


def serve_reads(envs: ModuleType, edits: Edits) -> None:
    """The lost names stay out of vLLM's table, which it lists, hashes for its compile cache and copies to workers."""
    table, own = envs.environment_variables, vars(envs).get("__getattr__")
    if own is None:
        raise UnknownShape("vllm.envs has no __getattr__")
    undone: list[bool] = []  # vLLM may by then have put its cache around our function, where it cannot be taken out.

    def lost(name: str) -> Any:
        verdict = None if undone or not name.startswith("VLLM_") else _verdicts().get(name)
        return own(name) if verdict is None else _read(verdict, envs)

    def direct(name: str) -> Any:
        if name in table:
            return table[name]()
        return lost(name)

    def chained(name: str) -> Any:
        return own(name) if name in table else lost(name)

    lookup: Callable[[str], Any]
    if hasattr(own, "cache_clear"):  # An engine has started, and the values are frozen.
        lookup = functools.cache(chained)
        lookup.__wrapped__ = direct  # What vLLM puts back when it thaws them.
    else:
        lookup = direct if set(getattr(getattr(own, "__code__", None), "co_names", "?")) <= _PLAIN_LOOKUP else chained
    edits.set(envs, "__getattr__", lookup)
    edits.on_undo(lambda: undone.append(True))


def apply_leftovers(arg_utils: ModuleType, edits: Edits) -> None:
    """As the configuration is built: that is when vLLM read them, and it happens once, in the driver."""

    def wrap(create: calls.Function) -> calls.Function:
        @functools.wraps(create)
        def wrapper(self: Any, *args: Any, **kwargs: Any) -> Any:
            _apply(self, sys.modules["vllm.envs"])
            return create(self, *args, **kwargs)

        return wrapper

    calls.wrap_method(arg_utils.EngineArgs, "create_engine_config", edits, wrap)


def _read(verdict: Verdict, envs: ModuleType) -> Any:
    if verdict.read is None and not verdict.inert:
        raise AttributeError(f"module 'vllm.envs' has no attribute {verdict.name!r}. {verdict.message}")
    note_use(verdict)
    if verdict.read is not None:
        return verdict.read(envs)
    text = os.environ.get(verdict.name)
    return verdict.inert[0] if text is None else _parse(verdict, text)


def _parse(verdict: Verdict, text: str) -> Any:
    default = next(iter(verdict.inert), None)
    if isinstance(default, bool):
        return text.strip().lower() not in ("", "0", "false")
    return int(text) if isinstance(default, int) else text


def _apply(engine_args: Any, envs: ModuleType) -> None:
    translator = Translator(type(engine_args), ())
    for verdict, text in _leftovers(envs, envs.environment_variables):
        fields = {name: getattr(engine_args, name, None) for name in translator.accepted}
        try:
            value = _parse(verdict, text)
            if verdict.action != "translate":
                note_use(verdict, warn=not verdict.is_inert(value))
                continue
            found = translator.convert(verdict, value, fields)
        except (KeyError, ValueError) as error:
            _warn(verdict, f"{text!r} is not a value that this vLLM takes ({error})")
            continue
        names = {path.partition(".")[0] for path in found}
        if missing := names.difference(translator.accepted):
            _warn(verdict, f"this vLLM has no {min(missing)}")
            continue
        # A switch that is off has not been set, as far as an object can tell.
        fields = {name: value for name, value in fields.items() if value is not False}
        try:
            translator.merge(verdict, found, fields)  # A conflict is a TypeError, and stops the program.
        except ValueError as error:
            _warn(verdict, f"{text!r} is not a value that this vLLM takes ({error})")
            continue
        for name in names:
            setattr(engine_args, name, fields[name])


def _leftovers(envs: ModuleType, known: Collection[str]) -> list[tuple[Verdict, str]]:
    """Programs also assign to ``vllm.envs``, which hides the environment's value."""
    found = []
    for name, verdict in _verdicts().items():
        value = vars(envs).get(name, os.environ.get(name))
        if name not in known and value is not None and value != "":
            found.append((verdict, str(value)))
    return found


def _warn(verdict: Verdict, why: str) -> None:
    message = f"{verdict.message} It is ignored: {why}."
    notices.legacy_use(verdict.label, message=message, always_warn=True)
