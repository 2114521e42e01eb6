"""The vLLM that a command answers for."""

from __future__ import annotations

from aliasing.catalog.resolver import Resolver
from aliasing.catalog.store import Catalog
from aliasing.catalog.trees import InstalledTree
from aliasing.libraries import resolvers
from aliasing.runtime.dating.ages import CURRENT
from aliasing.tools.analysis.dates import Dates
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


def dates_for(written_for: str | None, resolver: Resolver) -> Dates:
    """They go by ``--written-for``, or else by what the run time would go by."""
    try:
        given = written_for if written_for in (None, CURRENT) else resolver.catalog.release_named(written_for or "")
    except LookupError as error:
        raise CommandError(f"--written-for: {error}") from error
    return Dates(resolver, given)
