"""``compare`` on files written here. tests/engines/test_recording.py has those of real engines."""

import json

import pytest

from aliasing.tools.cli import main
from aliasing.tools.recording import file
from tests.support.engine import DATA

HOT, BFLOAT16 = {"temperature": 1.0}, {"model": {"dtype": "bfloat16"}}


def request(prompt=(1, 2), tokens=(5, 6), lead=3.0, rival=7, **more):
    return {
        "prompt": prompt,
        "prompt_text": " ".join(f"p{each}" for each in prompt),
        "tokens": tokens,
        "text": " ".join(f"t{each}" for each in tokens),
        "finish": "length",
        "logprobs": [-1.0] * len(tokens),
        "top": [[[each, each, rival], [-1.0, -1.0, -1.0 - lead]] for each in tokens],
        "prompt_logprobs": [],
        **more,
    }


def write(path, requests=None, params=None, config=None, version="0.10.2", limit=100, status=0, **engine):
    """Entries of other kinds may stand among the requests."""
    requests = [request()] if requests is None else requests
    file.create(path, limit, replay="index" if any("replays" in each for each in requests) else None)
    recording, config = file.Recording(path), {"model": {"dtype": "float32"}, **(config or {})}
    versions = {"versions": {"vllm": version}, "default_parameters": {}}
    recording.add({"kind": "engine", "id": "e", "config": config, **versions, **engine})
    recording.add({"kind": "parameters", "id": "p", "values": {"temperature": 0.0, **(params or {})}})
    for arrival, each in enumerate(requests):
        recording.add({"kind": "request", "engine": "e", "parameters": "p", "arrival": arrival, **each})
    if status is not None:
        recording.end(status)
    return path


@pytest.fixture
def compare(tmp_path, capsys):
    def run(old=None, **new):
        paths = write(tmp_path / "old", **(old or {})), write(tmp_path / "new", **{"version": "0.35.0", **new})
        status = main(["compare", *map(str, paths), "--json"])
        result = json.loads(capsys.readouterr().out)
        assert status == ["agree", "differ", "cannot tell"].index(result["verdict"]) and result["agree"] == (not status)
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
        ({"requests": [request(logprobs=[-2.0, -1.0])]}, "numbers", "differ by 0.668"),
        ({"requests": [request(logprobs=[None, -1.0])]}, "numbers", "differ by 6"),
        ({"requests": [request(text="t5  t6")]}, "output", "'t6' -> ' t6'"),
        ({"requests": [request(tokens=(5,))]}, "output", "at token 1"),
        ({"config": {"cache": {"sliding_window": 8}}}, "configuration", "sliding_window: null -> 8"),
        ({"config": {"checkpoint": {"sliding_window": 8}}}, "configuration", "sliding_window: null -> 8"),
    ],
)
def test_the_first_layer_is_named(compare, new, layer, part):
    result = compare(**new)
    assert result["first_layer"] == layer and part in result["findings"][0]["what"]


def test_a_near_tie_is_no_difference(compare):
    result = compare({"requests": [request(lead=0.001)]}, requests=[request(tokens=(5, 7), lead=0.002, rival=6)])
    assert result["agree"] and result["near_ties"] == 1


def test_a_tie_of_three_is_a_near_tie(compare):
    old, new = request(tokens=(5,), lead=0, rival=6), request(tokens=(7,), lead=0.12, rival=8)
    result = compare({"requests": [old], "config": BFLOAT16}, requests=[new], config=BFLOAT16)
    assert result["agree"] and result["near_ties"] == 1


def test_a_window_that_is_not_used_is_no_difference(compare):
    assert compare(config={"checkpoint": {"sliding_window": 8, "use_sliding_window": False}})["agree"]


@pytest.mark.parametrize("media", [([], []), ([1], [2])], ids=["unknown", "known"])
def test_swapped_answers_to_one_prompt_differ(compare, media):
    old, new = ([request(tokens=[a], media=media[0]), request(tokens=[b], media=media[1])] for a, b in ((5, 9), (9, 5)))
    assert compare({"requests": old}, requests=new)["differing"]["output"] == 2


def test_images_may_come_in_another_order(compare):
    requests = [request(tokens=[5], media=[1]), request(tokens=[9], media=[2])]
    assert compare({"requests": requests}, requests=requests[::-1])["agree"]


