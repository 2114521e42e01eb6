"""Which old request a new one is given, with no engine."""

import array
import types

import pytest

from aliasing.tools.recording import forcing, likeness
from aliasing.tools.recording.old_run import OldRun, write_index
from aliasing.tools.recording.reading import Reader
from tests.recording.test_compare import request, write

GREEDY = likeness.of_parameters({"temperature": 0})


@pytest.fixture
def index(tmp_path):
    def make(*entries):
        with open(write(tmp_path / "old", entries), "rb") as source:
            write_index(Reader("old", source), str(tmp_path / "index"))
        return str(tmp_path / "index")

    return make


def take(run, parameters=GREEDY, **entry):
    found = run.take(request(**entry), parameters)
    return found and found.tokens[0]


def test_samples_come_in_the_order_of_arrival_and_each_once(index):
    path = index(*(request(tokens=[each], arrival=each) for each in (3, 1, 2)))
    first, second = OldRun(path, {}), OldRun(path, {})
    assert take(first, prompt=[9]) is None
    assert [take(run) for run in (first, second, first, second)] == [1, 2, 3, None]


def test_the_likest_request_is_taken_first(index):
    short = {"kind": "parameters", "id": "q", "values": {"temperature": 0.0, "max_tokens": 1}}
    kinds = [{}, {"media": [7]}, {"lora": "#a"}, {"lora": "#b"}, {"parameters": "q"}]
    run = OldRun(index(short, *(request(tokens=[number], **each) for number, each in enumerate(kinds))), {})
    assert take(run, likeness.of_parameters(short["values"])) == 4
    assert [take(run, lora="#b"), take(run, lora="#new"), take(run, media=[7]), take(run, media=[8])] == [3, 2, 1, 0]


def test_every_rank_of_a_replica_gets_that_replicas_tokens(index):
    other = {"kind": "engine", "id": "f", "replica": 1, "versions": {}, "config": {}, "default_parameters": {}}
    path = index(other, request(tokens=[1], engine="f"), request(tokens=[0]))
    runs = [OldRun(path, {"replica": rank // 2}, rank) for rank in range(4)]
    assert [[take(run), take(run)] for run in runs] == [[0, None], [0, None], [1, None], [1, None]]


def test_only_bytes_steer_a_worker():
    packed = forcing.pack("e", 1, 2, False, array.array("I", [5]))
    sent = (packed, packed.decode("latin-1"), list(packed))
    found = [forcing._packed_in(types.SimpleNamespace(extra_args={forcing.KEY: each})) for each in sent]
    assert found == [packed, None, None]
