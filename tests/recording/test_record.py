"""The command and its file, with no engine."""

import json
import os
import signal
import subprocess
import sys

import pytest

from aliasing.tools.recording import describe, file, privacy
from tests.recording.test_compare import write

ADD = """
import os
from aliasing.tools.recording.file import Recording
recording = Recording(os.environ["ALIASING_RECORD"])
for _ in range(300):
    recording.add({"kind": "request", "text": "x" * 5000})
"""


def record(*arguments, **options):
    command = [sys.executable, "-m", "aliasing", "record", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **options)


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_the_exit_status_is_the_programs_and_the_file_is_private(tmp_path):
    (path := tmp_path / "a.jsonl").touch(0o644)
    assert record(path, "--greedy", sys.executable, "-c", "raise SystemExit(7)").returncode == 7
    assert path.stat().st_mode & 0o777 == 0o600 and lines(path)[0].items() >= {("greedy", True), ("status", 7)}


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_reaches_the_program_and_is_noted(tmp_path, number):
    program = "import signal, time; signal.signal(2, signal.SIG_DFL); print(flush=True); time.sleep(60)"
    command = [sys.executable, "-m", "aliasing", "record", tmp_path / "a", sys.executable, "-c", program]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert process.wait(30) == 128 + number
    assert lines(tmp_path / "a")[0]["status"] == -number


def test_processes_share_the_file_and_its_limit(tmp_path):
    done = record(
        "--max-requests", 1000, tmp_path / "a", sys.executable, "-c", f"import os\nos.fork()\nos.fork()\n{ADD}"
    )
    header, *entries = lines(tmp_path / "a")
    assert (
        header["requests"] == len(entries) == 1000 and header["stopped"] == "limit" and "--max-requests" in done.stderr
    )


def test_a_full_disk_warns_and_the_program_goes_on(tmp_path):
    limit = "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (12000, 12000))"
    done = record(tmp_path / "a", sys.executable, "-B", "-c", f"{limit}{ADD}print('on')")
    assert (done.returncode, done.stdout) == (0, "on\n") and done.stderr.count("the disk is full") == 1
    header, *entries = lines(tmp_path / "a")
    assert header["stopped"] == "disk" and len(entries) == 2


@pytest.mark.parametrize(
    ("command", "cause"), [("true", "not a recording"), ("no-such-program", "command that exists")]
)
def test_another_file_is_never_overwritten(tmp_path, command, cause):
    (path := tmp_path / "train.py").write_text("print(1)")
    done = record(path, command)
    assert done.returncode == 2 and cause in done.stderr and path.read_text() == "print(1)"


@pytest.mark.parametrize("replays", [False, True])
def test_a_recording_is_never_overwritten(tmp_path, replays):
    before = (path := write(tmp_path / "old")).read_bytes()
    done = record(*["--replay", path] * replays, path, sys.executable, "trian.py")
    assert done.returncode == 2 and "holds a recording" in done.stderr and path.read_bytes() == before


def test_what_a_mistyped_command_left_is_not_in_the_way(tmp_path):
    assert "holds nothing" in record(tmp_path / "a", sys.executable, "trian.py").stderr
    assert record(tmp_path / "a", "true").returncode == 0


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        (lambda text: text, ["--greedy"], "without --greedy"),
        (lambda text: text.partition(b"\n")[0], [], "nothing to replay"),
        (lambda text: text.replace(b'"id":"p"', b'"id":"q"'), [], "damaged"),
        (lambda text: text.replace(b'"tokens":[5', b'"tokens":[-5'), [], "damaged"),
        (lambda text: text.decode().encode("utf-16"), [], "not a recording"),
    ],
)
def test_what_cannot_be_replayed_is_refused_before_the_program_starts(tmp_path, change, options, cause):
    old = write(tmp_path / "old")
    old.write_bytes(change(old.read_bytes()))
    done = record(tmp_path / "new", "--replay", old, *options, "echo", "started")
    assert (done.returncode, done.stdout) == (2, "") and cause in done.stderr and os.listdir(tmp_path) == ["old"]


KEY = "sk-0123456789"


@pytest.mark.parametrize(
    "values",
    [
        {"extra_args": {"note": KEY, KEY: 1, "nested": [{"header": f"Bearer {KEY}"}]}},
        {"stop": [KEY], "bad_words": [KEY]},
        {"structured_outputs": {"json": {"$ref": f"https://user:{KEY}@example.invalid/schema"}}},
        {"endpoint": f"https://example.invalid/?sig={KEY}", "hf_token": KEY},
        {"model": f"s3://user:{KEY}@bucket/model?sig={KEY}", "model_type": f"https://example.invalid/{KEY}"},
    ],
)
def test_free_form_values_are_hashed(values):
    sections = {"model": values, "checkpoint": values}
    engine = privacy.of_engine({"config": sections, "default_parameters": values, "generation_config": values})
    assert KEY not in json.dumps([engine, describe.parameters(values)])


def test_a_hash_shows_a_change_but_not_a_renewed_key():
    first, renewed, changed = (
        describe.parameters({"extra_args": {"api_key": key, "mode": mode}, "stop_token_ids": [1]})
        for key, mode in ("ax", "bx", "ay")
    )
    assert first == renewed != changed and first["stop_token_ids"] == [1]


def test_a_file_that_cannot_be_opened_only_warns(tmp_path, capfd):
    file.Recording(str(tmp_path / "no" / "file")).add({"kind": "request"})
    assert "no more is recorded" in capfd.readouterr().err
