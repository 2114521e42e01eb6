"""Gives each case of a recorded program a file of its own, beside that of ``aliasing record``."""

import functools
import os
from pathlib import Path

from aliasing.tools.commands.record import prepared
from aliasing.tools.recording import file


def recorded(function=None, replays=None, greedy=False):
    """If OLD_RUNS names a folder, the case replays the file there that has its name, or the name ``replays``."""
    if function is None:
        return functools.partial(recorded, replays=replays, greedy=greedy)

    @functools.wraps(function)
    def case():
        path = str(Path(os.environ["ALIASING_RECORD"]).with_name(function.__name__))
        old = os.environ.get("OLD_RUNS") and os.path.join(os.environ["OLD_RUNS"], replays or function.__name__)
        with prepared(path, greedy, old, 100):
            file.current.cache_clear()
            result = function()
        file.current().end(0)
        return result

    return case


def cases(namespace):
    return [each for each in namespace.values() if hasattr(each, "__wrapped__") and each.__module__ == "__main__"]
