"""Set up a real vLLM 0.32.0, and run a program written for 0.10.2 on it: without aliasing, and then with it."""

import sys
from pathlib import Path

from scripts import engines, workspace

EXAMPLE = workspace.ROOT / "examples" / "legacy" / "demo.py"


def main() -> int:
    engines.build("new")
    engines.build("clients")
    print(f"\n{EXAMPLE.relative_to(workspace.ROOT)} on vLLM 0.32.0, without aliasing:", flush=True)
    plain = engines.run("new", [EXAMPLE], active=False)
    print("   ", plain.stdout.splitlines()[-1])

    print("\nThe same file, with `import aliasing` in sitecustomize. vLLM takes a minute or two to start:", flush=True)
    quiet = {"VLLM_LOGGING_LEVEL": "ERROR", "TORCHDYNAMO_DISABLE": "1"}  # Compiling would need a C++ compiler.
    active = engines.run("new", [EXAMPLE], extra=quiet, timeout=1800)
    own = [line for line in active.stdout.splitlines() if line.startswith("    The capital")]
    print("", *own, sep="\n") if own else print(active.stdout)
    return 0 if plain.returncode != 0 and active.returncode == 0 else 1


if __name__ == "__main__":
    sys.exit(main() if Path(sys.prefix) == workspace.VENV else workspace.run("-m", "scripts.demo"))
