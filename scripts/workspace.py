"""The virtual environment that the demo and the tests run in, made on first use."""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"


def prepare() -> Path:
    """Install this checkout and its development tools, unless that has been done. Returns the environment's Python."""
    python, stamp = VENV / "bin" / "python", VENV / "setup.cfg.installed"
    wanted = (ROOT / "setup.cfg").read_text()
    if not stamp.exists() or stamp.read_text() != wanted:
        print(f"Setting up {VENV}", flush=True)
        subprocess.run([sys.executable, "-m", "venv", VENV], check=True)
        subprocess.run([python, "-m", "pip", "install", "--editable", f"{ROOT}[dev]"], check=True)
        stamp.write_text(wanted)
    return python


def run(*arguments: str) -> int:
    return subprocess.run([prepare(), *arguments], cwd=ROOT).returncode
