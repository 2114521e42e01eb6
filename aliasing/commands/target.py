"""The vLLM that a command answers for."""

from __future__ import annotations

from aliasing import resolvers
from aliasing.catalog.resolver import Resolver
from aliasing.catalog.store import Catalog
from aliasing.catalog.trees import InstalledTree
from aliasing.errors import CommandError


def installed_tree() -> InstalledTree:
    tree = InstalledTree.find()
    if tree is None:
        raise CommandError("vLLM is not installed in this environment")
    return tree


def resolver_for(version: str | None) -> Resolver:
    """For the release given with ``--vllm``, or else for the installed vLLM."""
    if version is None:
        if tree := InstalledTree.find():
            return resolvers.for_install(tree)
        raise CommandError("vLLM is not installed in this environment; name a release with --vllm")
    try:
        return resolvers.for_release(Catalog().releases[-1].version if version == "latest" else version)
    except LookupError as error:
        raise CommandError(str(error)) from error
