"""``PoolingParams`` and ``PoolerConfig``.

``normalize``, ``activation`` and ``softmax`` each applied to some tasks, and ``use_activation`` applies to all. So each
is kept aside until the task of a request is known.
"""

import sys
from typing import Any

from aliasing.libraries import declare, fix
from aliasing.libraries.vllm import sampling
from aliasing.patching.edits import Edits, Found
from aliasing.patching.fixes import REQUESTS, WORK
from aliasing.patching.wrappers import Function, wrap
from aliasing.plan.change import Arguments, Forms, Refused
from aliasing.runtime import callers, notices

TASKS = {"normalize": ("embed", "token_embed"), "activation": ("classify", "score"), "softmax": ("token_classify",)}


def kept_aside(owner: Any, name: str) -> Any:
    """The old switch of a PoolingParams or a PoolerConfig. None if it was not given."""
    key = f"_aliasing_{name}"
    return sampling.carried(owner, key) if hasattr(owner, "extra_kwargs") else getattr(owner, "__dict__", {}).get(key)


def _declare_switch(call: Forms, name: str, holder: str) -> None:
    def convert(value: Any, given: Arguments) -> Arguments:
        if given.get("use_activation") not in (None, value):
            raise Refused("it is in conflict with use_activation. Give only one")
        return {f"{holder}._aliasing_{name}": value if holder == "self" else sampling.Carried(value)}

    def read(owner: Any) -> Any:
        value = kept_aside(owner, name)
        return owner.use_activation if value is None and getattr(owner, "task", None) in (None, *TASKS[name]) else value

    new = f"use_activation, where the task is {' or '.join(TASKS[name])}"
    call.translate(name, "0.15.1", new, None, convert=convert, read=read)


params = declare("vllm.pooling_params:PoolingParams", "request_params", entries=("",))
config = declare("vllm.config:PoolerConfig", "engine_args", entries=("",))
for name in TASKS:
    _declare_switch(params, name, "extra_kwargs")  # A Struct has no other room that outlasts clone().
    _declare_switch(config, name, "self")

sampling.carry_truncation(params, "extra_kwargs")
params.drop("additional_data", "0.9.2", "vLLM never read it", None)
params.refuse("use_cross_encoder", "0.9.2", "the task decides", False, use="LLM.score")
params.note_positions("0.17.1", 0)
verify = params.method("verify")
verify.refuse("task", "0.15.1", "the parameters hold the task", use="PoolingParams.task")
verify.note_default("model_config", "0.15.1", "it is required")
verify.note_positions("0.15.1", 0)


@fix(
    "pooling-switches",
    f"{params.path}.verify",
    last="0.15.1",
    audience=REQUESTS,
    patch="request_params",
    example="PoolingParams(normalize=False)",
)
def apply_switches(wrapped: Function, own: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Each old switch applied to its own tasks. They become ``use_activation`` once the request's task is known."""
    model_config = args[0] if args else kwargs.get("model_config")
    if own.task not in (None, "plugin"):
        _apply(own, getattr(model_config, "pooler_config", None))
    return wrapped(own, *args, **kwargs)


def _apply(params: Any, pooler_config: Any) -> None:
    """As in 0.10.2: a request's switch for another task is an error, and the engine's has no effect."""
    for name, tasks in TASKS.items():
        asked, configured = kept_aside(params, name), kept_aside(pooler_config, name)
        if params.task in tasks:
            choices = (asked, params.use_activation, configured)
            params.use_activation = next((value for value in choices if value is not None), None)
        elif asked is not None:
            raise ValueError(f"{name} does not apply to the task {params.task}. Give use_activation.")
        elif configured is False and (name, params.task) == ("softmax", "classify"):
            message = (
                "PoolerConfig(softmax=False) has had no effect on a classifier since vLLM 0.10.1. Give activation."
            )
            notices.legacy_use("PoolerConfig(softmax=) for a classifier", message=message, always_warn=True)


@fix(
    "activation-off",
    params.path,
    last="0.11.0",
    audience=WORK,
    patch="request_params",
    example="PoolingParams(activation=False)",
    early=True,
    needs=lambda found: hasattr(found.module, "get_use_activation"),
    setup=True,
)
def keep_activation_off(found: Found, edits: Edits) -> None:
    """``activation=False`` turned it off. The releases that have both spellings take that for True."""

    def get_use_activation(wrapped: Function, holder: Any) -> Any:
        is_off = getattr(holder, "activation", None) == 0 and keep_activation_off.is_asked_for()
        return not is_off and wrapped(holder)

    wrap(sys.modules[found.module.get_use_activation.__module__], "get_use_activation", get_use_activation, edits)


@fix(
    "pooler-config-rebuilt",
    config.path,
    last="0.15.1",
    audience=REQUESTS,
    patch="engine_args",
    example='dataclasses.replace(PoolerConfig(normalize=False), pooling_type="MEAN")',
    setup=True,
)
def keep_switches(found: Found, edits: Edits) -> None:
    """The old switches were fields, and so outlasted ``dataclasses.replace`` and ``asdict``."""
    from aliasing.patching.tables import Table, fields_like

    def more(own: Any) -> dict[str, Any]:
        given = [name for name in TASKS if kept_aside(own, name) is not None]
        return fields_like(dict.fromkeys(given)) if given and callers.direct().is_client else {}

    edits.set(found.value, "__dataclass_fields__", Table.of(found.value, "__dataclass_fields__", more))
