"""The command and its file, with no engine."""

import json
import os
import subprocess
import sys

import pytest

from aliasing.tools.recording import describe, file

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
    assert path.stat().st_mode & 0o777 == 0o600 and lines(path)[0]["greedy"]


def test_processes_share_the_file_and_its_limit(tmp_path):
    done = record(
        "--max-requests", 1000, tmp_path / "a", sys.executable, "-c", f"import os\nos.fork()\nos.fork()\n{ADD}"
    )
    header, *entries = lines(tmp_path / "a")
    assert header["requests"] == len(entries) == 1000 and "--max-requests" in done.stderr


def test_a_full_disk_warns_and_the_program_goes_on(tmp_path):
    limit = "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (12000, 12000))"
    done = record(tmp_path / "a", sys.executable, "-B", "-c", f"{limit}{ADD}print('on')")
    assert (done.returncode, done.stdout) == (0, "on\n") and done.stderr.count("the disk is full") == 1
    assert len(lines(tmp_path / "a")) == 3


@pytest.mark.parametrize(
    ("command", "cause"), [("true", "not a recording"), ("no-such-program", "command that exists")]
)
def test_another_file_is_never_overwritten(tmp_path, command, cause):
    (path := tmp_path / "train.py").write_text("print(1)")
    done = record(path, command)
    assert done.returncode == 2 and cause in done.stderr and path.read_text() == "print(1)"


def test_secrets_are_left_out(monkeypatch):
    monkeypatch.setitem(os.environ, "HF_TOKEN", "hf_0123456789")
    found = describe.fields({"hf_token": "abc", "url": "https://u:hf_0123456789@host", "stop_token_ids": [1]})
    assert found == {"url": "https://u:<secret>@host", "stop_token_ids": [1]}


def test_a_file_that_cannot_be_opened_only_warns(tmp_path, capfd):
    file.Recording(str(tmp_path / "no" / "file")).add({"kind": "request"})
    assert "no more is recorded" in capfd.readouterr().err
