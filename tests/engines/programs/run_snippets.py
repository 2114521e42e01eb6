"""Usage: run_snippets.py IN OUT   Runs each snippet in a JSON list, with and without aliasing, and writes the outcomes.

An outcome is {"error": …} or {"value": …}: where the object that the snippet calls ``value`` was defined.
"""

import json
import os
import sys
from pathlib import Path


def describe(value):
    if isinstance(value, list | tuple):
        return [describe(each) for each in value]
    if isinstance(value, type(sys)):
        return value.__name__
    if isinstance(value, str | int | float | bool | None):
        return value
    named = value if hasattr(value, "__qualname__") else type(value)
    return f"{named.__module__}:{named.__qualname__}"


def outcome(snippet):
    namespace = {"__name__": "snippet"}
    try:
        exec(compile(snippet, "snippet", "exec", dont_inherit=True), namespace)
    except Exception as error:  # noqa: BLE001  (The error is the result.)
        return {"error": f"{type(error).__name__}: {error}"}
    return {"value": describe(namespace.get("value"))}


if __name__ == "__main__":
    import torch  # noqa: F401

    snippets = json.loads(Path(sys.argv[1]).read_text())
    children = []
    for mode in ("active", "plain"):
        if (pid := os.fork()) == 0:
            if mode == "active":
                import aliasing  # noqa: F401
            Path(f"{sys.argv[2]}.{mode}").write_text(json.dumps({each: outcome(each) for each in snippets}))
            os._exit(0)
        children.append(pid)
    sys.exit(any([os.waitpid(pid, 0)[1] for pid in children]))  # noqa: C419
