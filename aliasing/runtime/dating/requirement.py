"""Which releases of a library a distribution's metadata admits."""

import re
from collections.abc import Iterator

from packaging.markers import UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet

from aliasing.catalog.store import Catalog
from aliasing.runtime.dating.distributions import project_of, requirements


def admitted(info: str, catalog: Catalog) -> tuple[str, tuple[str, ...], bool]:
    """The fields of a ``Requirement``.

    A trainer names vLLM in an extra, and often with no cap in a second one, so the tightest counts. transformers is
    pinned in extras for benchmarks and for single models, so there the loosest does.
    """
    versions = [release.version for release in catalog.releases]
    major, minor = versions[-1].split(".")[:2]
    far_off = f"{major}.{int(minor) + 2}"  # A cap that admits it, such as "<1", was not tested.
    options, specifiers = [], _specifiers(info, catalog.root)
    for specifier in specifiers:
        ranks = [rank for rank, version in enumerate(versions) if _admits(specifier, version, catalog)]
        if not ranks and any(_names_earlier(each.version, versions[0]) for each in specifier):
            ranks = [0]  # It is older than the catalog, whose first release is the nearest.
        if ranks:
            options.append((ranks[-1], far_off in specifier, -ranks[0], str(specifier), ranks))
    if not options:  # It has no requirement, or admits only releases that the catalog lacks.
        return "".join(f"{catalog.root}{each}" for each in specifiers[:1]), (), False
    _, is_open, _, text, ranks = min(options) if catalog.root == "vllm" else max(options)
    return f"{catalog.root}{text}", tuple(versions[rank] for rank in ranks), not is_open


def admits(text: str, version: str) -> bool:
    """Whether a requirement on vLLM admits what is installed. A nightly counts as the release that it leads to."""
    number = re.match(r"[\d.]*\d", version)
    return not number or number[0] in SpecifierSet(text.removeprefix("vllm"))


def _admits(specifier: SpecifierSet, version: str, catalog: Catalog) -> bool:
    """The catalog of transformers has the last release of each series, which stands for the others."""
    if catalog.root == "vllm":
        return version in specifier
    series = version.rpartition(".")[0]
    return any(f"{series}.{patch}" in specifier for patch in range(10))


def _names_earlier(version: str, first: str) -> bool:
    return [int(part) for part in re.findall(r"\d+", version)] < [int(part) for part in first.split(".")]


def _specifiers(info: str, project: str) -> list[SpecifierSet]:
    """One for each extra, or for none, under which the distribution requires the project."""
    found: dict[str, SpecifierSet] = {}
    for line in (line for line in requirements(info) if project_of(line) == project):
        for extra in re.findall(r"""extra *== *["'](.*?)["']""", line) or [""]:
            for specifier in _in_force(line, extra):
                found[extra] = found.get(extra, specifier) & specifier
    if "" in found:
        return [found[""] & each for each in found.values()]
    return list(found.values())


def _in_force(line: str, extra: str) -> Iterator[SpecifierSet]:
    try:
        requirement = Requirement(line)
        if not requirement.marker or requirement.marker.evaluate({"extra": extra}):
            yield requirement.specifier
    except (InvalidRequirement, UndefinedComparison, UndefinedEnvironmentName):
        return  # Older installers took what today's do not. It says nothing that can be relied on.
