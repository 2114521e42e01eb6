"""Set up what is needed, and run the quick tests and those on vLLM 0.32.0. Any arguments go to pytest instead."""

import sys

from scripts import workspace

if __name__ == "__main__":
    sys.exit(workspace.run("-m", "pytest", *(sys.argv[1:] or ["--engines=new"])))
