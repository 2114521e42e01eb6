"""The whole catalog, walked on each real engine."""

import ast
import csv
import json
import re

import pytest

from scripts import engines
from tests.support.engine import DATA, PROGRAMS
from tests.survey.plain_moves import plain_moves

OLD_RELEASES = ("0.8.5", "0.10.2", "0.13.0", "0.32.0")

#: How an import fails for want of a package, a device or a compiled kernel, or a newer torch or Ray than the engine's.
ABSENT = re.compile(
    r"No module named '(?!vllm['.])|No module named 'vllm\.(_C|_\w+_C|cumem_allocator|vllm_flash_attn)|pip install"
    r"|libcuda|NVIDIA|CUDA|'_OpNamespace'|flash_attn|triton|Triton|infer_schema|import of vllm._C halted"
    r"|Invalid tensor transport NIXL|Are this object's requirements defined"
    # Two model files of 0.10.2, which need Triton and an earlier mistral_common.
    r"|cannot import name 'fused_experts' from|cannot import name 'RawAudio' from 'mistral_common"
)
#: Modules that vLLM itself cannot import first.
CIRCULAR = re.compile(r"partially initialized module 'vllm\.models\.qwen4_exp\.(amd|nvidia)")


@pytest.fixture(scope="session")
def walk(engine, tmp_path_factory):
    questions = {"moves": {}, "corpus": []}
    if engine.name == "official":
        questions["moves"] = {old: plain_moves(old, engine.version) for old in OLD_RELEASES}
        with open(DATA / "imports.tsv") as file:
            questions["corpus"] = sorted({(row["module"], row["name"]) for row in csv.DictReader(file, delimiter="\t")})
    path = tmp_path_factory.mktemp("walk") / "questions.json"
    path.write_text(json.dumps(questions))
    return engine.result(PROGRAMS / "walk_catalog.py", path, timeout=1200, generates=False)


def is_conditional(engine, home):
    """Whether the name is bound only under an ``if`` or a ``try``, as those that need a device are."""
    module, _, name = home.partition(":")
    (packages,) = engines.build(engine.name).glob("lib/python*/site-packages")
    stem = packages.joinpath(*module.split("."))
    body = ast.parse((stem / "__init__.py" if stem.is_dir() else stem.with_suffix(".py")).read_bytes()).body
    return any(re.search(rf"\b{name}\b", ast.unparse(node)) for node in body if isinstance(node, ast.If | ast.Try))


@pytest.mark.engine("old", "mid", "new", "official")
def test_every_served_name_resolves_unless_something_is_absent(engine, walk):
    assert walk["served"] > 1000 and walk["unchecked"] < walk["served"] / 5
    assert walk["wrong"] == {}
    assert [home for home in walk["undefined"] if not is_conditional(engine, home)] == []
    assert {
        module: error
        for module, error in walk["unloadable"].items()
        if not ABSENT.search(error) and not CIRCULAR.search(error)
    } == {}
    assert walk["changed"] == []


@pytest.mark.engine("old", "mid", "new", "official")
def test_the_table_of_parameters_agrees_with_the_live_signatures(engine, walk):
    checked = {place: pair for place, pair in walk["parameters"].items() if pair[1] is not None}
    print(f"{len(checked)} of {len(walk['parameters'])} rows were checked")
    assert len(checked) > max(10, len(walk["parameters"]) / 2)
    assert {place: (said, found) for place, (said, found) in checked.items() if said != found} == {}


@pytest.mark.engine("official")
@pytest.mark.parametrize("release", OLD_RELEASES)
def test_plain_moves_import_as_the_very_same_object(engine, walk, release):
    outcomes = [outcome for outcome in walk["moves"][release] if outcome != "unloadable"]
    missed = [outcome for outcome in outcomes if outcome != "same"]
    assert len(outcomes) > 200 and len(missed) <= 0.03 * len(outcomes), missed


@pytest.mark.engine("official")
def test_each_name_in_the_corpus_works_or_is_explained(engine, walk):
    failures = {name: outcome for name, outcome in walk["corpus"].items() if outcome != "works"}
    assert len(walk["corpus"]) == 501
    assert {name: why for name, why in failures.items() if "was last in vLLM" not in why and "libcuda" not in why} == {}
