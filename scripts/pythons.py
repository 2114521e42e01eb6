"""Runs the import tests on each supported Python other than this one."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from pathlib import Path

from scripts.engines import CACHE, ROOT

SUPPORTED = ("3.10", "3.11", "3.12", "3.13")
SUITE = ("tests/imports", "tests/patching", "tests/activation", "tests/auditing")


def find(version: str) -> Path:
    """From pyenv, from PATH, or else from conda-forge."""
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    if installed := next(pyenv.glob(f"versions/{version}.*/bin/python"), None) or shutil.which(f"python{version}"):
        return Path(installed)
    prefix = CACHE / f"python{version}"
    if not prefix.exists():
        subprocess.run(
            ["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", f"python={version}"], check=True
        )
    return prefix / "bin" / "python"


def main() -> int:
    status = 0
    for version in SUPPORTED:
        if version != "{}.{}".format(*sys.version_info):
            print(f"Python {version}", flush=True)
            variables = {**os.environ, "TEST_PYTHON": str(find(version))}
            command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *SUITE]
            status |= subprocess.run(command, cwd=ROOT, env=variables).returncode
    return status


if __name__ == "__main__":
    sys.exit(main())
