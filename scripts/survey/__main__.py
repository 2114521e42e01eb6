"""Regenerate the catalog from the sources of vLLM's releases: ``python -m scripts.survey``."""

from __future__ import annotations

import argparse
import gc
import sqlite3
import sys
from collections.abc import Sequence
from pathlib import Path

from packaging.version import Version

from aliasing.plan.calls import common_start
from aliasing.survey.files import path_of, read_releases
from aliasing.survey.overrides import read_overrides
from aliasing.tools.errors import CommandError
from scripts.survey.build import build
from scripts.survey.resuming import Kept

OLDEST = "0.6.3"


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m scripts.survey", description="Regenerate the catalog.")
    parser.add_argument("--since", metavar="VERSION", default=OLDEST, help="the first release (default: %(default)s)")
    parser.add_argument("--until", metavar="VERSION", help="the last release (default: the newest)")
    parser.add_argument("--from", dest="start", metavar="VERSION", help="match afresh from this release on")
    parser.add_argument("--out", metavar="DIR", type=Path, help="write here, and leave the shipped catalog alone")
    arguments = parser.parse_args(argv)
    try:
        _survey(arguments.since, arguments.until, arguments.start, arguments.out)
    except (CommandError, OSError, sqlite3.Error) as error:
        print(f"scripts.survey: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("scripts.survey: interrupted; what was downloaded and parsed is kept", file=sys.stderr)
        return 2
    return 0


def _survey(since: str, until: str | None, start: str | None, out: Path | None) -> None:
    try:
        from scripts.survey import fetch
    except ModuleNotFoundError as error:
        raise CommandError(f"{error}; install the dev extra") from error
    published = fetch.published_versions()
    until = until or max(published, key=Version, default=since)
    for version in (since, until, start or since):
        if version not in published:
            raise CommandError(f"vllm has no release {version}")
    if Version(since) > Version(until):
        raise CommandError(f"{until} is older than {since}")
    versions = published[published.index(since) : published.index(until) + 1]

    def tree_of(version: str) -> Path:
        print(f"[{versions.index(version) + 1}/{len(versions)}] vllm {version}", file=sys.stderr)
        return fetch.source_tree(version)

    kept = _kept(versions, start, out)
    if kept:
        print(f"Keeping what the catalog says up to {kept.release}; --from goes further back.", file=sys.stderr)
    build(versions, tree_of, read_overrides(), out, kept)
    print(f"The catalog covers vllm {since} to {until}.", file=sys.stderr)


def _kept(versions: list[str], start: str | None, out: Path | None) -> Kept | None:
    """As much as there is, but the last step is always taken afresh, so that a new override for it has its effect."""
    data_dir = out if out and path_of(out, "releases").exists() else None
    known = [release.version for release in read_releases(data_dir)]
    shared = versions[: min(common_start(known, tuple(versions)), max(len(versions) - 1, 1))]
    if start in shared:
        shared = shared[: shared.index(start) + 1]
    return Kept(data_dir, shared[-1]) if len(shared) > 1 else None


if __name__ == "__main__":
    gc.set_threshold(200_000)  # millions of small objects and next to no cycles: collecting would double the time
    sys.exit(main())
