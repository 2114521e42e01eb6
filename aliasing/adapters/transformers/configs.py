"""A config's lost attributes can be read and written, and it takes the values that it used to take."""

from __future__ import annotations

import copy
import sys
from types import ModuleType
from typing import Any

from huggingface_hub.errors import StrictDataclassFieldValidationError

from aliasing import eras
from aliasing.adapters.transformers import fields, rope
from aliasing.patching.edits import Edits, Found
from aliasing.patching.wrappers import Function, wraps
from aliasing.runtime import notices


def adapt(found: Found, edits: Edits) -> None:
    base = found.value
    edits.set(base, "__getattr__", _read)
    edits.set(base, "__setattr__", _lenient(_writing_through(base.__setattr__)))
    edits.set(base, "rope_scaling", rope.Scaling(vars(base)["rope_scaling"]))

    def adapt_subclasses(module: ModuleType) -> None:
        """Each of transformers' own has a ``__setattr__`` that checks types before it calls that of its base."""
        if module.__name__.startswith("transformers.") and ".configuration_" in module.__name__:
            for cls in list(vars(module).values()):
                is_own = isinstance(cls, type) and cls.__module__ == module.__name__
                if is_own and issubclass(cls, base) and cls is not base and "__setattr__" in vars(cls):
                    edits.set(cls, "__setattr__", _lenient(vars(cls)["__setattr__"]))

    edits.on_import(adapt_subclasses)
    for name, module in sys.modules.copy().items():
        if name.startswith("transformers.models."):
            adapt_subclasses(module)


@notices.untraced
def _serves(cls: type, name: str) -> bool:
    if name in rope.ATTRIBUTES:
        return rope.is_for_model_file() or eras.is_served()
    return bool(fields.owner(cls, name)) and eras.is_served()


def _read(config: Any, name: str) -> Any:
    if _serves(type(config), name):
        if name in rope.ATTRIBUTES:
            if (value := rope.read(config, name)) is not None:
                eras.note_use(f"PreTrainedConfig.{name}", "rope_parameters")
                return value
        else:
            eras.note_use(f"{fields.owner(type(config), name)}.{name}")
            return _field(config, name)
    return config.__getattribute__(name)  # For its error, which may be that of a property.


def _field(config: Any, name: str) -> Any:
    if (holder := fields.holder(config, name)) is not config:
        return getattr(holder, name)
    value = fields.default(type(config), name)
    return getattr(config, value[1]) if _is_synonym(value) else copy.deepcopy(value)


def _is_synonym(default: object) -> bool:
    return isinstance(default, tuple) and default[:1] == (fields.SAME_AS,)


def _writing_through(write: Function) -> Function:
    @wraps(write)
    def __setattr__(config: Any, name: str, value: Any) -> None:
        if name in rope.ATTRIBUTES and eras.is_served():
            rope.write(config, name, value)
        elif (holder := fields.holder(config, name)) is not config and _serves(type(config), name):
            setattr(holder, name, value)
            if not hasattr(type(config), name):
                return
        write(config, name, value)

    return __setattr__


def _lenient(write: Function) -> Function:
    """Types were not checked. A caller that may be current is let off only for None, and for another kind of number."""

    @wraps(write)
    def __setattr__(config: Any, name: str, value: Any) -> None:
        try:
            write(config, name, value)
        except StrictDataclassFieldValidationError:
            era = eras.of(eras.caller(through_transformers=True))
            if era == "current" or (era == "unknown" and not isinstance(value, int | float | None)):
                raise
            eras.note_use(f"{type(config).__name__}({name}={type(value).__name__})")
            vars(config)[config.attribute_map.get(name, name)] = value

    return __setattr__
