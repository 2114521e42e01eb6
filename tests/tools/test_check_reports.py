"""Exit statuses and the three forms of output."""

import json
import subprocess
import sys

import pytest

SERVED = "from vllm.lora.models import LoRAModel\n"
GONE = "from vllm.lora.models import LongContextLoRAContext\n"
GUARDED = f"try:\n    {GONE}except ImportError:\n    pass\n"


@pytest.mark.parametrize(
    ("code", "status", "strict"),
    [("import vllm\nvllm.LLM('m')", 0, 0), (GUARDED, 0, 0), (SERVED, 0, 1), (GONE, 1, 1)],
)
def test_exit_status(commands, code, status, strict):
    commands.write({"a.py": code})
    assert commands.run("check", "a.py").status == status
    assert commands.run("check", "--strict", "--json", "a.py").status == strict


def test_json(commands):
    commands.write({"a.py": f"größe = 1; {SERVED}"})
    document = commands.run("check", "--json", "a.py").json
    assert (document["version"], document["vllm"], document["files"], document["unread"]) == (1, "0.35.0", 1, [])
    (finding,) = document["findings"]
    assert "0.12.0" in finding.pop("message")
    assert finding == {
        "path": "a.py",
        "line": 1,
        "column": 41,
        "name": "vllm.lora.models:LoRAModel",
        "status": "served",
        "new": "vllm.lora.lora_model:LoRAModel",
        "guarded": False,
        "fails": False,
    }


def test_text_says_where_what_when_and_what_was_not_checked(commands):
    commands.write({"a.py": GONE + "import vllm\nvllm.LLM(**options)"})
    lines = commands.run("check", "a.py").out.splitlines()
    assert lines[0].startswith(
        "a.py:1:30: removed, fails: vllm.lora.models:LongContextLoRAContext was last in vLLM 0.9.2"
    )
    assert "1 file against vLLM 0.35.0: 1 legacy use, of which 1 will fail even with aliasing." in lines
    limits = [line for line in lines if line.startswith("Not checked: ")]
    assert "a.py:3" in limits[0]


def test_a_changed_default_is_noted_once_and_only_where_it_is_relied_on(commands):
    commands.write({"a.py": "from vllm import LLM\nLLM('m', seed=1)\nLLM('m', seed=1)"})
    notes = [(note["name"], note["line"]) for note in commands.run("check", "--json", "a.py").json["notes"]]
    assert notes.count(("EngineArgs(generation_config=)", 2)) == 1
    assert not [name for name, line in notes if "seed" in name or "(model=" in name or line != 2]


def test_a_files_name_stays_text(commands):
    name = "[bold]a,b:%\n::error::\x1b[2J.py"
    commands.write({name: SERVED + GONE + GUARDED})
    annotations = commands.run("check", "--format", "github", ".").out.splitlines()
    escaped = "file=[bold]a%2Cb%3A%25%0A%3A%3Aerror%3A%3A\\x1b[2J.py"
    assert [line.partition(",title")[0] for line in annotations[:3]] == [
        f"::warning {escaped},line=1,col=30",
        f"::error {escaped},line=2,col=30",
        f"::notice {escaped},line=4,col=34",
    ]
    assert commands.run("check", ".").out.startswith("[bold]a,b:%\\n::error::\\x1b[2J.py:1:30: served: ")
    assert commands.findings(None, ".")[0]["path"] == name


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["check"], "needs a path"),
        (["check", "a.py", "missing"], "'missing' does not exist"),
        (["fix", "a.py", "missing"], "'missing' does not exist"),
        (["check", "a.py", "empty"], "no Python file in 'empty'"),
        (["check", "a.py", "--vllm", "9.9"], "no vLLM 9.9"),
        (["check", "--package", "no_such_package"], "no package 'no_such_package'"),
        (["stubs", "out"], "vLLM is not installed"),
    ],
)
def test_what_cannot_be_done_is_one_line(commands, arguments, cause):
    commands.write({"a.py": SERVED, "empty/notes.txt": ""})
    done = commands.run(*arguments)
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1)
    assert cause in done.err
    assert (commands.path / "a.py").read_text() == SERVED


def test_an_installed_package_is_checked_without_importing_it(commands, monkeypatch):
    commands.write({"site-packages/client/__init__.py": "raise SystemExit", "site-packages/client/a.py": SERVED})
    monkeypatch.syspath_prepend(commands.path / "site-packages")
    (finding,) = commands.findings(None, "--package", "client")
    assert finding["path"].endswith("client/a.py")


def test_without_the_extra(commands):
    commands.write({"a.py": SERVED})
    program = """
import sys
sys.modules.update(rich=None, libcst=None)
from aliasing.tools.cli import main
statuses = [main([*command, "a.py", "--vllm", "latest"]) for command in (["check", "--json"], ["check"], ["fix"])]
assert statuses == [0, 2, 2], statuses
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert len(json.loads(done.stdout)["findings"]) == 1
    assert [line.partition(" needs ")[2] for line in done.stderr.splitlines()] == [
        f"{module}: pip install {module}, or install aliasing with what it requires" for module in ("rich", "libcst")
    ]
