"""Loads published packages on an engine, with and without aliasing and with no network, and ranks what blocks them.

The exit status is 1 if a package fails with aliasing and no release is named, or fails only with aliasing, unless the
list says that it is known to.
"""

from __future__ import annotations

import argparse
import collections
import json
import re
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from scripts import engines
from scripts.ecosystem import installing

LOADS, REFUSED, FAILS = "loads", "refused", "fails"


class Outcome(NamedTuple):
    errors: dict[str, str]
    needs: list[str]

    @property
    def verdict(self) -> str:
        """Refused is where each error has the history."""
        has_history = all(re.search(r"(release|vLLM) \d+\.\d+", each) for each in self.errors.values())
        return LOADS if not self.errors else REFUSED if has_history else FAILS


def sweep(engine: str, folders: Mapping[str, Path], *, active: bool) -> dict[str, Outcome]:
    words = [str(word) for pair in folders.items() for word in pair]
    with tempfile.TemporaryDirectory() as home:  # Some packages write there as they load.
        extra = {"PYTHONPATH": str(engines.ROOT), "HOME": home, "XDG_CACHE_HOME": home}
        program = ["-m", "scripts.ecosystem.loading", *words]
        done = engines.run(engine, program, active=active, extra=extra, timeout=300 * len(words), generates=False)
    if done.returncode:
        raise SystemExit(done.stdout[-4000:])
    results = json.loads(done.stdout.rpartition("\nRESULT ")[2].splitlines()[0])
    return {
        name: Outcome({"its process": each["error"]}, []) if "error" in each else Outcome(**each)
        for name, each in results.items()
    }


def blocker(error: str) -> str:
    """The name that an error is about, or else the error."""
    if found := re.search(r"cannot import name '(\w+)' from '([\w.]+)'", error):
        return f"{found[2]}:{found[1]}"
    found = re.search(r"\b(vllm|transformers)(\.\w+)+(:[\w.]*\w)?", error)
    return found[0] if found else error[:100]


def ranking(outcomes: Mapping[str, Outcome]) -> list[tuple[str, list[str], str]]:
    """Each blocker with the packages that it blocks and one of its errors. What blocks most comes first."""
    blocked: dict[str, dict[str, str]] = collections.defaultdict(dict)
    for name, outcome in outcomes.items():
        for error in outcome.errors.values():
            blocked[blocker(error)][name] = error
    rows = ((what, list(errors), min(errors.values())) for what, errors in blocked.items())
    return sorted(rows, key=lambda row: (-len(row[1]), row[0]))


def is_fault(plain: Outcome, ours: Outcome) -> bool:
    return ours.verdict == FAILS or (plain.verdict == LOADS and ours.verdict != LOADS)


def lines(plain: Mapping[str, Outcome], ours: Mapping[str, Outcome]) -> Iterator[str]:
    yield f"{'package':<32}{'without':<9}{'with':<9}not tried, for want of"
    for name, outcome in ours.items():
        yield f"{name:<32}{plain[name].verdict:<9}{outcome.verdict:<9}{', '.join(outcome.needs)}".rstrip()
    for label, outcomes in (("Without", plain), ("With", ours)):
        loading = sum(each.verdict == LOADS for each in outcomes.values())
        yield f"\n{label} aliasing, {loading} of {len(outcomes)} load. What blocks the rest, and how many:"
        for what, names, error in ranking(outcomes):
            yield f"{len(names):>4}  {what}  ({', '.join(names)})"
            yield from [f"      {error[:400]}"] if outcomes is ours else []


def main() -> int:
    parser = argparse.ArgumentParser("python -m scripts.ecosystem", description=__doc__)
    parser.add_argument("engine", nargs="?", default="official", help=", ".join(engines.NAMES))
    parser.add_argument("pattern", nargs="?", type=re.compile, default="", help="only the packages that match")
    parser.add_argument("--list", type=Path, default=installing.LIST, help="a file like scripts/ecosystem/packages.txt")
    options = parser.parse_args()
    if not engines.recipe_of(options.engine) or not options.list.is_file():
        parser.error("there is no such engine, or no such list")
    wanted = {name: each for name, each in installing.listed(options.list).items() if options.pattern.search(name)}
    if not wanted:
        parser.error("no package of the list matches")
    folders = {name: folder for name, each in wanted.items() if (folder := installing.folder_of(each))}
    plain, ours = (sweep(options.engine, folders, active=active) for active in (False, True)) if folders else ({}, {})
    print(*lines(plain, ours), sep="\n")
    if missing := [name for name in wanted if name not in folders]:
        print(f"\nThese could not be installed from wheels: {', '.join(missing)}")
    known = installing.known_to_fail(options.list)
    faults = [name for name in ours if is_fault(plain[name], ours[name]) and name not in known]
    if faults:
        print(f"\nThese fail with no history, or only with aliasing: {', '.join(faults)}")
    return int(bool(missing or faults))


if __name__ == "__main__":
    sys.exit(main())
