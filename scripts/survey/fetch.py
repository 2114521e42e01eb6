"""Download a release and unpack its package's Python files. Nothing in it is built or run."""

from __future__ import annotations

import os
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import pypi_simple
import requests
from packaging.version import Version

from aliasing.environment import cache_root
from aliasing.tools.errors import CommandError

_TIMEOUT_S = 180
_INDEX_ERRORS = (requests.RequestException, pypi_simple.NoSuchProjectError, pypi_simple.UnsupportedContentTypeError)


def published_versions(project: str = "vllm") -> list[str]:
    """The project's final and post releases, oldest first. Yanked ones count: people have them installed."""
    versions = {file.version for file in _files(project) if file.version}
    return sorted((version for version in versions if not Version(version).is_prerelease), key=Version)


def published_days(project: str) -> dict[str, str]:
    """The day on which the first file of each version was uploaded."""
    uploads = [(file.upload_time, file.version) for file in _files(project) if file.upload_time and file.version]
    if not uploads:
        raise CommandError(f"the index does not say when {project} was uploaded")
    return {version: time.date().isoformat() for time, version in sorted(uploads, reverse=True)}


def source_tree(version: str, project: str = "vllm", folder: str = "") -> Path:
    """The cached folder that holds the release's package, or its other top-level ``folder``. Fetched if need be."""
    sources = Path(cache_root(), "sources")
    tree = sources / (version if project == "vllm" else f"{project}-{version}")
    if folder:
        tree = tree.with_name(f"{tree.name}-{folder}")
    if tree.is_dir():
        return tree
    sources.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=sources, prefix=".fetch-") as scratch:
        draft = Path(scratch, "tree")
        _unpack(download(project, version, Path(scratch)), folder or project.replace("-", "_"), draft)
        try:
            draft.rename(tree)
        except OSError:
            if not tree.is_dir():  # else another process got there first, with the same files
                raise
    return tree


def _client() -> pypi_simple.PyPISimple:
    return pypi_simple.PyPISimple(os.environ.get("PIP_INDEX_URL") or pypi_simple.PYPI_SIMPLE_ENDPOINT)


def _files(project: str) -> list[pypi_simple.DistributionPackage]:
    try:
        with _client() as client:
            return client.get_project_page(project, timeout=_TIMEOUT_S).packages
    except _INDEX_ERRORS as error:
        raise CommandError(f"cannot list the releases of {project}: {error}") from error


def download(project: str, version: str, folder: Path) -> Path:
    """The release's archive, saved in ``folder``."""
    files = [file for file in _files(project) if file.version == version and file.package_type in ("sdist", "wheel")]
    if not files:
        raise CommandError(f"{project} has no release {version}")
    # An sdist is a tenth of the size. Some releases have only wheels.
    file = min(files, key=lambda file: (file.package_type != "sdist", file.filename))
    archive = folder / Path(file.filename).name
    try:
        with _client() as client:
            client.download_package(file, archive, verify=bool(file.digests), timeout=_TIMEOUT_S)
    except (*_INDEX_ERRORS, pypi_simple.DigestMismatchError) as error:
        raise CommandError(f"cannot download {file.filename}: {error}") from error
    return archive


def _unpack(archive: Path, package: str, tree: Path) -> None:
    try:
        for name, content in _python_files(archive):
            if name.parts[0] == package and ".." not in name.parts:
                path = tree / name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
    except (tarfile.TarError, zipfile.BadZipFile, EOFError) as error:
        raise CommandError(f"cannot unpack {archive.name}: {error}") from error
    if not tree.is_dir():
        raise CommandError(f"{archive.name} holds no package {package}")


def _python_files(archive: Path) -> Iterator[tuple[PurePosixPath, bytes]]:
    if archive.suffix == ".whl":
        with zipfile.ZipFile(archive) as wheel:
            yield from ((PurePosixPath(name), wheel.read(name)) for name in wheel.namelist() if name.endswith(".py"))
        return
    with tarfile.open(archive) as sdist:
        for member in sdist:
            if member.isfile() and member.name.endswith(".py") and (file := sdist.extractfile(member)):
                yield PurePosixPath(member.name.split("/", 1)[-1].removeprefix("src/")), file.read()
