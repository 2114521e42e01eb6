"""Places a vLLM among the catalog's releases by the files that it has. Its version only breaks ties."""

from typing import NamedTuple

from aliasing.catalog.periods import Place, Release
from aliasing.catalog.trees import Tree


class Position(NamedTuple):
    release: str  # the nearest one
    known: bool  # whether it is that very release, as opposed to a nightly, a fork or something newer
    is_placed: bool = True  # False if neither its files nor its version are like any release's


def place_tree(tree: Tree, releases: list[Release]) -> Position:
    versions = [release.version for release in releases]
    public = tree.version.partition("+")[0]
    claimed = next((version for version in (public, public.partition(".post")[0]) if version in versions), None)

    end = len(releases)
    for start in reversed(range(end)):
        markers = releases[start].markers
        if not markers:
            continue
        if 2 * sum(tree.has(Place(module)) for module in markers) > len(markers):
            # The releases from start to end added no module, so files cannot tell them apart.
            return Position(claimed, True) if claimed in versions[start:end] else Position(versions[end - 1], False)
        end = start
    return Position(claimed or versions[-1], False, claimed is not None)


def is_fork(version: str) -> bool:
    """Whether it has a label other than those of vLLM's builds for each kind of hardware."""
    label = version.partition("+")[2]
    return bool(label) and not label.startswith(("cpu", "cu1", "rocm", "xpu", "tpu", "empty", "precompiled"))
