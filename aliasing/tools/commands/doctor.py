"""``aliasing doctor``. Running it imports aliasing, so everything is asked of fresh interpreters."""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from aliasing import environment
from aliasing.catalog.periods import INSTALLED
from aliasing.catalog.placing import is_fork
from aliasing.catalog.trees import InstalledTree
from aliasing.libraries import resolvers
from aliasing.patching.tracker import PatchRecord
from aliasing.tools.commands.doctor_packages import describe_packages
from aliasing.tools.commands.doctor_requirements import Installed
from aliasing.tools.commands.pth import pth_path
from aliasing.tools.errors import CommandError

if TYPE_CHECKING:
    from aliasing.tools.commands.doctor_conflicts import Violation

JSON_VERSION = 1

_TIMEOUT = 900

# It must look before it imports anything. The answer goes to a file, since vLLM logs to standard output.
_PROBE = """
import sys
active = getattr(sys.modules.get("aliasing.hook"), "HOOK", None) in sys.meta_path
del sys.path[: sys.path[:1] == [""]]
from aliasing.tools.commands.doctor_probe import probe
probe(sys.argv[1], active)
"""


class Diagnosis(NamedTuple):
    active: bool
    activation: str  # how, or why not
    vllm: dict[str, Any] | None
    patches: list[PatchRecord]
    problems: list[str]
    packages: list[dict[str, Any]]
    requirements: list[Violation]


def doctor(as_json: bool) -> int:
    diagnosis = _diagnose()
    if as_json:
        tables = {key: [row._asdict() for row in getattr(diagnosis, key)] for key in ("patches", "requirements")}
        print(json.dumps({"version": JSON_VERSION, **diagnosis._asdict(), **tables}, indent=2))
    else:
        _print(diagnosis)
    return 1 if diagnosis.problems else 0


def _diagnose() -> Diagnosis:
    fresh = _ask_fresh_interpreter()
    activation = _how(fresh) if fresh["active"] else _why_not(fresh)
    patches = [PatchRecord(*record) for record in fresh["patches"]]
    problems = [] if fresh["active"] else [f"aliasing is not active: {activation}"]
    problems += environment.problems() + fresh["errors"]
    problems += [
        f"{patch.name} is {patch.state}: {patch.reason}"
        for patch in patches
        if patch.state in ("failed", "refusing", "overwritten")
    ]
    packages, mistakes = describe_packages()
    vllm, violated = _describe_vllm(), _violations()
    problems += mistakes + [str(each) for each in violated if each.verdict == "conflict"]
    if vllm is None:
        problems.append("vLLM is not installed for this Python")
    return Diagnosis(fresh["active"], activation, vllm, patches, problems, packages, violated)


def _violations() -> list[Violation]:
    if not find_spec("packaging"):  # vLLM and transformers both require it, so neither is installed.
        return []
    from aliasing.tools.commands.doctor_conflicts import violations

    return violations(Installed())


def _ask_fresh_interpreter() -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        answer = Path(scratch, "answer.json")
        command = [sys.executable, "-c", _PROBE, str(answer)]
        try:
            done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=_TIMEOUT)
        except subprocess.TimeoutExpired as error:
            raise CommandError(f"a fresh interpreter did not finish importing vLLM in {_TIMEOUT} s") from error
        if not answer.exists():
            last = (done.stderr.strip().splitlines() or [f"exit status {done.returncode}"])[-1]
            raise CommandError(f"a fresh interpreter failed: {last}")
        fresh: dict[str, Any] = json.loads(answer.read_text())
        return fresh


def _how(fresh: dict[str, Any]) -> str:
    if pth_path().exists():
        return f"through {pth_path()}"
    if fresh["inherited"]:
        return "through `aliasing run`, or a parent process that imported aliasing"
    return f"through {fresh['sitecustomize']}" if fresh["sitecustomize"] else "through a start-up file"


def _why_not(fresh: dict[str, Any]) -> str:
    if environment.is_off():
        return "ALIASING is off"
    loaded = fresh["sitecustomize"]
    for entry in fresh["path"]:
        spec = PathFinder.find_spec("sitecustomize", [entry])
        if spec and spec.origin and spec.origin != loaded and b"aliasing" in Path(spec.origin).read_bytes():
            return f"{loaded} shadows {spec.origin}, and only one sitecustomize is loaded; run `aliasing install`"
    return "it is installed, but nothing imports it at start-up; run `aliasing install`, or use `aliasing run`"


def _describe_vllm() -> dict[str, Any] | None:
    tree = InstalledTree.find()
    if tree is None:
        return None
    release, known, _ = resolvers.for_install(tree).position
    catalog = "learned" if release == INSTALLED else "known" if known else "unknown"
    return {
        "version": tree.version,
        "path": tree.directory,
        "catalog": catalog,
        "nearest": None if release == INSTALLED else release,
    }


def _dated(release: str, source: str) -> str:
    return f"{release}, since {source}" if release else "not dated"


def _print(diagnosis: Diagnosis) -> None:
    print(f"aliasing  {'active, ' if diagnosis.active else 'NOT active: '}{diagnosis.activation}")
    if vllm := diagnosis.vllm:
        print(f"vLLM      {vllm['version']} in {vllm['path']}")
        catalog = {
            "known": "knows this release",
            "learned": "has learned this install",
            "unknown": f"does not know it (the nearest is {vllm['nearest']}); moved names are looked for as needed",
        }
        is_unseen = vllm["catalog"] == "known" and is_fork(vllm["version"])
        print(f"catalog   {catalog[vllm['catalog']]}" + ", but not this fork of it" * is_unseen)
    else:
        print("vLLM      not installed")
    if diagnosis.packages:
        print("\nWritten for:")
    for each in diagnosis.packages:
        print(f"  {each['package'] or 'all code'}: {_dated(each['release'], each['source'])}")
        print(f"    transformers: {_dated(each['transformers'], each['transformers_source'])}")
        if each["restored"]:
            print(f"    restored: {', '.join(each['restored'])}")
    if diagnosis.requirements:
        print("\nRequirements that are not met:")
        for violation in sorted(diagnosis.requirements, key=lambda each: each.verdict):
            print(f"  {violation.verdict:<11}  {violation}")
    if diagnosis.patches:
        print("\nPatches:" if diagnosis.active else "\nPatches, as they would be if it were active:")
        width = max(len(patch.name) for patch in diagnosis.patches)
        for name, state, reason in dict.fromkeys(
            (patch.name, patch.state, patch.reason) for patch in diagnosis.patches
        ):
            print(f"  {name:<{width}}  {state:<11}  {reason}")
    print("\nProblems:" if diagnosis.problems else "\nNo problems.", *diagnosis.problems, sep="\n  ")
