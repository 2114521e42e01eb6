"""Usage: precision.py [NAME==VERSION …]   The share of the blocking findings of ``check`` that running confirms.

Each use is cut out of the published client and run twice, with no network. It must work on the client's own release of
vLLM, and fail with aliasing on the newest. The own release is its official Python files, on another engine's packages.
"""

from __future__ import annotations

import ast
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from packaging.version import Version

from aliasing.catalog.periods import Place
from aliasing.libraries import resolvers
from scripts import engines
from scripts.survey.fetch import source_tree

TUNED = ("verl==0.8.0", "verl==0.9.1", "trl==1.12.0")
#: No rule of ``check`` was written or corrected with these in view.
HELD_OUT = ("trinity-rft==0.6.0", "areal==1.0.4", "skyrl-train==0.3.1", "oat-llm==0.2.4", "vllm-tgis-adapter==0.10.0")
_TARGET = engines.LATEST
_NAME = re.compile(r"([\w.]+)(?::(\w+))?(?:\.(\w+))?")


def _installed(requirement: str) -> Path:
    folder = engines.CACHE / "checked" / requirement
    if not any(folder.glob("*.dist-info")):
        install = ["pip", "install", "-q", "--python-version=3.12", "--no-deps", "--only-binary=:all:", "--target"]
        variables = {**os.environ, "UV_NATIVE_TLS": "1", "UV_PYTHON": sys.executable}
        subprocess.run([sys.executable, "-m", "uv", *install, folder, requirement], env=variables, check=True)
    return folder


def _report(client: str) -> dict[str, Any]:
    folders = (each for each in _installed(client).iterdir() if each.is_dir())
    package = max(folders, key=lambda each: len([*each.rglob("*.py")]))
    command = [sys.executable, "-m", "aliasing", "check", "--json", "--vllm", _TARGET, package]
    document: dict[str, Any] = json.loads(subprocess.run(command, capture_output=True, text=True).stdout)
    return document


def _home(place: Place, release: str) -> Place:
    """Where that release has the definition. A finding names its newest home."""
    resolver = resolvers.for_release(release)
    rows = resolver.catalog.periods(place)[::-1]
    for row in rows:  # The list grows.
        if resolver.is_in_force(row):
            return row.place
        rows += (each for each in resolver.catalog.leading_to(row) if each not in rows)
    return place


def _probe(finding: dict[str, Any], release: str) -> dict[str, Any]:
    """A call keeps its shape, and a definition its parameters."""
    found = _NAME.match(finding["name"])
    assert found is not None
    module, name, member = found.groups("")
    nodes = list(ast.walk(ast.parse(Path(finding["path"]).read_bytes())))
    place = finding["line"], finding["column"] - 1
    here = [each for each in nodes if (getattr(each, "lineno", 0), getattr(each, "col_offset", 0)) == place]
    probe: dict[str, Any] = {**_home(Place(module, name), release)._asdict(), "member": member}
    if re.search("this (override|patch) ", finding["message"]):
        assigned = [getattr(each.value, "id", "") for each in here if isinstance(each, ast.Assign)]
        functions = (each for each in nodes if isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef))
        for own in (each for each in functions if each in here or each.name in assigned):
            for parameter in (each for each in ast.walk(own.args) if isinstance(each, ast.arg)):
                parameter.annotation = None
            own.args.defaults = [ast.Constant(None) for _ in own.args.defaults]
            own.args.kw_defaults = [each and ast.Constant(None) for each in own.args.kw_defaults]
            probe["definition"] = f"def own({ast.unparse(own.args)}): ..."
    elif finding["message"].startswith("In vLLM"):
        calls = (each for each in nodes if isinstance(each, ast.Call))
        for call in (
            each for each in calls if each in here or any(one in here for one in (*each.keywords, *each.args))
        ):
            gives_self = [getattr(each, "id", "") for each in call.args[:1]] == ["self"]
            keywords = [each.arg for each in call.keywords if each.arg]
            probe |= {"count": len(call.args), "keywords": keywords, "gives_self": gives_self}
            break  # The outermost, of ``super().f()``.
    return probe


def _errors(findings: list[dict[str, Any]], release: str) -> list[str]:
    extra = {} if release == _TARGET else {"PYTHONPATH": f"{source_tree(release)}:{_installed('gguf==0.19.0')}"}
    engine = "mid" if Version(release) < Version("0.16") else "official"
    with (
        tempfile.NamedTemporaryFile("w") as file,
        engines.environment(engine, active=release == _TARGET, extra=extra) as variables,
    ):
        json.dump([_probe(each, release) for each in findings], file)
        file.flush()
        command = ["unshare", "-n", engines.python(engine), Path(__file__).with_name("probes.py"), file.name]
        done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=600)
    if "\nRESULT " not in done.stdout:
        raise SystemExit(done.stderr[-2000:])
    errors: list[str] = json.loads(done.stdout.rpartition("\nRESULT ")[2].splitlines()[0])["errors"]
    return errors


def measure(clients: tuple[str, ...]) -> dict[str, str]:
    figures = {}
    for client in clients:
        report = _report(client)
        findings = [each for each in report["findings"] if each["fails"] and not each["guarded"]]
        release = next((each["vllm"]["release"] for each in report["dates"]), None)
        confirmed = 0
        if findings and release not in (None, "current"):
            for each, then, now in zip(findings, _errors(findings, release), _errors(findings, _TARGET), strict=True):
                confirmed += bool(now and not then)
                where = f"{Path(each['path']).name}:{each['line']} {each['name'].rpartition(':')[2]}"
                print(f"{where}\n    {release}: {then or 'works'}\n    {_TARGET}: {now or 'works'}", file=sys.stderr)
        figures[f"{client}, written for {release}"] = f"{confirmed} of {len(findings)}"
    return figures


if __name__ == "__main__":
    print("RESULT", json.dumps(measure(tuple(sys.argv[1:]) or (*TUNED, *HELD_OUT))))
