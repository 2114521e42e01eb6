"""transformers 5 keeps a model's rotary settings in ``rope_parameters``, and no longer as attributes of the config.

A legacy model file reads ``getattr(config, "rope_theta", 10000)``, gets its own default, and writes fluent nonsense.
So while an out-of-tree model is being built, configs have those attributes again.
"""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Iterator, Mapping
from typing import Any

from aliasing.patching.edits import Edits

#: The settings that were never part of ``rope_scaling``.
OWN_ATTRIBUTES = ("rope_theta", "partial_rotary_factor")
GLOBAL_LAYERS, LOCAL_LAYERS = "full_attention", "sliding_attention"

_ATTRIBUTES = {
    "rope_theta": (GLOBAL_LAYERS, "rope_theta"),
    "rotary_emb_base": (GLOBAL_LAYERS, "rope_theta"),
    "rope_local_base_freq": (LOCAL_LAYERS, "rope_theta"),
    "partial_rotary_factor": (GLOBAL_LAYERS, "partial_rotary_factor"),
    "rotary_pct": (GLOBAL_LAYERS, "partial_rotary_factor"),
}

_lock = threading.RLock()
_building = threading.local()


def is_restored() -> bool:
    """Whether this thread is building a model whose configs have the old attributes."""
    return bool(getattr(_building, "depth", 0))


def is_by_layer(parameters: Mapping[str, Any]) -> bool:
    return any(isinstance(value, Mapping) for value in parameters.values())


@contextlib.contextmanager
def restored(*, scaling_too: bool) -> Iterator[None]:
    """``scaling_too`` is for a file that is known to be old: to a current one, it is a synonym of the whole dict."""
    base = sys.modules["transformers.configuration_utils"].PretrainedConfig
    edits = Edits()
    with _lock:
        _building.depth = getattr(_building, "depth", 0) + 1
        try:
            synonym = vars(base).get("rope_scaling")
            if isinstance(synonym, property | _Scaling):
                for name, (layers, key) in _ATTRIBUTES.items():
                    edits.set(base, name, _Setting(name, layers, key))
                if scaling_too and isinstance(synonym, property):
                    edits.set(base, "rope_scaling", _Scaling(synonym))
            yield
        finally:
            edits.undo()
            _building.depth -= 1


def _settings(config: Any, layers: str) -> Mapping[str, Any]:
    parameters = getattr(config, "rope_parameters", None) or {}
    if is_by_layer(parameters):
        return parameters.get(layers) or {}
    return parameters if layers == GLOBAL_LAYERS else {}


class _Setting:
    """A config that has the attribute itself wins."""

    def __init__(self, name: str, layers: str, key: str) -> None:
        self._name, self._layers, self._key = name, layers, key

    def __get__(self, config: Any, owner: type | None = None) -> Any:
        value = _settings(config, self._layers).get(self._key) if is_restored() else None
        if value is None:
            raise AttributeError(f"{type(config).__name__!r} object has no attribute {self._name!r}")
        return value


class _Scaling:
    """None for a model without scaling, as it was. Files modify it in place, so each config keeps one copy."""

    def __init__(self, synonym: property) -> None:
        self._synonym = synonym
        self._copies: dict[int, tuple[Any, Any]] = {}

    def __get__(self, config: Any, owner: type | None = None) -> Any:
        if config is None or not is_restored():
            return self._synonym.__get__(config, owner)
        if id(config) not in self._copies:
            settings = _settings(config, GLOBAL_LAYERS)
            scaling = {key: value for key, value in settings.items() if key not in OWN_ATTRIBUTES}
            self._copies[id(config)] = config, None if scaling in ({}, {"rope_type": "default"}) else scaling
        return self._copies[id(config)][1]

    def __set__(self, config: Any, value: Any) -> None:
        if is_restored():
            self._copies[id(config)] = config, value
        else:
            self._synonym.__set__(config, value)