THREE = [request(prompt=(each,)) for each in range(3)]
NO_NUMBERS = {"params": HOT, "requests": [request(logprobs=[], top=[])]}


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ({"params": HOT}, {"params": HOT, "requests": [request(tokens=(5, 9))]}, "--replay"),
        ({"params": HOT}, {"params": HOT, "requests": [request(tokens=(9, 9), replays=["e", 0])]}, "did not emit"),
        (NO_NUMBERS, NO_NUMBERS, "neither run has"),
        ({}, {"requests": [request(logprobs=[], top=[])]}, "lacks log-probabilities"),
        ({"requests": [request(prompt_logprobs=[0, -2.0])]}, {}, "lacks log-probabilities"),
        ({}, {"config": {"model": {"logprobs_mode": "raw_logits"}}}, "logprobs_mode"),
        ({}, {"requests": []}, "nothing was compared"),
        ({"requests": THREE, "limit": 2}, {"requests": THREE}, "hit its limit before"),
        ({"requests": THREE, "limit": 2}, {"requests": THREE[::-1], "limit": 2}, "stopped early"),
        ({"requests": THREE}, {"requests": THREE[:2], "status": -15}, "stopped early"),
        ({}, {"status": 1}, "died with status 1"),
        ({"status": -9}, {}, "died of signal 9"),
        ({}, {"status": None}, "still running"),
    ],
)
def test_what_was_not_shown_is_not_agreed(compare, old, new, reason):
    result = compare(old, **new)
    assert result["verdict"] == "cannot tell" and reason in str(result["reasons"])


@pytest.mark.parametrize("both", [{"status": -15}, {"requests": THREE, "limit": 2}], ids=["server", "limit"])
def test_runs_that_stop_at_the_same_place_agree(compare, both):
    assert compare(both, **both)["agree"]


def test_a_difference_stands_although_the_program_died(compare):
    assert compare(status=1, requests=[request(tokens=(9,))])["verdict"] == "differ"


def training(moved=lambda step, place: 0, updates=(1, 2), replays=False, truncate=False, rotary=([1, 1e-4],)):
    """Three steps of 20 samples for one prompt, in bfloat16."""
    entries = [{"kind": "kernels", "truncate": truncate}, {"kind": "weights", "worker": "w", "changed": 0}]
    entries += [{"kind": "model", "rotary": rotary}] * (rotary is not None)
    for step in range(3):
        entries += [{"kind": "weights", "worker": "w", "changed": 1000}] * (step in updates)
        for arrival in range(20 * step, 20 * step + 20):
            logprobs = [-9.0 + moved(step, place) for place in range(10)]
            more = {"replays": ["e", arrival]} if replays else {}
            entries.append(request(tokens=[arrival] * 10, logprobs=logprobs, top=[], arrival=arrival, **more))
    return {"requests": entries, "params": HOT, "config": BFLOAT16}


TRUNCATING = {"moved": lambda step, place: 0.15 * (-1) ** place, "truncate": True}


@pytest.mark.parametrize(
    ("new", "verdict", "update", "part"),
    [
        ({"moved": lambda step, place: 0.06 * (-1) ** place}, "agree", None, ""),
        (TRUNCATING, "agree", None, ""),
        ({**TRUNCATING, "rotary": [[1, 1.01e-4]]}, "agree", None, ""),
        ({**TRUNCATING, "rotary": None}, "cannot tell", None, ""),
        ({**TRUNCATING, "rotary": [[1, 1e-4], [1, 0.1]]}, "cannot tell", None, ""),
        ({"truncate": True, "rotary": None}, "agree", None, ""),
        ({"rotary": [[1, 1e-4], [1, 0.1]]}, "agree", None, ""),
        ({"rotary": [[1, 2e-4]]}, "differ", 0, "the lowest 0.0001 -> 2, the lowest 0.0002"),
        ({"moved": lambda step, place: 0.087 * (-1) ** place}, "cannot tell", None, ""),
        ({"moved": lambda step, place: 0.15 * (-1) ** place}, "differ", 0, "differ by 0.15"),
        ({"moved": lambda step, place: 0.15 * (-1) ** place * (step == 2)}, "differ", 2, "differ by 0.15"),
        ({"moved": lambda step, place: 0.075 * (step > 0)}, "differ", 1, "drift by +0.075"),
        ({"updates": (1,)}, "differ", 2, "changed at 1 of the old one's 2 updates"),
    ],
)
def test_a_replay_is_judged_by_size_and_drift_between_updates(compare, new, verdict, update, part):
    result = compare(training(), **training(replays=True, **new))
    assert result["verdict"] == verdict and part in str(result["findings"]) and result["logprobs"]["tokens"] == 600
    assert result["first_place"] == (None if update is None else {"request": 20 * update + 1, "update": update})


def test_a_server_that_was_stopped_at_the_end_does_not_hide_a_lost_update(compare):
    result = compare({**training(), "status": -15}, **training(replays=True, updates=()), status=-15)
    assert result["first_place"] == {"request": 21, "update": 1}


def test_requests_without_an_adapter_do_not_thin_out_those_with_one(compare):
    old, new = training(), training(lambda step, place: 0.1 * (-1) ** place * (step == 2), replays=True)
    for entry in old["requests"][-20:] + new["requests"][-20:]:
        entry["lora"] = "name"
    assert compare(old, **new)["verdict"] == "cannot tell"


