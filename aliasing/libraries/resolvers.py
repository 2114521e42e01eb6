"""Builds a library's resolver, with the built-in stand-ins, for what is installed or for a release."""

from __future__ import annotations

import importlib
from collections.abc import Iterator, Mapping
from typing import Any

from aliasing import libraries
from aliasing.catalog import learned
from aliasing.catalog.periods import INSTALLED, Place
from aliasing.catalog.placing import Position, place_tree
from aliasing.catalog.resolver import Resolver
from aliasing.catalog.store import Catalog
from aliasing.catalog.trees import InstalledTree, ReleaseTree
from aliasing.hook import is_transformers_5
from aliasing.plan.releases import TRANSFORMERS, VLLM

_installed: dict[str, Resolver | None] = {}


def stand_ins(library: str = VLLM) -> dict[Place, Place]:
    """Objects of ours that are served for a definition that the library no longer has, under any of its old names."""
    declared = (change for change in libraries.all_changes(library) if change.form == "name")
    return {Place.parse(each.target.path): Place.parse(each.stand_in) for each in declared}


class _StandIns(Mapping[Place, Place]):
    """Read when the first lost name is asked for, which current code never does."""

    def __init__(self, library: str) -> None:
        self._library, self._table = library, dict[Place, Place]()

    def _read(self) -> dict[Place, Place]:
        self._table = self._table or stand_ins(self._library)
        return self._table

    def __getitem__(self, place: Place) -> Place:
        return self._read()[place]

    def __iter__(self) -> Iterator[Place]:
        return iter(self._read())

    def __len__(self) -> int:
        return len(self._read())


def for_install(tree: InstalledTree, catalog: Catalog | None = None) -> Resolver:
    catalog = catalog or Catalog()
    position, served = place_tree(tree, catalog.releases), _StandIns(catalog.root)
    plain = Resolver(catalog, tree, position, served)
    is_learned = catalog.root == VLLM and learned.load(tree, catalog, position)
    if not is_learned and not (catalog.root == VLLM and plain.is_unseen):
        return plain
    from aliasing.libraries.unseen import Learned, Searching

    searching = Searching(Catalog(catalog.directory) if is_learned else catalog, tree, position, served)
    return Learned(catalog, Position(INSTALLED, True), served, searching) if is_learned else searching


def for_release(version: str, catalog: Catalog | None = None) -> Resolver:
    catalog = catalog or Catalog()
    if not catalog.knows(version):
        first, last = catalog.releases[0].version, catalog.releases[-1].version
        raise LookupError(f"the catalog has no {catalog.title} {version}; it has the releases from {first} to {last}")
    return Resolver(catalog, ReleaseTree(catalog, version), Position(version, True), _StandIns(catalog.root))


def for_latest(library: str) -> Resolver:
    catalog = Catalog(root=library)
    return for_release(catalog.releases[-1].version, catalog)


def find_installed(library: str) -> Resolver | None:
    """None if there is nothing to adapt: the library is missing, or it is transformers 4."""
    tree = InstalledTree.find(library)
    if tree is None or (library == TRANSFORMERS and not is_transformers_5(tree.directory)):
        return None
    return for_install(tree, Catalog(root=library))


def installed(library: str = VLLM) -> Resolver | None:
    """The one that this process goes by."""
    if library not in _installed:
        _installed[library] = find_installed(library)
    return _installed[library]


def forget(library: str) -> None:
    _installed.pop(library, None)


def fetch(path: str) -> Any:
    """For a fix: what this vLLM has for "module:name" of any release, whoever is asking."""
    resolver, place = installed(), Place.parse(path)
    home = (resolver and resolver.resolve(place).home) or place
    return getattr(importlib.import_module(home.module), home.name)
