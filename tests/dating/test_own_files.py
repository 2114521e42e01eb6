"""A release's own files are code of that release, so none of their uses may date them as older."""

import ast

import pytest

from aliasing.catalog.store import Catalog
from aliasing.runtime.dating.judging import Judge
from aliasing.source.uses import Reader
from scripts.survey.fetch import source_tree
from tests.dating.conftest import resolver

NEWEST = Catalog().releases[-1].version
#: vLLM still has this call, and it fails.
BROKEN = "uses vllm._custom_ops.poly_norm"


@pytest.mark.sources
def test_no_file_of_the_newest_release_needs_an_older_one():
    judge, found, judged = Judge(resolver("vllm", NEWEST)), [], 0
    for path in source_tree(NEWEST).glob("vllm/**/*.py"):
        file = Reader(ast.parse(path.read_bytes()), ["vllm"])
        for use in (each for each in file.uses if not each.context.is_for_some):
            signs = (each for each in judge.signs(use, file) if each.kind == "needs_old" and each.what != BROKEN)
            found += [f"{path.name}:{use.line} {each.what}" for each in signs]
            judged += 1
    assert judged > 50_000 and found == []
