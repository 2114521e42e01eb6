"""Choose, for each release, the modules whose presence shows that an install is at least that new."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence

from aliasing.catalog.periods import MODULE_KINDS, Period, Release

_MOST = 5
#: Written by the build, or vendored: a fork or a hardware build may well lack them.
_UNRELIABLE = ("vllm._version", "vllm.third_party.")


def releases_with_markers(versions: Sequence[str], periods: Sequence[Period]) -> list[Release]:
    position = {version: index for index, version in enumerate(versions)}
    seen: set[str] = set()
    added: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)  # each with the position of its last release
    for period in periods:
        module = period.place.module
        if period.kind in MODULE_KINDS and module not in seen:
            seen.add(module)
            if period.kind == "module" and not module.startswith(_UNRELIABLE):
                added[period.first].append((position[period.last or versions[-1]], module))

    releases = []
    next_marked = len(versions)
    for version in reversed(versions):
        lasting = [(last, module) for last, module in added[version] if last >= next_marked - 1]
        releases.append(Release(version, _best(lasting)))
        if lasting:
            next_marked = position[version]
    return releases[::-1]


def _best(modules: list[tuple[int, str]]) -> tuple[str, ...]:
    """The longest-lived, from different packages where possible, so that no one backported feature brings them all."""
    rank: Counter[str] = Counter()
    ranked = []
    for last, module in sorted(modules, key=lambda entry: (-entry[0], entry[1].count("."), entry[1])):
        area = ".".join(module.split(".")[:-1][:3])
        ranked.append((-last, rank[area], module.count("."), module))
        rank[area] += 1
    return tuple(sorted(entry[-1] for entry in sorted(ranked)[:_MOST]))
