"""The classes and functions that the files of transformers' single architectures have lost.

Those files are near copies of each other, so the matcher would find a successor for anything. Here none is sought: a
lost name is explained, and never served.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from pathlib import Path

from aliasing.catalog.periods import Period, Place

_DEFINED = re.compile(r"(?m)^(class|def) (\w+)")
_SCRIPTS = ("convert_", "modular_")


def lost_definitions(packages: Mapping[str, Path], modules: Iterable[str]) -> Iterator[Period]:
    """The periods of each module that has lost a name, and of those names. ``packages`` are oldest first."""
    versions = list(packages)
    for module in (each for each in modules if not each.rpartition(".")[2].startswith(_SCRIPTS)):
        paths = {
            version: Path(package, *module.split(".")[1:]).with_suffix(".py") for version, package in packages.items()
        }
        texts = {version: path.read_text() for version, path in paths.items() if path.exists()}
        kinds = {name: kind for text in texts.values() for kind, name in _DEFINED.findall(text)}
        words = {version: set(re.findall(r"\w+", text)) for version, text in texts.items()}
        periods = []
        for name, kind in kinds.items():
            having = [version for version in words if name in words[version]]  # An import of it will do.
            runs = _runs(Place(module, name), "class" if kind == "class" else "function", having, versions)
            periods += runs if any(each.last for each in runs) else []
        if periods and "__getattr__" not in kinds:
            yield from _runs(Place(module), "module", list(texts), versions)
            yield from periods


def _runs(place: Place, kind: str, having: list[str], versions: list[str]) -> list[Period]:
    runs = (list(run) for has, run in groupby(versions, having.__contains__) if has)
    return [Period(place, kind, run[0], None if run[-1] == versions[-1] else run[-1]) for run in runs]
