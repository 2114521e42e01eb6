"""Tells apart the images, sounds and embeddings of requests. vLLM's own hashes of them change with the release."""

from __future__ import annotations

import collections
import zlib
from typing import Any

from aliasing.patching.wrappers import Function

_MODALITIES = ("image", "video", "audio", "prompt_embeds")
_MOST_KEPT = 4096

#: For each of vLLM's recent hashes, a checksum of the item itself.
_checksums: collections.OrderedDict[str, int] = collections.OrderedDict()


def note_hash(wrapped: Function, *args: Any, **kwargs: Any) -> Any:
    name = wrapped(*args, **kwargs)
    items = [kwargs[each] for each in _MODALITIES if each in kwargs]
    known = _checksums.pop(name, None) or _checksums.get(kwargs.get("mm_hash", ""))  # Some models hash the hash.
    if known or items:
        _checksums[name] = known or _checksum(items)
        if len(_checksums) > _MOST_KEPT:
            _checksums.popitem(last=False)
    return name


def of_request(request: Any) -> list[int | None]:
    """None for an item that vLLM did not hash. Such requests are told apart by their order."""
    if "mm_features" in request.__struct_fields__:
        names = [getattr(each, "mm_hash", None) or each.identifier for each in request.mm_features or ()]
    else:
        names = request.mm_hashes or []
    found = [_checksums.get(name) for name in names]
    embeddings = getattr(request, "prompt_embeds", None)
    return found if embeddings is None else [*found, _checksum(embeddings)]


def _checksum(item: Any, start: int = 0) -> int:
    item = getattr(item, "media", item)  # Later releases keep it beside the bytes of its file.
    if isinstance(item, list | tuple):
        for each in item:
            start = _checksum(each, start)
        return start
    if hasattr(item, "detach"):
        item = item.detach().cpu().float().numpy()
    if hasattr(item, "tobytes"):  # An image or an array.
        return zlib.crc32(item.tobytes(), start)
    return zlib.crc32(item.encode(errors="replace"), start) if isinstance(item, str) else start
