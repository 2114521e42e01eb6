"""``aliasing compare``."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from aliasing.tools.comparing import comparison
from aliasing.tools.comparing.index import Recording
from aliasing.tools.comparing.results import LAYERS, NEAR_TIE, Comparison
from aliasing.tools.errors import CommandError

FORMAT = 1
_MOST_NOTES = 6
_STATUS = {"agree": 0, "differ": 1, "cannot tell": 2}


def compare(old: str, new: str, as_json: bool) -> int:
    with open(old, "rb") as first, open(new, "rb") as second:
        try:
            result = comparison.compare(Recording(old, first), Recording(new, second))
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
            raise CommandError(
                f"{old} or {new} is damaged: an entry is not as `record` writes it ({error!r})"
            ) from error
    if as_json:
        print(json.dumps(_as_json(result), indent=1))
    else:
        for line in _lines(result):
            print("".join(each if each.isprintable() else ascii(each)[1:-1] for each in line))
    return _STATUS[result.verdict]


def _as_json(result: Comparison) -> dict[str, Any]:
    return {
        "version": FORMAT,
        "verdict": result.verdict,
        "agree": result.verdict == "agree",
        "first_layer": result.first_layer,
        "first_place": result.first_place and result.first_place._asdict(),
        "reasons": _reasons(result),
        "versions": result.versions,
        "pairs": result.pairs,
        "sampled": result.sampled,
        "free": result.free,
        "updates": result.updates,
        "near_ties": result.counts[NEAR_TIE],
        "logprobs": {"tokens": result.numbers.tokens, "size": result.numbers.size, "drift": result.numbers.drift},
        "differing": {layer: result.counts[layer] for layer in LAYERS},
        "findings": [{**each._asdict(), "place": each.place and each.place._asdict()} for each in result.examples],
        "notes": result.notes,
    }


def _reasons(result: Comparison) -> list[str]:
    return [f"in {count} of {result.pairs} requests, " * bool(count) + why for why, count in result.reasons.items()]


def _lines(result: Comparison) -> Iterator[str]:
    for side, versions in zip(("old", "new"), result.versions, strict=True):
        yield f"{side}  " + (", ".join(f"{name} {version}" for name, version in versions.items()) or "no engine")
    yield ""
    for layer in (*LAYERS, *[NEAR_TIE] * bool(result.counts[NEAR_TIE])):
        count = result.counts[layer]
        share = f" of {result.pairs}" * (layer not in ("configuration", "numbers") and count <= result.pairs)
        yield f"{layer:<15}" + (f"{count}{share}" if count else "no difference")
        for finding in (each for each in result.examples if each.layer == layer):
            yield "    " + f"{finding.place}: " * bool(finding.place) + finding.what
            yield from filter(str.strip, [f"      {finding.cause}"])
    yield ""
    yield from (f"note: {note}" for note in result.notes[:_MOST_NOTES])
    if more := len(result.notes[_MOST_NOTES:]):
        yield f"note: and {more} more, which --json lists"
    if result.free:
        yield f"note: requests that the old run did not have, and that were generated freely: {result.free}"
    if result.numbers.tokens:
        tokens, size, drift = result.numbers.tokens, result.numbers.size, result.numbers.drift
        yield f"The log-probabilities of {tokens} tokens differ by {size:.2g}, and drift by {drift:+.2g}."
    if result.verdict == "differ":
        yield from (f"note: {reason}" for reason in _reasons(result))
        yield f"They part first at: {result.first_layer}." + f" It begins with {result.first_place}." * bool(
            result.first_place
        )
    elif result.verdict == "cannot tell":
        yield from (f"Cannot tell: {reason}." for reason in _reasons(result))
    else:
        yield f"They agree. Requests compared: {result.pairs}." + f" Weight updates: {result.updates}." * bool(
            result.updates
        )
