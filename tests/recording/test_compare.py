"""``compare`` on files written here. tests/engines/test_recording.py has those of real engines."""

import json

import pytest

from aliasing.tools.cli import main
from aliasing.tools.recording import file
from tests.support.engine import DATA


def request(prompt=(1, 2), tokens=(5, 6), lead=3.0, rival=7, **more):
    return {
        "prompt": prompt,
        "prompt_text": " ".join(f"p{each}" for each in prompt),
        "tokens": tokens,
        "text": " ".join(f"t{each}" for each in tokens),
        "finish": "length",
        "top": [[[each, each, rival], [-1.0, -1.0, -1.0 - lead]] for each in tokens],
        "prompt_logprobs": [],
        **more,
    }


def write(path, requests=None, params=None, config=None, version="0.10.2", limit=100, **engine):
    file.create(path, limit, False)
    recording, config = file.Recording(path), {"model": {"dtype": "float32"}, **(config or {})}
    versions = {"versions": {"vllm": version}, "default_parameters": {}}
    recording.add({"kind": "engine", "id": "e", "config": config, **versions, **engine})
    recording.add({"kind": "parameters", "id": "p", "values": {"temperature": 0.0, **(params or {})}})
    for arrival, each in enumerate(requests or [request()]):
        recording.add({"kind": "request", "engine": "e", "parameters": "p", "arrival": arrival, **each})
    return path


@pytest.fixture
def compare(tmp_path, capsys):
    def run(old=None, **new):
        paths = write(tmp_path / "old", **(old or {})), write(tmp_path / "new", **{"version": "0.35.0", **new})
        status = main(["compare", *map(str, paths), "--json"])
        result = json.loads(capsys.readouterr().out)
        assert status == (0 if result["agree"] else 1)
        return result

    return run


def test_the_order_does_not_count(compare):
    requests = [request(prompt=(1, each), tokens=(each,)) for each in range(9)]
    result = compare({"requests": requests}, requests=requests[::-1])
    assert result["agree"] and result["pairs"] == 9


@pytest.mark.parametrize(
    ("new", "layer", "part"),
    [
        ({"config": {"model": {"dtype": "bfloat16"}}, "params": {"top_p": 0.5}}, "configuration", "dtype"),
        ({"requests": [request(prompt=(1, 3), tokens=(9,))]}, "prompt", "after 'p1 p': '2' -> '3'"),
        ({"requests": [request(), request(prompt=(8,))]}, "prompt", "1 only in"),
        (
            {"params": {"repetition_penalty": 1.1}, "requests": [request(tokens=(9,))]},
            "parameters",
            "repetition_penalty",
        ),
        ({"requests": [request(tokens=(5, 7), rival=6)]}, "output", "at token 1"),
        ({"requests": [request(top=[[[5], [-2.0]], [[6], [-1.0]]])]}, "numbers", "differ by 1"),
        ({"requests": [request(top=[[[5], [None]], [[6], [-1.0]]])]}, "numbers", "inf"),
    ],
)
def test_the_first_layer_is_named(compare, new, layer, part):
    result = compare(**new)
    assert result["first_layer"] == layer and part in result["findings"][0]["what"]


def test_a_near_tie_is_no_difference(compare):
    result = compare({"requests": [request(lead=0.001)]}, requests=[request(tokens=(5, 7), lead=0.002, rival=6)])
    assert result["agree"] and result["near_ties"] == 1


def test_sampled_outputs_are_not_held_against_it(compare):
    hot = {"temperature": 1.0}
    result = compare({"params": hot}, params=hot, requests=[request(tokens=(9, 9))])
    assert result["agree"] and result["sampled"] == 1


def test_a_renamed_field_is_no_difference_and_memory_is_a_note(compare):
    old = {
        "params": {"guided_decoding": {"regex": "a", "backend": "x"}, "top_k": -1},
        "config": {"cache": {"block_size": 16}},
    }
    new = {"params": {"structured_outputs": {"regex": "a"}, "top_k": 0}, "config": {"cache": {"block_size": 128}}}
    result = compare(old, **new)
    assert result["agree"] and result["notes"] == ["cache.block_size: 16 -> 128"]


def test_a_declared_change_is_named_with_its_setting(compare):
    old = {"version": "0.7.3", "params": {"top_p": 1.0}}
    (finding,) = compare(old, params={"top_p": 0.8}, generation_config={"top_p": 0.8})["findings"]
    assert "generation_config.json" in finding["cause"] and "ALIASING_WRITTEN_FOR=0.7.3" in finding["cause"]


@pytest.mark.parametrize(("value", "agree"), [(0.8001, True), (0.9, False)])
def test_embeddings(compare, value, agree):
    old, new = ([request(pooled={"shape": [2], "values": [0.6, each]})] for each in (0.8, value))
    assert compare({"requests": old}, requests=new)["agree"] is agree


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: b"", "is empty"),
        (lambda text: text.splitlines(keepends=True)[0], "is empty"),
        (lambda text: text.replace(b'"version": 1', b'"version": 2'), "format 2"),
        (lambda text: text.replace(b'"kind":"parameters"', b"garbage"), "damaged at line 3"),
        (lambda text: text.replace(b'"top"', b'"pot"'), "damaged"),
        (lambda text: b"\xff\x00" * 9999, "not a recording"),
    ],
)
def test_a_bad_file_gets_one_line(tmp_path, capsys, change, cause):
    good = write(tmp_path / "good")
    (tmp_path / "bad").write_bytes(change(good.read_bytes()))
    assert main(["compare", str(good), str(tmp_path / "bad")]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


@pytest.mark.parametrize(
    "change",
    [lambda text: text[:-9], lambda text: text.replace(b"\n", b"\r\n"), lambda text: b"\xef\xbb\xbf" + text + b"\n"],
    ids=["killed", "crlf", "bom"],
)
def test_a_file_that_is_cut_short_or_saved_again_is_read(tmp_path, change):
    good = write(tmp_path / "good", [request(), request(prompt=(3,))])
    (tmp_path / "other").write_bytes(change(good.read_bytes()))
    assert main(["compare", str(good), str(tmp_path / "other")]) == 0


def test_text_stays_text(tmp_path, capsys):
    new = write(tmp_path / "new", [request(tokens=(9,), text="\x1b[2J[red]")])
    assert main(["compare", str(write(tmp_path / "old")), str(new)]) == 1
    assert "\\x1b[2J[red]" in capsys.readouterr().out


def test_format_1_is_read(capsys):
    assert main(["compare", *(str(DATA / "recordings" / name) for name in ("plain", "defaults"))]) == 1
    assert "max_tokens: 10 -> 16" in capsys.readouterr().out
