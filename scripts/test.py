"""Set up what is needed, and run the quick tests and those on vLLM 0.32.0. Any arguments go to pytest instead.

It leaves out the sweeps, which take longer than all the rest.
"""

import sys

from scripts import workspace

_SWEEPS = (
    *("applications", "audit", "calls", "ecosystem", "examples", "fix", "footprint", "models", "recent", "recording"),
    *("replay", "runners", "trainers", "unseen"),
)
_DEFAULT = ["--engines=new", *(f"--ignore=tests/engines/test_{name}.py" for name in _SWEEPS)]

if __name__ == "__main__":
    sys.exit(workspace.run("-m", "pytest", *(sys.argv[1:] or _DEFAULT)))