def adapted(*sizes, ranks=1):
    """One adapter and one request id throughout. None is a request that came to the worker without the adapter."""
    entries = [{"kind": "model", "rotary": []}]
    for size in sizes:
        entries += [{"kind": "adapters", "sizes": {"key": size}}] * (size is not None)
        entries.append(request(lora="name", adapter="key", arrival=len([each for each in entries if "lora" in each])))
    return {"requests": entries, "config": {"parallel": {"tensor_parallel_size": ranks}}}


@pytest.mark.parametrize(
    ("new", "first"),
    [
        (adapted(0.0, 1.01, 2.0), None),
        (adapted(0.0, 0.7, 1.4, ranks=2), None),
        (adapted(0.0, 1.0, 1.0), 3),
        (adapted(0.0, 0.0, 0.0, ranks=2), 2),
        (adapted(None, None, None), 2),
    ],
    ids=["same", "split", "stale", "empty", "dropped"],
)
def test_a_lost_adapter_is_found_although_the_numbers_agree(compare, new, first):
    result = compare(adapted(0.0, 1.0, 2.0), **new)
    assert result["agree"] == (not first) and result["first_place"] == (first and {"request": first, "update": 0})


def test_a_request_is_paired_with_its_replay_and_a_free_one_is_counted(compare):
    old = [request(tokens=[each]) for each in (5, 6)]
    new = [request(tokens=[6], replays=["e", 1]), request(tokens=[5], replays=["e", 0]), request(tokens=[7])]
    result = compare({"requests": old, "params": HOT}, requests=new, params=HOT)
    assert (result["pairs"], result["free"], result["reasons"]) == (2, 1, []) and "1 only in" in str(result["findings"])


@pytest.mark.parametrize(("lead", "agree"), [(0.25, True), (3.0, False)])
def test_forcing_a_greedy_request_does_not_hide_the_engines_own_choice(compare, lead, agree):
    choice = {"kind": "choice", "arrival": 1, "place": 1, "token": 9, "lead": lead}
    result = compare({"config": BFLOAT16}, config=BFLOAT16, requests=[choice, request(replays=["e", 0])])
    assert result["agree"] == agree and ("takes id 9" in str(result["findings"])) != agree


def test_a_renamed_field_is_no_difference_and_memory_is_a_note(compare):
    old = {
        "params": {"guided_decoding": {"regex": "a", "backend": "x"}, "top_k": -1},
        "config": {"cache": {"block_size": 16}},
    }
    new = {"params": {"structured_outputs": {"regex": "a"}, "top_k": 0}, "config": {"cache": {"block_size": 128}}}
    result = compare(old, **new)
    assert result["agree"] and result["notes"] == ["cache.block_size: 16 -> 128"]


def test_a_value_from_the_generation_config_is_named_with_a_setting_to_try(compare):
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
        (lambda text: text.replace(b'"version": 3', b'"version": 4'), "format 4"),
        (lambda text: text.replace(b'"kind":"parameters"', b"garbage"), "damaged at line 3"),
        (lambda text: text.replace(b'"finish"', b'"Finnish"'), "damaged"),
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
    [lambda text: text.replace(b"\n", b"\r\n"), lambda text: b"\xef\xbb\xbf" + text + b"\n"],
    ids=["crlf", "bom"],
)
def test_a_file_that_is_saved_again_is_read(tmp_path, change):
    good = write(tmp_path / "good", [request(), request(prompt=(3,))])
    (tmp_path / "other").write_bytes(change(good.read_bytes()))
    assert main(["compare", str(good), str(tmp_path / "other")]) == 0


@pytest.mark.parametrize("cut", [lambda text: text[:-9], lambda text: b"".join(text.splitlines(keepends=True)[:-1])])
def test_a_file_that_is_cut_short_shows_nothing(tmp_path, capsys, cut):
    good = write(tmp_path / "good", THREE)
    (tmp_path / "other").write_bytes(cut(good.read_bytes()))
    assert main(["compare", str(good), str(tmp_path / "other")]) == 2
    assert f"Cannot tell: {tmp_path / 'other'} is cut short." in capsys.readouterr().out


def test_text_stays_text(tmp_path, capsys):
    new = write(tmp_path / "new", [request(tokens=(9,), text="\x1b[2J[red]")])
    assert main(["compare", str(write(tmp_path / "old")), str(new)]) == 1
    assert "\\x1b[2J[red]" in capsys.readouterr().out


def test_format_1_is_read(capsys):
    assert main(["compare", *(str(DATA / "recordings" / name) for name in ("plain", "defaults"))]) == 1
    assert "max_tokens: 10 -> 16" in capsys.readouterr().out
