import os

from hypothesis import given, seed, settings
from hypothesis import strategies as st

from aliasing.catalog.table import Table

modules = st.lists(st.sampled_from(["a", "a_b", "ab", "B"]), max_size=3).map(lambda parts: ".".join(["vllm", *parts]))


@seed(1)
@settings(max_examples=60, deadline=None, database=None)
@given(st.dictionaries(modules, st.integers(1, 400)), st.lists(modules, max_size=5))
def test_binary_search_finds_what_a_dict_holds(tmp_path_factory, sizes, others):
    blocks = {module: [f"\trow {n} of {module}" for n in range(size)] for module, size in sorted(sizes.items())}
    path = tmp_path_factory.mktemp("table") / "table.tsv"
    path.write_text(
        "".join(f"{line}\n" for line in ["# head", *(x for key, rows in blocks.items() for x in [key, *rows])])
    )
    table = Table(str(path))
    for module in [*blocks, *others]:
        assert table.block(module) == blocks.get(module, [])


def test_a_running_process_keeps_its_catalog_through_an_upgrade(tmp_path):
    (tmp_path / "table").write_text("# head\nvllm.a\n\told\n")
    table = Table(str(tmp_path / "table"))
    (tmp_path / "next").write_text("# a longer head\nvllm.a\n\tnew\n")
    os.replace(tmp_path / "next", tmp_path / "table")
    assert table.block("vllm.a") == ["\told"]
