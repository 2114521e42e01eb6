"""Virtual environments with aliasing really installed."""

import shutil
import subprocess
import sys

from tests.support.sandbox import ROOT


def make_venv(path, python=sys.executable):
    """A bare environment: returns its Python and its site-packages."""
    subprocess.run([python, "-m", "venv", "--without-pip", path], check=True)
    (packages,) = path.glob("lib/python*/site-packages")
    return path / "bin" / "python", packages


def copy_package(packages):
    """As good as an install, for tests that are not about packaging."""
    shutil.copytree(ROOT / "aliasing", packages / "aliasing")
