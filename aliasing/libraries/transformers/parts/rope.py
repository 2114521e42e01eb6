"""transformers 5 keeps a model's rotary settings in ``rope_parameters``, and no longer as attributes of the config.

Old code reads ``getattr(config, "rope_theta", 10000)``, gets its own default, and writes fluent nonsense.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from aliasing.libraries.transformers.parts import fields
from aliasing.plan.releases import LAST_TRANSFORMERS_4 as LAST_4
from aliasing.plan.releases import TRANSFORMERS
from aliasing.runtime import callers, notices

#: The settings that were never part of ``rope_scaling``.
OWN_ATTRIBUTES = ("rope_theta", "partial_rotary_factor")
GLOBAL_LAYERS, LOCAL_LAYERS = "full_attention", "sliding_attention"

#: For each old attribute: the layers that it was for, and its key in their settings.
ATTRIBUTES = {
    "rope_theta": (GLOBAL_LAYERS, "rope_theta"),
    "rotary_emb_base": (GLOBAL_LAYERS, "rope_theta"),
    "global_rope_theta": (GLOBAL_LAYERS, "rope_theta"),
    "local_rope_theta": (LOCAL_LAYERS, "rope_theta"),
    "rope_local_base_freq": (LOCAL_LAYERS, "rope_theta"),
    "partial_rotary_factor": (GLOBAL_LAYERS, "partial_rotary_factor"),
    "rotary_pct": (GLOBAL_LAYERS, "partial_rotary_factor"),
}


@callers.untraced
def _is_asked_by_old_code() -> bool:
    return callers.direct(TRANSFORMERS).predates(LAST_4, TRANSFORMERS)


@callers.untraced
def is_served() -> bool:
    """Whether the asker gets the attributes that a config has lost."""
    return callers.direct(TRANSFORMERS).may_use(LAST_4, TRANSFORMERS)


def is_by_layer(parameters: Mapping[str, Any]) -> bool:
    return any(isinstance(value, Mapping) for value in parameters.values())


def settings_of(config: Any, layers: str = GLOBAL_LAYERS) -> dict[str, Any]:
    """The config's own dict, or an empty one."""
    parameters = fields.holder(config, "rope_parameters").__dict__.get("rope_parameters") or {}
    if is_by_layer(parameters):
        return parameters.get(layers) or {}
    return parameters if layers == GLOBAL_LAYERS else {}


def read(config: Any, name: str) -> Any:
    layers, key = ATTRIBUTES[name]
    return settings_of(config, layers).get(key)


def write(config: Any, name: str, value: Any) -> None:
    layers, key = ATTRIBUTES[name]
    if value is not None and (settings := settings_of(config, layers)) and settings.get(key) != value:
        notices.legacy_use(f"PreTrainedConfig.{name}", "rope_parameters")
        _replace(config, layers, {**settings, key: value})


def _replace(config: Any, layers: str, settings: dict[str, Any]) -> None:
    """Not in place: a shallow copy of the config shares the dict, and did not share the attributes."""
    own = vars(fields.holder(config, "rope_parameters"))
    before = own["rope_parameters"]
    own["rope_parameters"] = {**before, layers: settings} if is_by_layer(before) else settings


class Scaling:
    """``rope_scaling``: None for a model without scaling, and no part of the other settings.

    To current code it is a synonym of ``rope_parameters``.
    """

    def __init__(self, synonym: property) -> None:
        self._synonym = synonym

    def __get__(self, config: Any, owner: type | None = None) -> Any:
        if config is None or not (settings := settings_of(config)) or not _is_asked_by_old_code():
            return self._synonym.__get__(config, owner)
        scaling = {key: value for key, value in settings.items() if key not in OWN_ATTRIBUTES}
        if all(key in ("rope_type", "type") and value == "default" for key, value in scaling.items()):
            return None
        return _LiveScaling(scaling).of(config)

    def __set__(self, config: Any, value: Any) -> None:
        if settings_of(config) and not is_by_layer(value or {}) and is_served():
            _set_scaling(config, value)
        else:
            self._synonym.__set__(config, value)


def _set_scaling(config: Any, scaling: Mapping[str, Any] | None) -> None:
    kept = {key: value for key, value in settings_of(config).items() if key in OWN_ATTRIBUTES}
    _replace(config, GLOBAL_LAYERS, {**kept, "rope_type": (scaling or {}).get("type", "default"), **(scaling or {})})


def _writing_back(name: str) -> Any:
    def method(self: _LiveScaling, *args: Any, **kwargs: Any) -> Any:
        result = getattr(dict, name)(self, *args, **kwargs)
        _set_scaling(self.config, self)
        return result

    return method


class _LiveScaling(dict[str, Any]):
    """Old code changes ``config.rope_scaling`` in place."""

    config: Any

    def of(self, config: Any) -> _LiveScaling:
        self.config = config
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)

    __setitem__, __delitem__, __ior__ = map(_writing_back, ("__setitem__", "__delitem__", "__ior__"))
    update, pop, setdefault, clear = map(_writing_back, ("update", "pop", "setdefault", "clear"))
