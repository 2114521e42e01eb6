"""Runs in an engine: the share of what the run time adapts in old code that ``aliasing check`` reports there.

Three legacy examples run in full. Of old clients and 0.10.2's model files, each module that uses vLLM is imported.
"""

import ast
import contextlib
import importlib
import json
import re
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
    for path in (each for each in sorted(target.rglob("*.py")) if re.search(rb"(import|from) vllm", each.read_bytes())):
        with contextlib.suppress(Exception, SystemExit):  # What it has used until then still counts.
            importlib.import_module(".".join(path.relative_to(target.parent).with_suffix("").parts))
    return [(use.name, use.path, use.line) for use in aliasing.report().served if str(use.path).startswith(str(target))]


def missed(target, used):
    done = subprocess.run([sys.executable, "-m", "aliasing", "check", "--json", target], capture_output=True)
    found = {(str(Path(each["path"]).absolute()), each["line"]) for each in json.loads(done.stdout)["findings"]}
    return [use for use in used if found.isdisjoint((use[1], line) for line in lines_of(*use))]


def lines_of(name, path, line):
    """Those of its statement. For a method, the run time names the line of its class, and check that of its head."""
    statements = [each for each in ast.walk(ast.parse(Path(path).read_text())) if isinstance(each, ast.stmt)]
    own = [each for each in statements if each.lineno <= line <= each.end_lineno or line in heads(each)][-1]
    if isinstance(own, ast.ClassDef):
        methods = [each for each in own.body if f".{getattr(each, 'name', '')}(" in f"{name}("]
        return [line, *(each for method in methods for each in heads(method))]
    return range(own.lineno, own.end_lineno + 1)


def heads(node):
    return [each.lineno for each in (node, *getattr(node, "decorator_list", ()))]


if __name__ == "__main__":
    importlib.import_module("vllm.entrypoints.llm")
    clients = [Path(find_spec(name).submodule_search_locations[0]) for name in ("verl", "trl")]
    programs = [LEGACY / f"{name}.py" for name in ("guided_script", "plugin_model", "verl_rollout")]
    total, lost = 0, []
    for target in (*clients, Path(sys.argv[1]), *programs):
        used = in_fork(lambda target=target: uses(target))
        assert isinstance(used, list), (target, used)
        total, lost = total + len(used), lost + missed(target, used)
    print("\nRESULT", json.dumps({"uses": total, "reported, %": 100 - 100 * len(lost) / total, "missed": lost}))
