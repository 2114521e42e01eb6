"""Builds the resolver, with the built-in stand-ins, for the installed vLLM or for a release."""

from __future__ import annotations

from aliasing import changes
from aliasing.catalog import learned
from aliasing.catalog.periods import INSTALLED, Place
from aliasing.catalog.placing import Position, place_tree
from aliasing.catalog.resolver import Resolver
from aliasing.catalog.store import Catalog
from aliasing.catalog.trees import InstalledTree, ReleaseTree


def stand_ins() -> dict[Place, Place]:
    """Objects of ours that are served for a definition that vLLM no longer has, under any of its old names."""
    declared = (change for change in changes.all_changes() if change.form == "name")
    return {Place.parse(each.target.path): Place.parse(f"aliasing.adapters.{each.adapter}") for each in declared}


def for_install(tree: InstalledTree, catalog: Catalog | None = None) -> Resolver:
    catalog = catalog or Catalog()
    position = place_tree(tree, catalog.releases)
    if learned.load(tree, catalog, position):
        position = Position(INSTALLED, True)
    return Resolver(catalog, tree, position, stand_ins())


def for_release(version: str, catalog: Catalog | None = None) -> Resolver:
    catalog = catalog or Catalog()
    if not catalog.knows(version):
        first, last = catalog.releases[0].version, catalog.releases[-1].version
        raise LookupError(f"the catalog has no vLLM {version}; it has the releases from {first} to {last}")
    return Resolver(catalog, ReleaseTree(catalog, version), Position(version, True), stand_ins())
