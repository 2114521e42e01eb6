import itertools
import textwrap

import pytest

from aliasing.survey.files import read_periods, read_releases
from aliasing.survey.overrides import Overrides
from scripts.survey.build import build
from tests.survey.lineages import Lineages


@pytest.fixture
def tree(tmp_path):
    """Makes a stand-in source tree from {"a/b.py": source}, with paths from the ``vllm`` folder."""
    numbers = itertools.count()

    def make(files):
        root = tmp_path / f"tree{next(numbers)}"
        for name, source in {"__init__.py": "", **files}.items():
            path = root / "vllm" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(textwrap.dedent(source))
        return root

    return make


@pytest.fixture
def survey(tree, tmp_path, monkeypatch):
    """Builds a catalog in ``tmp_path / "data"`` from stand-in releases, which are numbered "1", "2" and so on."""
    monkeypatch.setenv("ALIASING_CACHE", str(tmp_path / "cache"))

    def run(*releases, overrides=None):
        trees = {str(number): tree(files) for number, files in enumerate(releases, 1)}
        build(list(trees), trees.get, overrides or Overrides(), tmp_path / "data")
        return Lineages(read_periods(tmp_path / "data"), trees)

    return run


@pytest.fixture(scope="session")
def shipped():
    return Lineages(read_periods(), [release.version for release in read_releases()])
