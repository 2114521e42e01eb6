"""Measures aliasing beside its peers, all in one run. Give names to run only some. docs/figures.md has the method."""

from __future__ import annotations

import functools
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks import start_up
from scripts import engines
from scripts.survey.fetch import source_tree
from tests.support.engine import EAGER, PROGRAMS
from tests.support.model_files import ship

HERE = Path(__file__).parent


def _result(done: subprocess.CompletedProcess[str]) -> dict[str, Any]:
    if done.returncode != 0:
        raise SystemExit(done.stdout[-4000:])
    result: dict[str, Any] = json.loads(done.stdout.rpartition("RESULT ")[2].splitlines()[0])
    return result


def _in_engine(name: str, *arguments: str, active: bool = True, path: str = "", on: str = "new") -> dict[str, Any]:
    extra = {"PYTHONPATH": f"{PROGRAMS}:{path}".rstrip(":"), **(EAGER if name == "recall" else {})}
    return _result(engines.run(on, [HERE / f"{name}.py", *arguments], active=active, extra=extra, timeout=1200))


def _imports() -> dict[str, Any]:
    plain = _in_engine("imports", "--plain", active=False)
    runs = [_in_engine("imports", active=False) for _ in range(5)]
    extra = {module for run in runs for module in run.pop("modules")} - set(plain["modules"])
    medians = {label: statistics.median(run[label] for run in runs) for label in runs[0]}
    return {"from vllm import LLM: extra vLLM modules": len(extra), **medians}


def _recall() -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        models = Path(scratch, "old_models")
        models.mkdir()
        ship([path.stem for path in source_tree("0.10.2").glob("vllm/model_executor/models/[a-z]*.py")], models)
        return _in_engine("recall", str(models), path=f"{engines.build('clients')}:{engines.build('trainers')}")


def _dating() -> dict[str, Any]:
    return _in_engine("dating", str(source_tree("4.6.0", "ms-swift", "swift") / "swift"), active=False)


def _here(name: str) -> dict[str, Any]:
    return _result(subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], stdout=subprocess.PIPE, text=True))


BENCHMARKS = {
    "start_up": start_up.measure,
    "imports": _imports,
    "first_import": lambda: _in_engine("first_import", active=False),
    "dating": _dating,
    "generation": lambda: _in_engine("generation"),
    "calls": lambda: _in_engine("calls"),
    **{name: functools.partial(_in_engine, "features", name) for name in ("updates", "processors")},
    "layouts": lambda: _in_engine("features", "layouts", on="official"),
    "record": lambda: _in_engine("record", active=False),
    "audit": lambda: _in_engine("audit"),
    "audit_real": lambda: _in_engine("audit", "--real"),
    "server": lambda: _in_engine("server", active=False),
    "check": lambda: _here("check"),
    "growth": lambda: _here("growth"),
    "first_miss": lambda: _here("first_miss"),
    "precision": lambda: _here("precision"),
    "recall": _recall,
    "compare": lambda: _here("compare"),
    "replay_memory": lambda: _here("replay_memory"),
    "calibration": lambda: _here("calibration"),
}

for name in sys.argv[1:] or BENCHMARKS:
    if name not in BENCHMARKS:
        raise SystemExit(f"{name} is not one of: {', '.join(BENCHMARKS)}")
    print(name, flush=True)
    for label, value in BENCHMARKS[name]().items():
        print(f"  {label:<64}{value:.3g}" if isinstance(value, float) else f"  {label:<64}{value}", flush=True)
