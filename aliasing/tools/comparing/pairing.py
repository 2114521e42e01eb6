"""Finds, for each request of one recording, the same request in the other."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from aliasing.tools.comparing.index import Indexed, Recording
from aliasing.tools.recording import likeness

_SAMPLE = 200


class Pairs(NamedTuple):
    pairs: list[tuple[Indexed, Indexed]]
    left: tuple[list[Indexed], list[Indexed]]


def pair(old: Recording, new: Recording) -> Pairs:
    """By ever weaker likeness. Among equals, in the order in which they came, and never by their answers."""
    found = Pairs([], (sorted(old.requests), sorted(new.requests)))
    for level in range(0 if old.is_replay or new.is_replay else 1, likeness.LEVELS + 1):
        found = _by(found, *[lambda each, level=level: each.keys[level]] * 2)
    if old.is_partial or new.is_partial:  # The rest may be just what the other never got to.
        return found
    common = _template_words(old, found.left[0]) | _template_words(new, found.left[1])
    found = _by(found, *(lambda each, own=own: hash(frozenset(_words(own, each) - common)) for own in (old, new)))
    return _by(found, *[lambda each: 0] * 2)


def _by(found: Pairs, *keys: Callable[..., int]) -> Pairs:
    if not all(found.left):
        return found
    waiting: dict[int, list[Indexed]] = {}
    for request in reversed(found.left[0]):
        waiting.setdefault(keys[0](request), []).append(request)
    unmatched = []
    for request in found.left[1]:
        if others := waiting.get(keys[1](request)):
            found.pairs.append((others.pop(), request))
        else:
            unmatched.append(request)
    return Pairs(found.pairs, (sorted(each for others in waiting.values() for each in others), unmatched))


def _words(recording: Recording, request: Indexed) -> set[str]:
    return set(re.findall(r"\w+", recording.at(request.offset)["prompt_text"]))


def _template_words(recording: Recording, requests: list[Indexed]) -> set[str]:
    """Those that nearly every prompt has. A changed template changes these, and leaves the rest."""
    sample = requests[:: len(requests) // _SAMPLE + 1]
    words: Iterator[str] = (word for request in sample for word in _words(recording, request))
    return {word for word, count in Counter(words).items() if count > 0.9 * len(sample)}
