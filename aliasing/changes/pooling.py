"""``PoolingParams`` and ``PoolerConfig``.

``normalize``, ``activation`` and ``softmax`` each applied to some tasks, and ``use_activation`` applies to all. So each
is kept aside until the task of a request is known.
"""

from typing import Any

from aliasing.changes import declare, sampling
from aliasing.plan.change import Arguments, Forms, Refused

TASKS = {"normalize": ("embed", "token_embed"), "activation": ("classify", "score"), "softmax": ("token_classify",)}


def kept_aside(owner: Any, name: str) -> Any:
    """The old switch of a PoolingParams or a PoolerConfig. None if it was not given."""
    key = f"_aliasing_{name}"
    return sampling.carried(owner, key) if hasattr(owner, "extra_kwargs") else getattr(owner, key, None)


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


params = declare("vllm.pooling_params:PoolingParams", "request_params", {"": "requests.pooling:apply_switches"})
config = declare("vllm.config:PoolerConfig", "engine_args")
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
