"""A config's lost attributes can be read and written, and it takes the values that it used to take."""

from __future__ import annotations

import copy
import sys
from types import ModuleType
from typing import Any

from aliasing.libraries import declare, fix
from aliasing.libraries.transformers.parts import fields, rope
from aliasing.libraries.transformers.parts.members import note
from aliasing.patching.edits import Edits, Found
from aliasing.patching.fixes import CALLERS, WORK
from aliasing.patching.wrappers import Function, intercept, wrap
from aliasing.plan.releases import LAST_TRANSFORMERS_4 as LAST_4
from aliasing.plan.releases import TRANSFORMERS
from aliasing.runtime import callers

config = declare("transformers.configuration_utils:PreTrainedConfig", "transformers")
for name in (*rope.ATTRIBUTES, "rope_scaling"):
    config.of("attribute").translate(name, LAST_4, "rope_parameters", by_hook=True)


@fix(
    "attributes-of-a-config",
    config.path,
    last=LAST_4,
    audience=CALLERS,
    patch="transformers",
    example='getattr(config, "rope_theta", 10000)',
    early=True,
    setup=True,
)
def serve_attributes(found: Found, edits: Edits) -> None:
    """A config had its rotary settings, the fields of its language model and more as attributes, to read and write."""
    intercept(found.value, "__getattr__", _read, edits)
    intercept(found.value, "__setattr__", _write, edits)
    edits.set(found.value, "rope_scaling", rope.Scaling(vars(found.value)["rope_scaling"]))


@fix(
    "unchecked-values-of-a-config",
    config.path,
    last=LAST_4,
    audience=WORK,
    patch="transformers",
    example="config.use_cache = None",
    setup=True,
)
def take_any_value(found: Found, edits: Edits) -> None:
    """The types of its fields were not checked. Undated code is let off only for None and for numbers."""
    from huggingface_hub.errors import StrictDataclassFieldValidationError

    def write(wrapped: Function, own: Any, name: str, value: Any) -> None:
        try:
            wrapped(own, name, value)
        except StrictDataclassFieldValidationError:
            caller = callers.behind(TRANSFORMERS)
            is_plain = isinstance(value, int | float | None)
            if not (caller.predates(LAST_4, TRANSFORMERS) or (is_plain and take_any_value.is_for(caller))):
                raise
            note(f"{type(own).__name__}({name}={type(value).__name__})")
            vars(own)[own.attribute_map.get(name, name)] = value

    def adapt_subclasses(module: ModuleType) -> None:
        """Each of transformers' own is given a ``__setattr__`` that checks types, after it has been defined."""
        if module.__name__.startswith("transformers.") and ".configuration_" in module.__name__:
            for cls in list(vars(module).values()):
                is_own = isinstance(cls, type) and cls.__module__ == module.__name__
                if is_own and issubclass(cls, found.value) and "__setattr__" in vars(cls):
                    wrap(cls, "__setattr__", write, edits)

    edits.on_import(adapt_subclasses)
    for name, module in sys.modules.copy().items():
        if name.startswith("transformers.") and ".configuration_" in name and module is not found.module:
            adapt_subclasses(module)
    if not edits.is_first:  # Otherwise its import is about to be announced.
        adapt_subclasses(found.module)


@callers.untraced
def _serves(cls: type, name: str) -> bool:
    return (name in rope.ATTRIBUTES or bool(fields.owner(cls, name))) and rope.is_served()


def _read(wrapped: Function, own: Any, name: str) -> Any:
    if _serves(type(own), name):
        if name not in rope.ATTRIBUTES:
            note(f"{fields.owner(type(own), name)}.{name}")
            return _field(own, name)
        if (value := rope.read(own, name)) is not None:
            note(f"PreTrainedConfig.{name}", "rope_parameters")
            return value
    return own.__getattribute__(name)  # For its error, which may be that of a property.


def _field(own: Any, name: str) -> Any:
    if (holder := fields.holder(own, name)) is not own:
        return getattr(holder, name)
    value = fields.default(type(own), name)
    return getattr(own, value[1]) if _is_synonym(value) else copy.deepcopy(value)


def _is_synonym(default: object) -> bool:
    return isinstance(default, tuple) and default[:1] == (fields.SAME_AS,)


def _write(wrapped: Function, own: Any, name: str, value: Any) -> None:
    if name in rope.ATTRIBUTES and rope.is_served():
        rope.write(own, name, value)
    elif (holder := fields.holder(own, name)) is not own and _serves(type(own), name):
        setattr(holder, name, value)
        if not hasattr(type(own), name):
            return
    wrapped(own, name, value)
