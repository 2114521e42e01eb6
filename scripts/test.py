"""Set up what is needed, and run the quick tests and those on vLLM 0.32.0. Any arguments go to pytest instead.

It leaves out the sweep of model files and calls, which takes as long as all the rest.
"""

import sys

from scripts import workspace

if __name__ == "__main__":
    sys.exit(
        workspace.run("-m", "pytest", *(sys.argv[1:] or ["--engines=new", "--ignore=tests/engines/test_calls.py"]))
    )
