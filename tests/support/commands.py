"""Runs check, fix and stubs in this process, on files in a scratch folder."""

import json
import sys
from textwrap import dedent
from typing import NamedTuple

import pytest

from aliasing.tools.cli import main

RELEASE = "0.35.0"


class Done(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Commands:
    def __init__(self, path, capsys, monkeypatch):
        self.path = path / "work"
        self.path.mkdir()
        self._capsys, self._monkeypatch = capsys, monkeypatch
        self._target = ["--vllm", RELEASE]
        monkeypatch.chdir(self.path)
        monkeypatch.setenv("ALIASING_CACHE", str(path / "cache"))

    def install(self, package):
        """From here on, the folder ``package`` is the installed vLLM. Gives the folder that is put on the path."""
        folder = self.path.parent / f"site{len(sys.path)}"
        folder.mkdir()
        (folder / "vllm").symlink_to(package)
        self._monkeypatch.syspath_prepend(folder)
        self._target = []
        return folder

    def write(self, files):
        for name, content in files.items():
            path = self.path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else dedent(content).lstrip("\n").encode())

    def run(self, command, *arguments):
        target = [] if command == "stubs" or "--vllm" in arguments else self._target
        status = main([command, *target, *map(str, arguments)])
        return Done(status, *self._capsys.readouterr())

    def findings(self, code=None, *paths):
        """Those of ``code``, or of the paths."""
        if code is not None:
            self.write({"code.py": code})
        done = self.run("check", "--json", *(paths or ["code.py"]))
        assert done.status in (0, 1), done.err
        return done.json["findings"]

    def fixed(self, code):
        """The code after ``fix``, which a second run must leave as it is."""
        self.write({"code.py": code})
        assert self.run("fix", "code.py").status in (0, 1)
        once = (self.path / "code.py").read_bytes()
        self.run("fix", "code.py")
        assert (self.path / "code.py").read_bytes() == once
        return once if isinstance(code, bytes) else once.decode()


def brief(findings):
    """Each as "name status", followed by "guarded" or, where it is not, "fails"."""
    marks = (" guarded" if each["guarded"] else " fails" if each["fails"] else "" for each in findings)
    return [f"{each['name']} {each['status']}{mark}" for each, mark in zip(findings, marks, strict=True)]


@pytest.fixture
def commands(tmp_path, capsys, monkeypatch):
    return Commands(tmp_path, capsys, monkeypatch)
