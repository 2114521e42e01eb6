"""Activates aliasing in a child process, then runs the sitecustomize that this one shadows.

Any interpreter may inherit this folder on its PYTHONPATH, so the syntax here suits Python 2 as well.
"""

import os
import sys


def _activate(package):
    # type: (str) -> None
    """Import the interpreter's own copy of aliasing if it has one, and otherwise the copy that we belong to."""
    from importlib.machinery import PathFinder

    class Fallback:
        @staticmethod
        def find_spec(name, path=None, target=None):
            # type: (str, object, object) -> importlib.machinery.ModuleSpec | None
            return PathFinder.find_spec(name, [os.path.dirname(package)]) if name == "aliasing" else None

    # A folder named aliasing with no __init__.py, such as a clone, is not a copy.
    found = PathFinder.find_spec("aliasing")
    sys.meta_path.insert(0 if found is not None and found.origin is None else len(sys.meta_path), Fallback)
    try:
        __import__("aliasing")
    finally:
        sys.meta_path.remove(Fallback)


def _main():
    # type: () -> None
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != here]
    this = sys.modules.pop("sitecustomize")
    try:
        if sys.version_info >= (3, 10):  # noqa: UP036
            _activate(os.path.dirname(here))
    finally:
        try:
            __import__("sitecustomize")
        except ImportError as error:
            if getattr(error, "name", str(error).split()[-1]) != "sitecustomize":
                raise
        finally:
            sys.modules.setdefault("sitecustomize", this)


TYPE_CHECKING = False
if TYPE_CHECKING:
    import importlib.machinery  # noqa: F401

_main()
