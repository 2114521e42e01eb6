"""What each installed distribution requires, for ``aliasing doctor`` to hold against what is installed."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from importlib.metadata import Distribution, distributions  # Not the backport: Ray ships us without what we require.
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # Only a package that requires vLLM pays for importing it.
    from packaging.requirements import Requirement
    from packaging.specifiers import SpecifierSet


class Installed:
    """Metadata is read as text, since parsing that of every distribution would take a tenth of importing vLLM."""

    def __init__(self) -> None:
        self._by_name: dict[str, Distribution] = {}
        self._requires: dict[str, list[str]] = {}
        for distribution in distributions():
            head = (distribution.read_text("METADATA") or distribution.read_text("PKG-INFO") or "").split("\n\n", 1)[0]
            if (found := re.search(r"(?m)^Name: *(\S+)", head)) and (name := key(found[1])) not in self._by_name:
                self._by_name[name] = distribution
                self._requires[name] = re.findall(r"(?m)^Requires-Dist: *(.+)", head)

    def names(self) -> list[str]:
        return sorted(self._by_name)

    def version(self, name: str) -> str:
        return (self._by_name[name].version or "") if name in self._by_name else ""

    def required_by(self, name: str) -> Iterator[Requirement]:
        """Without its extras."""
        return (each for line in self._by_name[name].requires or () for each in _in_force(line, ""))

    def on(self, project: str, name: str) -> list[SpecifierSet]:
        """One for each extra, or for none, under which the distribution requires ``project``."""
        lines = self._requires[name] or self._by_name[name].requires or ()  # An egg has them in a file of their own.
        found: dict[str, SpecifierSet] = {}
        for line in (line for line in lines if key(line).startswith(project)):
            for extra in re.findall(r"""extra *== *["'](.*?)["']""", line) or [""]:
                for specifier in (each.specifier for each in _in_force(line, extra) if key(each.name) == project):
                    found[extra] = found.get(extra, specifier) & specifier
        always = found.pop("", None)
        return list(found.values()) if always is None else [always]

    @functools.cached_property
    def engines(self) -> set[str]:
        """A hardware build has another name, and may stand beside an empty "vllm"."""
        builds = {name for name, each in self._by_name.items() if name.startswith("vllm") and _installs(each, "vllm")}
        return builds | (self._by_name.keys() & {"vllm"})


def key(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _installs(distribution: Distribution, package: str) -> bool:
    if (listed := distribution.read_text("top_level.txt")) is not None:
        return package in listed.split()
    record = f"\n{distribution.read_text('RECORD')}"
    return f"\n{package}/" in record or f"\n{package}.py," in record


def _in_force(line: str, extra: str) -> Iterator[Requirement]:
    from packaging.requirements import InvalidRequirement, Requirement

    try:
        requirement = Requirement(line)
    except InvalidRequirement:  # Older installers took what today's do not. It says nothing that can be relied on.
        return
    if not requirement.marker or requirement.marker.evaluate({"extra": extra}):
        yield requirement
