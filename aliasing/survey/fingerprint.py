"""Hashes of a definition from which its likeness to another can be estimated.

They are taken from the words of the source text, not from ``ast`` or ``tokenize``, whose output
differs between Python versions. Layout, comments, docstrings and the definition's own name are left out.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple
from zlib import crc32

BODY_BINS = 64
INTERFACE_BINS = 32

_LONG_STRING = rb'"""(?s:.*?)"""' + rb"|'''(?s:.*?)'''"
_SHORT_STRING = rb'"(?:[^"\\\n]|\\.)*"' + rb"|'(?:[^'\\\n]|\\.)*'"
_COMMENTS_AND_DOCSTRINGS = re.compile(rb"%s|(%s)|#.*" % (_LONG_STRING, _SHORT_STRING))
_COMMENTS = re.compile(rb"(%s|%s)|#.*" % (_LONG_STRING, _SHORT_STRING))
# An attribute keeps its dot, so that a wrapper's name is masked but not that of the kernel which it calls.
_WORD = re.compile(rb"\.?\w+|[-+*/%<>&^~!]")
# Words that say nothing, or that vLLM rewrote throughout when it modernised its annotations.
_NOISE = frozenset(b"self f None Optional Union List list Dict dict Tuple tuple Set set Type type".split())
_OWN_NAME = b"$"


class Fingerprint(NamedTuple):
    digest: int  # of every word, in order
    size: int  # how many different pairs of adjacent words there are
    body: int  # a sketch of those pairs
    interface: int  # a sketch of a class's bases and members, or of a function's parameters


def of_code(source: bytes, name: str, interface: Iterable[str]) -> Fingerprint:
    """The fingerprint of a class or function."""
    return _fingerprint(_COMMENTS_AND_DOCSTRINGS.sub(rb"\1", source), name, interface)


def of_value(source: bytes, name: str) -> Fingerprint:
    """The fingerprint of an assigned expression. Here a long string is no docstring."""
    return _fingerprint(_COMMENTS.sub(rb"\1", source), name, ())


def body_likeness(one: Fingerprint, other: Fingerprint) -> float:
    """An estimate of the Jaccard index of the two bodies' word pairs."""
    return 1.0 if one.digest == other.digest else _jaccard(one.body, other.body, BODY_BINS)


def interface_likeness(one: Fingerprint, other: Fingerprint) -> float:
    return _jaccard(one.interface, other.interface, INTERFACE_BINS)


def _fingerprint(code: bytes, name: str, interface: Iterable[str]) -> Fingerprint:
    own = name.encode()
    words = [_OWN_NAME if word == own else word for word in _WORD.findall(code) if word not in _NOISE]
    pairs = set(map(b" ".join, pairwise([b"", *words])))
    members = (member.encode() for member in interface)
    return Fingerprint(crc32(b" ".join(words)), len(pairs), _sketch(pairs, BODY_BINS), _sketch(members, INTERFACE_BINS))


def _sketch(items: Iterable[bytes], bins: int) -> int:
    """One-permutation MinHash: a byte of the least hash in each bin, or zero for an empty bin."""
    # CRCs of like strings are related; the multiplication breaks that up.
    hashes = sorted([crc * 0x9E3779B97F4A7C15 >> 32 & 0xFFFFFFFF for crc in map(crc32, items)], reverse=True)
    sketch = bytearray(bins)
    for index, least in {value % bins: value for value in hashes}.items():
        sketch[index] = least // bins % 255 + 1
    return int.from_bytes(sketch, "big")


def _jaccard(one: int, other: int, bins: int) -> float:
    empty = (one | other).to_bytes(bins, "big").count(0)
    if empty == bins:
        return 1.0
    return ((one ^ other).to_bytes(bins, "big").count(0) - empty) / (bins - empty)
