"""The points at which vLLM's models can be reached: as classes, as new objects, and when something is assigned to one.

Model runners are no such point: vLLM 0.34 replaced them.
"""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from contextvars import ContextVar
from types import ModuleType
from typing import Any

from aliasing.patching.edits import Edits, Found, UnknownShape
from aliasing.patching.wrappers import Function, intercept, wrap

METHOD = "compute_logits"


def on_vllm_classes(edits: Edits, visit: Callable[[type], None]) -> None:
    """Visit each class of the vLLM modules that are loaded, now or later. No module is imported for it."""

    def scan(module: ModuleType) -> None:
        name = module.__name__
        if name.startswith("vllm."):
            for value in list(vars(module).values()):
                # Not isinstance, which asks a lazy proxy for its __class__.
                if issubclass(type(value), type) and vars(value).get("__module__") == name:
                    visit(value)

    edits.on_import(scan)
    for name, module in sys.modules.copy().items():
        if name.startswith("vllm.") and isinstance(module, ModuleType) and module.__name__ == name:
            scan(module)


def on_new_models(builder: Found, edits: Edits, visit: Callable[[Any, Any], None]) -> None:
    """Call ``visit(model, vllm_config)`` for each model that a loader builds, but not for models built as its parts."""
    signature = inspect.signature(builder.value)
    if "vllm_config" not in signature.parameters:
        raise UnknownShape(f"{builder.name} takes no vllm_config")
    building = ContextVar("building", default=False)

    def around(build: Function, /, *args: Any, **kwargs: Any) -> Any:
        if building.get():
            return build(*args, **kwargs)
        token = building.set(True)
        try:
            model = build(*args, **kwargs)
        finally:
            building.reset(token)
        visit(model, signature.bind(*args, **kwargs).arguments["vllm_config"])
        return model

    wrap(*builder, around, edits)


def on_assignment(cls: type, edits: Edits, convert: Callable[[Any, Any], Any]) -> None:
    """Store ``convert(owner, function)`` when a function is assigned to ``compute_logits`` on a ``cls`` object."""
    converts = getattr(cls.__setattr__, "_aliasing_converts", ())
    if convert in converts:
        return

    def assign(wrapped: Function, owner: Any, name: str, value: Any) -> None:
        wrapped(owner, name, convert(owner, value) if name == METHOD and callable(value) else value)

    intercept(cls, "__setattr__", assign, edits)
    vars(cls.__setattr__)["_aliasing_converts"] = (*converts, convert)


def is_wrapper(cls: type) -> bool:
    """Whether it is like ``CUDAGraphWrapper``, which forwards reads to the model but keeps what is assigned to it."""
    return "unwrap" in vars(cls) and "__getattr__" in vars(cls)


def unwrapped(model: Any) -> Any:
    while any(map(is_wrapper, type(model).__mro__)):
        model = model.unwrap()
    return model
