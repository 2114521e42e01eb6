"""Compares what the workers found in their models. It shows faults that move the numbers less than rounding does."""

from __future__ import annotations

import math
from collections.abc import Iterator

from aliasing.tools.comparing.index import Indexed, Recording, most
from aliasing.tools.comparing.results import Finding, Place
from aliasing.tools.recording.file import Entry

#: Two rotary tables in bfloat16 may be 1% apart, and float16 has coarse steps near 0.
_ROTARY_SHARE, _ROTARY_STEP = 0.02, 1e-7
#: A trainer's own rounding reaches the adapters that it makes.
_ADAPTER_SHARE = 0.05


def is_complete(old: Recording, new: Recording) -> bool:
    """Whether the workers of both runs noted their rotary tables, adapters and weights, and the same tables."""
    are_noted = all(each.notes_its_model and each.updates for each in (old, new))
    return are_noted and not any(_unmatched_tables(old, new))


def of_rotary(old: Recording, new: Recording, place: Place) -> Iterator[Finding]:
    """A table that only one run has shows nothing, since the other may keep it where we do not look."""
    before, after = _unmatched_tables(old, new)
    if before and after:
        a, b = (f"{len(each[0])}, the lowest {min(each[0], default=0):.3g}" for each in (before, after))
        yield Finding("configuration", f"the model was built with other rotary frequencies: {a} -> {b}", place=place)


def _unmatched_tables(old: Recording, new: Recording) -> list[list[tuple[float, ...]]]:
    return [
        sorted(table for table in own.rotary if not any(_are_close(table, each) for each in other.rotary))
        for own, other in ((old, new), (new, old))
    ]


def _are_close(first: tuple[float, ...], second: tuple[float, ...]) -> bool:
    return len(first) == len(second) and all(
        math.isclose(a, b, rel_tol=_ROTARY_SHARE, abs_tol=_ROTARY_STEP) for a, b in zip(first, second, strict=True)
    )


def of_adapters(first: Indexed, second: Indexed, engines: tuple[Entry, Entry]) -> Iterator[Finding]:
    if first.adapter is None or second.adapter is None:
        return
    before, after = (each["config"].get("parallel", {}) for each in engines)
    if all(before.get(name) == after.get(name) for name in ("tensor_parallel_size", "pipeline_parallel_size")):
        are_alike = math.isclose(first.adapter, second.adapter, rel_tol=_ADAPTER_SHARE)
    else:  # The workers hold other shares of it.
        are_alike = bool(first.adapter) == bool(second.adapter)
    if not are_alike:
        what = f"the norm of the adapter that the worker applied: {first.adapter:.3g} -> {second.adapter:.3g}"
        yield Finding("numbers", what, "An adapter was lost, in whole or in part, or it is another.")


def first_behind(old: Recording, new: Recording, pairs: list[tuple[Indexed, Indexed]]) -> Indexed | None:
    """The first request that missed a weight update."""
    has_stopped_early = new.is_partial and len(pairs) < len(old.requests)
    if new.updates and most(new.updates) < most(old.sure_updates) and not has_stopped_early:
        return next((first for first, second in pairs if second.updates < first.updates), None)
    return None
