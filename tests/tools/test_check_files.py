"""Files and folders as people have them."""

import json
import os
import subprocess

import pytest

from aliasing.source.files import LARGEST_CODE

SERVED = "from vllm.lora.models import LoRAModel\n"
CODE = "# é\nif größe:\n\tx = 'é'; from vllm.lora.models import LoRAModel\n"


@pytest.mark.parametrize(
    "content",
    [
        CODE.encode(),
        CODE.encode("utf-8-sig"),
        CODE.replace("\n", "\r\n").encode(),
        CODE.replace("\n", "\r").encode(),
        CODE.replace("# é", "# -*- coding: latin-1 -*-").encode("latin-1"),
        CODE.replace("# é", "# \f\x1c\u2028").rstrip().encode(),
    ],
)
def test_a_file_gives_the_same_place_however_it_is_saved(commands, content):
    commands.write({"größe 1.py": content})
    (finding,) = commands.findings(None, ".")
    assert (finding["path"], finding["line"], finding["column"]) == ("größe 1.py", 3, 40)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("bad.py", b"def f(:\n", "does not parse: invalid syntax (line 1)"),
        ("bad.py", b"x = 1\0", "null bytes"),
        ("bad.py", CODE.encode("latin-1"), "not in UTF-8"),
        ("bad.py", CODE.encode("utf-16"), "not in UTF-8"),
        ("bad.py", b"# coding: hex\n", "not in UTF-8"),
        ("bad.py", b"#" * (LARGEST_CODE + 1), "over the limit of 2 MiB"),
        ("bad.py", b"import vllm\nx = 1" + b" + 1" * 2500, "nested too deeply"),
        ("bad.ipynb", b"{", "not valid JSON"),
        ("bad.ipynb", b'{"worksheets": []}', "not a notebook in format 4"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_is_named_and_the_rest_go_on(commands, name, content, cause):
    commands.write({name: content, "good.py": SERVED})
    done = commands.run("check", "--json", ".")
    assert [finding["path"] for finding in done.json["findings"]] == ["good.py"]
    (unread,) = done.json["unread"]
    assert unread["path"] == name
    assert cause in unread["reason"]
    assert (done.status, done.err.count("\n")) == (2, 1)
    assert name in done.err


def test_a_notebook(commands):
    cells = [
        ("markdown", [SERVED]),
        ("code", ["!pip install \\\n", "  vllm\n", "import vllm\n", "files = !ls\n", "vllm.LLM?"]),
        ("code", "%%bash\necho vllm.lora.models"),
        ("code", "def broken(:"),
        ("code", ["%%capture\n", "if x:\n", "    %time vllm.lora.models.LoRAModel\n", "await f(1\n", "% 2)"]),
    ]
    notebook = {"nbformat": 4, "metadata": {}, "cells": [{"cell_type": kind, "source": text} for kind, text in cells]}
    commands.write({"a.IPYNB": json.dumps(notebook).encode("utf-8-sig")})
    document = commands.run("check", "--json", ".").json
    assert [(each["cell"], each["line"], each["column"]) for each in document["findings"]] == [(5, 3, 11)]
    assert [unread["reason"].partition(":")[0] for unread in document["unread"]] == ["cell 4 does not parse"]
    assert commands.run("check", ".").out.startswith("a.IPYNB:cell 5:3:11: served: ")


def test_environments_and_ignored_files_are_passed_over_unless_named(commands):
    names = ["src/a.py", "src/tracked_pb2.py", "src/made_pb2.py", "build/b.py", "any/lib/c.py", "vendor/d.py"]
    commands.write({**dict.fromkeys(names, SERVED), "any/pyvenv.cfg": "", ".gitignore": "build/\n*_pb2.py\n"})
    subprocess.run(["git", "init", "-q"], check=True)
    subprocess.run(["git", "add", "-f", "src/tracked_pb2.py"], check=True)

    def checked(*arguments):
        return [finding["path"] for finding in commands.findings(None, *arguments)]

    assert checked(".", "--exclude", "vendor") == ["src/a.py", "src/tracked_pb2.py"]
    assert checked("build", "any", "src/made_pb2.py") == ["build/b.py", "any/lib/c.py", "src/made_pb2.py"]
    assert "any, build, src/made_pb2.py" in commands.run("check", ".").out


def test_links_and_special_files(commands):
    commands.write({"src/z.py": SERVED, "elsewhere/b.py": SERVED, "beside.py": SERVED})
    for link, target in {"loop": ".", "up": "..", "a.py": "z.py", "out": "../elsewhere", "self.py": "self.py"}.items():
        os.symlink(target, f"src/{link}")
    os.symlink("../src", "elsewhere/back")
    os.mkfifo("src/pipe.py")
    document = commands.run("check", "--json", "src", "src/z.py").json
    assert [finding["path"] for finding in document["findings"]] == ["src/z.py", "src/out/b.py"]
    assert [unread["path"] for unread in document["unread"]] == ["src/pipe.py", "src/self.py"]


def test_other_processes_read_files_to_the_same_result(commands, monkeypatch):
    files = {f"plain{index}.py": "import os" for index in range(210)}
    files |= {"broken.py": "def (", "engine.py": "from vllm import LLM"}
    commands.write(files | {"job.py": "from engine import LLM\nLLM('m', swap_space=8)"})
    results = []
    for cores in (1, 3):
        monkeypatch.setattr(os, "cpu_count", lambda cores=cores: cores)
        results.append(commands.run("check", "--json", ".").json)
    assert results[0] == results[1]
    assert [each["path"] for each in results[1]["findings"] + results[1]["unread"]] == ["job.py", "broken.py"]
