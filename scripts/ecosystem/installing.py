"""The list of packages, and a folder for each."""

from __future__ import annotations

import hashlib
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from scripts import engines

LIST = Path(__file__).with_name("packages.txt")


def listed(path: Path = LIST) -> dict[str, list[str]]:
    """Each package's requirement, with all that is installed for it."""
    lines = (line.partition("#")[0].split() for line in path.read_text(encoding="utf-8-sig").splitlines())
    return {words[0]: words for words in lines if words}


def known_to_fail(path: Path = LIST) -> set[str]:
    """The packages whose comment begins with "fails:"."""
    return set(re.findall(r"(?m)^ *([^#\s]+)[^#\n]*# *fails:", path.read_text(encoding="utf-8-sig")))


def folder_of(requirements: list[str]) -> Path | None:
    """None if they cannot be installed. Only wheels are taken, since building one would run its code with a network."""
    digest = hashlib.sha256(repr([*requirements, sys.version_info[:2]]).encode()).hexdigest()[:16]
    folder = engines.CACHE / "ecosystem" / digest
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            options = ("--quiet", "--python", sys.executable, "--no-deps", "--only-binary=:all:")
            try:
                engines.uv("pip", "install", *options, f"--target={scratch}/new", "--", *requirements)
            except subprocess.CalledProcessError:
                return None
            Path(scratch, "new").rename(folder)
    return folder
