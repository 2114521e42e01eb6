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
from aliasing.patching.wrappers import wraps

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
    build = builder.value
    signature = inspect.signature(build)
    if "vllm_config" not in signature.parameters:
        raise UnknownShape(f"{builder.name} takes no vllm_config")
    building = ContextVar("building", default=False)

    @wraps(build)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if building.get():
            return build(*args, **kwargs)
        token = building.set(True)
        try:
            model = build(*args, **kwargs)
        finally:
            building.reset(token)
        visit(model, signature.bind(*args, **kwargs).arguments["vllm_config"])
        return model

    edits.rebind(*builder, wrapper)


def on_assignment(cls: type, edits: Edits, convert: Callable[[Any, Any], Any]) -> None:
    """Store ``convert(owner, function)`` when a function is assigned to ``compute_logits`` on a ``cls`` object."""
    if convert in getattr(cls.__setattr__, "_aliasing_converts", ()):
        return
    own = vars(cls).get("__setattr__")

    def __setattr__(self: Any, name: str, value: Any) -> None:
        if name == METHOD and callable(value):
            value = convert(self, value)
        if own is None:
            super(cls, self).__setattr__(name, value)  # type: ignore[arg-type]
        else:
            own(self, name, value)

    converts = (*getattr(cls.__setattr__, "_aliasing_converts", ()), convert)
    vars(__setattr__).update(_aliasing_converts=converts, __wrapped__=cls.__setattr__)
    edits.set(cls, "__setattr__", __setattr__)


def is_wrapper(cls: type) -> bool:
    """Whether it is like ``CUDAGraphWrapper``, which forwards reads to the model but keeps what is assigned to it."""
    return "unwrap" in vars(cls) and "__getattr__" in vars(cls)


def unwrapped(model: Any) -> Any:
    while any(map(is_wrapper, type(model).__mro__)):
        model = model.unwrap()
    return model
