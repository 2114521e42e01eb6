"""Brings everything that is generated from vLLM's sources up to its newest release."""

import subprocess
import sys

from scripts.workspace import ROOT

# Each after the first reads the catalog.
STEPS = (
    "aliasing.survey",
    "aliasing.tools.analysis.member_survey",
    "scripts.parameters",
    "scripts.signatures",
    "scripts.verdict_table",
)

if __name__ == "__main__":
    for step in STEPS:
        print(f"python -m {step}", flush=True)
        if status := subprocess.run([sys.executable, "-m", step], cwd=ROOT).returncode:
            sys.exit(status)
