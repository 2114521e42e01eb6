"""Caches that were classes of their own. A patch of one must not change ``StaticCache``, which other models use."""

from transformers.cache_utils import StaticCache


class HybridCache(StaticCache):  # type: ignore[misc]
    """The layers that the configuration asks for."""


class HybridChunkedCache(StaticCache):  # type: ignore[misc]
    """The layers that the configuration asks for."""


class SlidingWindowCache(StaticCache):  # type: ignore[misc]
    """The layers that the configuration asks for."""
