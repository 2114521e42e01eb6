"""Looks in an installed vLLM for what has left one module since the nearest known release.

It is the survey's own matcher, on just the files that bear on that module. The answer depends only on those files
and the catalog, so every process gets the same, whatever it has asked before.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from aliasing.catalog.periods import DEFINED_KINDS, IMPORTED, MODULE_KINDS, SUBMODULE, Period, Place
from aliasing.catalog.resolver import Resolver
from aliasing.catalog.table import Table
from aliasing.survey.files import by_place, parse_definitions, path_of
from aliasing.survey.match import match
from aliasing.survey.overrides import read_overrides
from aliasing.survey.scan import Scan, scan
from aliasing.survey.snapshot import Definition, Snapshot, snapshot_of, source_files

#: Of those that imported a name. Where they import it from now is evidence, and more of them add little.
_MOST_IMPORTERS = 24
_IMPORTS = re.compile(rb"^from [\w.]+ import (?:\([^)]*\)|.*)", re.MULTILINE)


class Search:
    """``resolver`` is asked only which periods are in force. To resolve a name there would start another search."""

    def __init__(self, resolver: Resolver, package_dir: Path) -> None:
        self._resolver, self._catalog = resolver, resolver.catalog
        self._files = source_files(package_dir, read_overrides().ignored)
        self._fingerprints = Table(str(path_of(Path(self._catalog.directory), "fingerprints")))
        self._scan = functools.cache(lambda module: scan(Path(self._files[module]).read_bytes()))
        self.successors = functools.cache(self._successors)

    def _successors(self, module: str) -> dict[Place, Place]:
        """Of the module and of its definitions, where the matcher is sure."""
        own = self._definitions(self._catalog.block(module))
        here = self._new([module], [])
        left = [place for place in own if place not in here.definitions]
        if here.unreadable or (module in here.modules and not left):
            return {}
        names = {place.name for place in left if not own[place].per_file}
        defined = set(self._definers(names))
        if not (defined or here.definitions or here.imports):
            return {}
        namesakes = self._definitions(self._catalog.named(names))
        homes = {module} | {place.module for place in defined - namesakes.keys()}
        imports = self._imports_from(module, left)
        importers = sorted({place.module for place in imports} - homes)[:_MOST_IMPORTERS]

        old, new = self._old(homes), self._new(homes, importers)
        old.imports = {place: target for place, target in imports.items() if place.module in (*importers, *homes)}
        old.definitions |= namesakes
        # Those that have stayed in their place are not read again.
        new.definitions |= {
            place: namesakes[place] for place in defined & namesakes.keys() if place.module not in homes
        }
        found = match(old, new, old.definitions, {}).successors
        return {place: found[place] for place in (Place(module), *left) if place in found}

    def _old(self, modules: Collection[str]) -> Snapshot:
        old = Snapshot()
        for module in modules:
            block = list(filter(self._resolver.is_in_force, self._catalog.block(module)))
            children = [f"{module}.{each.place.name}" for each in block if each.kind == SUBMODULE]
            own = (each for name in (module, *children) for each in self._resolver.in_force(Place(name)))
            old.modules |= {each.place.module: each.kind for each in own if each.kind in MODULE_KINDS}
            old.definitions |= self._definitions(block)
        return old

    def _new(self, modules: Collection[str], importers: Collection[str]) -> Snapshot:
        """Of an importer, and of a package that may pass a name on, only the imports are read."""
        packages = {module.rsplit(".", depth)[0] for module in modules for depth in range(1, module.count(".") + 1)}

        def read(module: str) -> Scan:
            return self._scan(module) if module in modules else _scan_imports(Path(self._files[module]).read_bytes())

        return snapshot_of(self._files, read, {*modules, *importers, *packages})

    def _definers(self, names: Collection[str]) -> Iterator[Place]:
        """Each file with a line that starts to define one of the names."""
        choice = "|".join(sorted(names))
        pattern = re.compile(rf"\n(?:class |def |async def )?({choice})\b".encode())
        for module, path in self._files.items() if names else ():
            with open(path, "rb") as file:
                yield from (Place(module, name.decode()) for name in pattern.findall(b"\n" + file.read()))

    def _imports_from(self, module: str, places: Collection[Place]) -> dict[Place, Place]:
        rows = filter(self._resolver.is_in_force, self._catalog.leading_into(module))
        links = {row.place: row.successor.place for row in rows if row.kind == IMPORTED and row.successor}
        return {place: target for place, target in links.items() if target in places}

    def _definitions(self, periods: Iterable[Period]) -> dict[Place, Definition]:
        wanted = [each for each in periods if each.kind in DEFINED_KINDS and self._resolver.is_in_force(each)]
        modules = dict.fromkeys(each.place.module for each in wanted)
        lines = (line for each in modules for line in (each, *self._fingerprints.block(each)))
        return by_place(parse_definitions(lines, wanted))


def _scan_imports(source: bytes) -> Scan:
    return scan(b"\n".join(_IMPORTS.findall(re.sub(rb"#.*", b"", source))))
