"""``aliasing install`` and ``aliasing uninstall``: one ``.pth`` file in site-packages."""

from __future__ import annotations

import subprocess
import sys
import sysconfig
from pathlib import Path

from aliasing.runtime.storage import write_atomically
from aliasing.tools.errors import CommandError

# These files run in name order, and an editable install's must have put the package on the path by then.
FILE_NAME = "zz_aliasing.pth"
_MARK = "# aliasing activation, format "

# If the package has been removed, the line must do nothing. It asks the finders: importlib.util is slow to import.
CONTENT = (
    f"{_MARK}1. `aliasing uninstall` removes this file.\n"
    "import sys; any(getattr(finder.find_spec('aliasing', None), 'origin', None)"
    " for finder in sys.meta_path if hasattr(finder, 'find_spec')) and __import__('aliasing')\n"
)


def pth_path() -> Path:
    return Path(sysconfig.get_path("purelib"), FILE_NAME)


def install() -> int:
    path = pth_path()
    if not _is_installed():
        raise CommandError(
            "aliasing is not installed in this environment, only found from here; run `pip install .` first"
        )
    if not (_is_there(path) and path.read_text(errors="replace") == CONTENT):
        try:
            # Every interpreter that starts reads this folder, so none may meet half a file.
            write_atomically(path, CONTENT.encode(), mode=0o644)
        except OSError as error:
            raise CommandError(
                f"cannot write to {path.parent} ({error.strerror}). Run this as its owner, or start programs with "
                "`aliasing run`, or put `import aliasing` in a sitecustomize.py on PYTHONPATH."
            ) from error
    print(f"aliasing is active in every Python process of this environment, through {path}")
    return 0


def _is_installed() -> bool:
    """Whether an interpreter finds it that starts elsewhere, and without PYTHONPATH."""
    probe = "import sys; del sys.path[: sys.path[0] == '']; from aliasing import hook"
    return subprocess.run([sys.executable, "-E", "-c", probe], capture_output=True).returncode == 0


def uninstall() -> int:
    path = pth_path()
    if not _is_there(path):
        print(f"nothing to remove: there is no {path}")
        return 0
    try:
        path.unlink()
    except OSError as error:
        raise CommandError(
            f"cannot remove {path} ({error.strerror}). Run this as its owner, or set ALIASING=off."
        ) from error
    print(f"removed {path}")
    return 0


def _is_there(path: Path) -> bool:
    if path.exists() and not path.read_text(errors="replace").startswith(_MARK):
        raise CommandError(f"{path} was not written by aliasing, so it is left alone")
    return path.exists()
