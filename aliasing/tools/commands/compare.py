"""``aliasing compare``."""

from __future__ import annotations

import json
from collections.abc import Iterator

from aliasing.tools.comparing import layers
from aliasing.tools.comparing.reading import Recording
from aliasing.tools.errors import CommandError

FORMAT = 1
_MOST_NOTES = 6


def compare(old: str, new: str, as_json: bool) -> int:
    with open(old, "rb") as first, open(new, "rb") as second:
        recordings = Recording(old, first), Recording(new, second)
        try:
            result = layers.compare(*recordings)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise CommandError(
                f"{old} or {new} is damaged: an entry is not as `record` writes it ({error!r})"
            ) from error
    if as_json:
        counts = {layer: result.counts[layer] for layer in layers.LAYERS}
        verdict = {"version": FORMAT, "agree": result.first_layer is None, "first_layer": result.first_layer}
        sizes = {"pairs": result.pairs, "sampled": result.sampled, "near_ties": result.counts["near tie"]}
        details = {"findings": [each._asdict() for each in result.examples], "notes": result.notes}
        print(json.dumps({**verdict, "versions": result.versions, **sizes, "differing": counts, **details}, indent=1))
    else:
        for line in _lines(result):
            print("".join(each if each.isprintable() else ascii(each)[1:-1] for each in line))
    return int(result.first_layer is not None)


def _lines(result: layers.Comparison) -> Iterator[str]:
    for side, versions in zip(("old", "new"), result.versions, strict=True):
        yield f"{side}  " + ", ".join(f"{name} {version}" for name, version in versions.items())
    yield ""
    for layer in (*layers.LAYERS, *["near tie"] * bool(result.counts["near tie"])):
        count = result.counts[layer]
        yield f"{layer:<15}" + (
            f"{count}" + f" of {result.pairs}" * (layer != "configuration") if count else "no difference"
        )
        for finding in (each for each in result.examples if each.layer == layer):
            yield from filter(str.strip, (f"    {finding.what}", f"      {finding.cause}"))
    yield ""
    yield from (f"note: {note}" for note in result.notes[:_MOST_NOTES])
    if more := len(result.notes[_MOST_NOTES:]):
        yield f"note: and {more} more, which --json lists"
    if result.sampled:
        yield f"note: {result.sampled} of {result.pairs} sampled, so those outputs are left out; record with --greedy"
    yield (
        f"They part first at: {result.first_layer}."
        if result.first_layer
        else f"They agree. Requests compared: {result.pairs}."
    )
