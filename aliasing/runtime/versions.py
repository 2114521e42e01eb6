"""Users' conditions on vLLM's version. Nothing of ours is decided by it."""

from __future__ import annotations

from collections.abc import Callable

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

from aliasing.catalog.trees import InstalledTree
from aliasing.patching.tracker import Undecided


def version_condition(text: str) -> Callable[[], bool]:
    try:
        specifiers = SpecifierSet(text)
    except InvalidSpecifier:
        specifiers = SpecifierSet()
    if not specifiers:
        raise ValueError(f'when={text!r} is not a version specifier such as ">=0.13"')

    def holds() -> bool:
        version = installed_version()
        # PEP 440 puts 0.13.0rc1 in neither ">=0.13" nor "<0.13". It counts as 0.13.0, unless the user is that exact.
        return all(
            specifier.contains(version if _is_exact(specifier.version) else version.base_version, prereleases=True)
            for specifier in specifiers
        )

    return holds


def installed_version() -> Version:
    """The version in vLLM's files or else in its metadata. Raises Undecided if neither names a release."""
    tree = InstalledTree.find()
    if tree is None:
        raise Undecided("its condition is on vLLM's version, and vLLM is not installed")
    version = _meaningful(tree.version) or _meaningful(_distribution_version())
    if version is None:
        raise Undecided(f"vLLM's version is unknown (it reports {tree.version!r}); give `when` a callable instead")
    return version


def _distribution_version() -> str:
    import importlib_metadata

    try:
        return str(importlib_metadata.version("vllm"))
    except importlib_metadata.PackageNotFoundError:
        return ""


def _meaningful(text: str) -> Version | None:
    try:
        version = Version(text)
    except InvalidVersion:
        return None
    # A build from a clone with no tags is 0.1.dev1+g…, and one with no clone is 0.0.0.
    return version if version.release >= (0, 2) else None


def _is_exact(text: str) -> bool:
    return not text.replace(".", "").rstrip("*").isdecimal()
