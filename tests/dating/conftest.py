import functools
import sys
import textwrap

import pytest

from aliasing.catalog.placing import Position
from aliasing.catalog.resolver import Resolver
from aliasing.catalog.store import Catalog
from aliasing.catalog.trees import ReleaseTree
from aliasing.runtime.dating.ages import VARIABLE
from aliasing.runtime.dating.dater import Dater


@functools.cache
def resolver(library, release):
    catalog = Catalog(root=library)
    release, _, later = release.partition(" as ")  # A release that is unseen, after its nearest.
    tree = ReleaseTree(catalog, release)
    tree.version = later or release
    return Resolver(catalog, tree, Position(release, not later), {})


class Site:
    """The only folder on the path that holds distributions."""

    def __init__(self, folder):
        self.folder = folder

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())

    def install(self, name, version="1.0", requires=(), code="import vllm, transformers", package="", **more):
        package = package or name.replace("-", "_")
        info = f"{name.replace('-', '_')}-{version}.dist-info"
        head = "".join([f"Name: {name}\nVersion: {version}\n", *(f"Requires-Dist: {each}\n" for each in requires)])
        files = {"METADATA": head, "RECORD": f"{package}/__init__.py,,\n", **more}
        self.write({f"{package}/__init__.py": code, **{f"{info}/{file}": text for file, text in files.items()}})

    def dater(self, vllm="0.35.0", transformers="5.19.0"):
        releases = {"vllm": vllm, "transformers": transformers}
        dater = Dater(lambda library: releases[library] and resolver(library, releases[library]))
        dater.prepare()
        return dater

    def path(self, package):
        return str(self.folder / package)

    def date(self, package, **installed):
        return self.dater(**installed).date(package, self.path(package))

    def releases(self, package, **installed):
        dated = self.date(package, **installed)
        return dated.vllm.release, dated.transformers.release


@pytest.fixture
def site(tmp_path, monkeypatch):
    folder = tmp_path / "site"
    folder.mkdir()
    monkeypatch.setenv("ALIASING_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv(VARIABLE, raising=False)
    monkeypatch.setattr(sys, "path", [str(folder), *sys.path])
    return Site(folder)
