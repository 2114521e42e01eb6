"""Builds the resolver, with the built-in stand-ins, for the installed vLLM or for a release."""

from __future__ import annotations

from aliasing.catalog import learned
from aliasing.catalog.placing import Position, place_tree
from aliasing.catalog.resolver import Resolver
from aliasing.catalog.stints import INSTALLED
from aliasing.catalog.store import Catalog
from aliasing.catalog.trees import InstalledTree, ReleaseTree
from aliasing.compat.registry import STAND_INS


def for_install(tree: InstalledTree, catalog: Catalog | None = None) -> Resolver:
    catalog = catalog or Catalog()
    position = place_tree(tree, catalog.releases)
    if learned.load(tree, catalog, position):
        position = Position(INSTALLED, True)
    return Resolver(catalog, tree, position, STAND_INS)


def for_release(version: str, catalog: Catalog | None = None) -> Resolver:
    catalog = catalog or Catalog()
    if not catalog.knows(version):
        first, last = catalog.releases[0].version, catalog.releases[-1].version
        raise LookupError(f"the catalog has no vLLM {version}; it has the releases from {first} to {last}")
    return Resolver(catalog, ReleaseTree(catalog, version), Position(version, True), STAND_INS)
