"""The vLLM that a command answers for."""

from __future__ import annotations

from collections.abc import Sequence

from aliasing.catalog.resolver import Resolver
from aliasing.catalog.store import Catalog
from aliasing.catalog.trees import InstalledTree
from aliasing.libraries import resolvers
from aliasing.runtime.written_for import CURRENT, Origins
from aliasing.tools.errors import CommandError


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
        catalog = Catalog()
        return resolvers.for_release(
            catalog.releases[-1].version if version == "latest" else catalog.release_named(version)
        )
    except LookupError as error:
        raise CommandError(str(error)) from error


def release_of_code(given: str | None, packages: Sequence[str], resolver: Resolver) -> str:
    """That of ``--written-for``, or else the one that the run time would go by. Empty where there is none."""
    if given is None:
        origins = Origins()
        origins.use(resolver)
        origin = origins.of_package(packages[0].partition(".")[0]) if len(packages) == 1 else origins.for_all()
        return origin.release if origin.is_known else ""
    try:
        return "" if given == CURRENT else resolver.catalog.release_named(given)
    except LookupError as error:
        raise CommandError(f"--written-for: {error}") from error
