"""How often ``aliasing compare`` errs in bfloat16. Usage: python -m benchmarks.calibration [FOLDER]

SmolLM2 is recorded on the old engine, and replayed on the new one as it is and with faults. Each trial compares a
random draw of the requests: once as recorded, and once without what the workers noted of the model, as in format 2.
Recordings that the folder already has are used again.
"""

from __future__ import annotations

import contextlib
import json
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

from aliasing.tools.comparing import comparison
from aliasing.tools.comparing.index import Recording
from aliasing.tools.recording import file
from scripts import engines
from tests.support.engine import PROGRAMS

_RUNS = {"old": "old", "rounding": "old", **dict.fromkeys(("new", "rotary", "lost", "scale", "unapplied"), "new")}
#: For each case: the run on the new engine, and the part of the program that requests are drawn from.
_CASES = {
    "correct, chats": ("new", "chats"),
    "correct, plain text": ("new", "texts"),
    "correct, with an adapter": ("new", "adapter"),
    "correct, after an update": ("new", "updated"),
    "halved rotary base, chats": ("rotary", "chats"),
    "halved rotary base, plain text": ("rotary", "texts"),
    "lost adapter": ("lost", "adapter"),
    "lost update": ("lost", "updated"),
    "attention scaled by 0.9, chats": ("scale", "chats"),
    "attention scaled by 0.9, plain text": ("scale", "texts"),
    "adapter loaded, and its kernel skipped": ("unapplied", "adapter"),
}
_TRIALS, _SIZES = 500, (4, 16)


def _record(folder: Path, name: str) -> list[file.Entry]:
    if not (folder / name).exists():
        replay = [] if name == "old" else ["--replay", folder / "old"]
        program = engines.python(_RUNS[name]), Path(__file__).with_name("calibration_runs.py"), "bfloat16", name
        command = "-m", "aliasing", "record", *replay, folder / name, *program
        done = engines.run(_RUNS[name], command, active=False, extra={"PYTHONPATH": str(PROGRAMS)}, timeout=1800)
        if done.returncode:
            raise SystemExit(done.stdout[-4000:])
    entries = list(map(json.loads, (folder / name).read_text().splitlines()[1:]))
    if name == "rounding":  # It has the truncating kernels, and does not use them.
        return [{**each, "truncate": False} if each["kind"] == "kernels" else each for each in entries]
    return entries


def _origin(request: file.Entry) -> int:
    return int(request["replays"][1] if "replays" in request else request["arrival"])


def _parts(old: list[file.Entry]) -> dict[str, list[int]]:
    found: dict[str, list[int]] = {"chats": [], "texts": [], "adapter": [], "updated": []}
    is_updated = False
    for each in old:
        is_updated |= each["kind"] == "weights" and each["changed"] > 0
        if each["kind"] == "request":
            base = "chats" if each["prompt_text"].startswith("<|im_start|>") else "texts"
            found["updated" if is_updated else "adapter" if each["lora"] else base].append(_origin(each))
    return found


def _compare(folder: Path, runs: tuple[list[file.Entry], ...], drawn: set[int]) -> comparison.Comparison:
    paths = [str(folder / name) for name in ("first", "second")]
    for path, entries in zip(paths, runs, strict=True):
        file.create(path, len(drawn), replay="index")
        kept = [each for each in entries if each["kind"] != "request" or _origin(each) in drawn]
        with open(path, "a") as out:
            out.writelines(json.dumps(each) + "\n" for each in kept)
        with contextlib.closing(file.Recording(path)) as recording:
            recording.end(0)
    with open(paths[0], "rb") as first, open(paths[1], "rb") as second:
        return comparison.compare(Recording(paths[0], first), Recording(paths[1], second))


def _rates(folder: Path, runs: tuple[list[file.Entry], ...], requests: list[int]) -> str:
    """For each size of a draw, the percentages that agree, cannot tell and differ."""
    draws, rates = random.Random(0), []
    for size in _SIZES:
        verdicts = Counter(_compare(folder, runs, set(draws.sample(requests, size))).verdict for _ in range(_TRIALS))
        shares = (f"{100 * verdicts[name] / _TRIALS:g}" for name in ("agree", "cannot tell", "differ"))
        rates.append(f"{size}: {' / '.join(shares)}")
    return ", ".join(rates)


def measure(folder: Path) -> dict[str, str]:
    runs = {name: _record(folder, name) for name in _RUNS}
    bare = {name: [each for each in run if each["kind"] not in ("model", "adapters")] for name, run in runs.items()}
    parts, found = _parts(runs["old"]), {}
    for old, kernels in (("rounding", "rounding"), ("old", "truncating")):
        for case, (new, part) in _CASES.items():
            whole = _compare(folder, (bare[old], bare[new]), set(parts[part]))
            rates = (_rates(folder, (each[old], each[new]), parts[part]) for each in (runs, bare))
            found[f"{kernels}: {case}"] = "size {:.3f}; {}; as format 2, {}".format(whole.numbers.size, *rates)
    return found


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print("RESULT", json.dumps(measure(Path(sys.argv[1] if sys.argv[1:] else scratch))))
