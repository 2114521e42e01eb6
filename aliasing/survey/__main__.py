"""Regenerate the catalog from the sources of vLLM's releases: ``python -m aliasing.survey``."""

from __future__ import annotations

import argparse
import gc
import sqlite3
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from packaging.version import Version

from aliasing.survey.build import build
from aliasing.survey.errors import SurveyError
from aliasing.survey.overrides import read_overrides

OLDEST = "0.6.3"


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m aliasing.survey", description="Regenerate the catalog.")
    parser.add_argument("--since", metavar="VERSION", default=OLDEST, help="the first release (default: %(default)s)")
    parser.add_argument("--until", metavar="VERSION", help="the last release (default: the newest)")
    parser.add_argument("--out", metavar="DIR", type=Path, help="write here, and leave the shipped catalog alone")
    arguments = parser.parse_args(argv)
    try:
        build(_trees(arguments.since, arguments.until), read_overrides(), arguments.out)
    except (SurveyError, OSError, sqlite3.Error) as error:
        print(f"aliasing.survey: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("aliasing.survey: interrupted; the next run takes up from here", file=sys.stderr)
        return 2
    return 0


def _trees(since: str, until: str | None) -> Iterator[tuple[str, Path]]:
    try:
        from aliasing.survey import fetch
    except ModuleNotFoundError as error:
        raise SurveyError(f"{error}; install the dev extra") from error
    published = fetch.published_versions()
    until = until or published[-1]
    for version in (since, until):
        if version not in published:
            raise SurveyError(f"vllm has no release {version}")
    if Version(since) > Version(until):
        raise SurveyError(f"{until} is older than {since}")
    versions = published[published.index(since) : published.index(until) + 1]
    for number, version in enumerate(versions, 1):
        print(f"[{number}/{len(versions)}] vllm {version}", file=sys.stderr)
        yield version, fetch.source_tree(version)


if __name__ == "__main__":
    gc.set_threshold(200_000)  # millions of small objects and next to no cycles: collecting would double the time
    sys.exit(main())
