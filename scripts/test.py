"""Set up what is needed, and run the quick tests and those on vLLM 0.32.0. Any arguments go to pytest instead.

It leaves out the sweeps of model files, calls and examples, which take longer than all the rest.
"""

import sys

from scripts import workspace

_SWEEPS = ["--ignore=tests/engines/test_calls.py", "--ignore=tests/engines/test_examples.py"]

if __name__ == "__main__":
    sys.exit(workspace.run("-m", "pytest", *(sys.argv[1:] or ["--engines=new", *_SWEEPS])))
