"""Take in vLLM's next release, and list what needs a person. It exits 1 if anything does, and 2 if it cannot run."""

from __future__ import annotations

import argparse
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from aliasing.catalog.store import Catalog
from aliasing.tools.errors import CommandError
from scripts import engines
from scripts.release import checks, review
from scripts.survey import fetch

#: A title, and the lines under it.
Section = tuple[str, list[str]]

_ENGINE_TESTS = [f"tests/engines/test_{name}.py" for name in ("cases", "doctor", "examples")]


def take_in(release: str) -> Iterator[Section]:
    is_new = not Catalog().knows(release)
    problems = [
        problem for name in (release, f"official-{release}") for problem in _step("scripts.engines", "build", name)
    ]
    yield "Engines that could not be built, so that nothing has run on them", problems
    if is_new and not problems:
        yield from _programs(release, "Today, with the release unseen", is_refusal_fine=True)

    if is_new and (failed := _step("scripts.survey", "--until", release) + _step("scripts.days")):
        raise CommandError(failed[0])
    catalog = Catalog()
    before = catalog.releases[int(catalog.rank(release)) - 1].version
    yield "Fixes whose target has changed", list(review.changed_shapes(catalog, before, release))
    yield "Names that clients import, and that have no successor", list(review.lost_names(catalog, before, release))
    yield "Renames to confirm", list(review.renames(catalog, before, release))
    yield "Changes to declare", _failed_tests("--long", "tests/changes", "tests/survey/test_shipped.py")
    if not problems:
        yield from _programs(release, "With the new catalog", is_refusal_fine=False)
        yield "Tests that fail on the published wheel", _failed_tests("--engines=official", *_ENGINE_TESTS)
        yield "Published plugins", _step("scripts.ecosystem", f"official-{release}")


def _programs(engine: str, when: str, *, is_refusal_fine: bool) -> Iterator[Section]:
    yield f"{when}: current code is not left alone", checks.current_program(engine)
    fine, outcomes = ("same", "refused") if is_refusal_fine else ("same",), checks.old_programs(engine).items()
    yield (
        f"{when}: old programs",
        [f"{name} ({kind}): {detail}" for name, (kind, detail) in outcomes if kind not in fine],
    )


def _run(*arguments: str) -> subprocess.CompletedProcess[str]:
    """In a fresh interpreter, which reads the catalog as it is now."""
    print("python -m", *arguments, file=sys.stderr, flush=True)
    command = [sys.executable, "-m", *arguments]
    done = subprocess.run(command, cwd=engines.ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    print(done.stdout, file=sys.stderr, flush=True)
    return done


def _step(*arguments: str) -> list[str]:
    """Its last line, if it fails."""
    done = _run(*arguments)
    return [f"`{' '.join(arguments)}`: {done.stdout.strip().rpartition(chr(10))[2]}"] if done.returncode else []


def _failed_tests(*arguments: str) -> list[str]:
    done = _run("pytest", "-q", "-rfE", *arguments)
    failed = re.findall(r"(?m)^(?:FAILED|ERROR) (.*)", done.stdout)
    return failed or [f"pytest exited with {done.returncode}"] * bool(done.returncode)


def report(release: str, sections: list[Section]) -> str:
    """In Markdown."""
    parts = [f"## {title}\n\n" + "".join(f"- {line}\n" for line in lines) for title, lines in sections if lines]
    return "\n".join([f"# vLLM {release}\n", *(parts or ["Nothing needs a person.\n"])])


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m scripts.release", description=__doc__)
    parser.add_argument(
        "--again", action="store_true", help="run the checks even if the catalog has the newest release"
    )
    parser.add_argument("--out", metavar="FILE", type=Path, help="write the list here too")
    options = parser.parse_args()
    try:
        release = fetch.published_versions()[-1]
        if Catalog().knows(release) and not options.again:
            print(f"The catalog has the newest release, {release}.")
            return 0
        sections = list(take_in(release))
    except CommandError as error:
        print(f"scripts.release: {error}", file=sys.stderr)
        return 2
    print(text := report(release, sections))
    if options.out:
        options.out.write_text(text, encoding="utf-8")
    return int(any(lines for _, lines in sections))


if __name__ == "__main__":
    sys.exit(main())
