"""What the sweep makes of its list and of errors. engines/test_ecosystem.py runs it."""

from scripts.ecosystem import installing
from scripts.ecosystem.__main__ import FAILS, LOADS, REFUSED, Outcome, is_fault, ranking

GONE = "ImportError: cannot import name 'A' from 'vllm.b'. vllm.b:A was last in vLLM 0.33.0 (this is vLLM 0.35.0)."
RAW = "ModuleNotFoundError: No module named 'vllm.c'"


def outcome(*errors):
    return Outcome(dict(enumerate(errors)), [])


def test_a_list_as_it_is_saved_on_windows(tmp_path):
    path = tmp_path / "list.txt"
    path.write_bytes(b"\xef\xbb\xbf# a comment\r\n\r\na==1 its-need==2\r\nb==1  # fails: why\r\n")
    assert installing.listed(path) == {"a==1": ["a==1", "its-need==2"], "b==1": ["b==1"]}
    assert installing.known_to_fail(path) == {"b==1"} and installing.known_to_fail() <= set(installing.listed())


def test_verdicts_and_faults():
    loads, refused, fails = outcome(), outcome(GONE), outcome(GONE, RAW)
    assert [each.verdict for each in (loads, refused, fails)] == [LOADS, REFUSED, FAILS]
    assert is_fault(fails, fails) and is_fault(loads, refused) and not is_fault(fails, refused)


def test_what_blocks_most_packages_comes_first():
    ranked = ranking({"one": outcome(GONE, GONE, RAW), "two": outcome(RAW), "three": outcome()})
    assert [row[:2] for row in ranked] == [("vllm.c", ["one", "two"]), ("vllm.b:A", ["one"])]
