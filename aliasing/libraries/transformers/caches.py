"""The lost caches, and ``DynamicCache``'s lost members, which the model files of checkpoints use."""

from __future__ import annotations

from typing import Any

from aliasing.libraries import declare
from aliasing.libraries.transformers.parts.members import lost_members
from aliasing.plan.releases import LAST_TRANSFORMERS_4

for name in ("HybridCache", "HybridChunkedCache", "SlidingWindowCache"):
    _why = "a stand-in is an empty subclass of StaticCache, as it was"
    declare(f"transformers.cache_utils:{name}").stand_in(LAST_TRANSFORMERS_4, _why, "caches")

cache = declare("transformers.cache_utils:DynamicCache", "transformers")


@lost_members(
    cache,
    "DynamicCache.from_legacy_cache(past_key_values)",
    {"key_cache": "layers[…].keys", "value_cache": "layers[…].values", "seen_tokens": "get_seq_length()"},
)
class _Members:
    """A cache could be read as lists, and be made of tuples."""

    @classmethod
    def from_legacy_cache(cls: Any, past_key_values: Any = None) -> Any:
        cache = cls()
        for index, (keys, values) in enumerate(past_key_values or ()):
            cache.update(keys, values, index)
        return cache

    def to_legacy_cache(self: Any) -> tuple[tuple[Any, Any], ...]:
        return tuple((layer.keys, layer.values) for layer in self.layers)

    def get_usable_length(self: Any, new_seq_length: int, layer_idx: int = 0) -> int:
        return int(self.get_seq_length(layer_idx))  # This cache has no limit, so all of it is usable.

    @property
    def seen_tokens(self: Any) -> int:
        return int(self.get_seq_length())

    # Tuples, so that a write to an item raises: it would not reach the cache.
    key_cache = property(lambda self: tuple(layer.keys for layer in self.layers))
    value_cache = property(lambda self: tuple(layer.values for layer in self.layers))
