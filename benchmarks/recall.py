"""Runs in an engine: the share of what the run time adapts in old code that ``aliasing check`` reports at that line.

The legacy examples run in full. Of old clients, and of 0.10.2's model files, each module that names vLLM is imported.
"""

import contextlib
import importlib
import json
import runpy
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from forks import in_fork

import aliasing

LEGACY = Path(__file__).parents[1] / "examples" / "legacy"


def uses(target):
    if target.is_file():
        runpy.run_path(str(target), run_name="__main__")
    sys.path.insert(0, str(target.parent))
    for path in (each for each in sorted(target.rglob("*.py")) if "vllm" in each.read_text(errors="replace")):
        with contextlib.suppress(Exception):  # What it has used until then still counts.
            importlib.import_module(".".join(path.relative_to(target.parent).with_suffix("").parts))
    return [(use.name, use.path, use.line) for use in aliasing.report().served if use.path.startswith(str(target))]


def missed(target, used):
    done = subprocess.run([sys.executable, "-m", "aliasing", "check", "--json", target], capture_output=True)
    found = [
        (each["name"], str(Path(each["path"]).absolute()), each["line"]) for each in json.loads(done.stdout)["findings"]
    ]
    names, lines = {(name, path) for name, path, _ in found}, {(path, line) for _, path, line in found}
    return [(name, path, line) for name, path, line in used if (name, path) not in names and (path, line) not in lines]


if __name__ == "__main__":
    importlib.import_module("vllm.entrypoints.llm")
    clients = [Path(find_spec(name).submodule_search_locations[0]) for name in ("verl", "trl")]
    programs = [LEGACY / name for name in json.loads((LEGACY / "expected.json").read_text())]
    total, lost = 0, []
    for target in (*programs, *clients, Path(sys.argv[1])):
        used = in_fork(lambda target=target: uses(target))
        total, lost = total + len(used), lost + missed(target, used)
    print("\nRESULT", json.dumps({"uses": total, "reported, %": 100 - 100 * len(lost) / total, "missed": lost}))
