"""What aliasing costs a process that never imports vLLM, beside six, wrapt and setuptools' distutils shim."""

from __future__ import annotations

import compileall
import importlib.util
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

RUNS = 41
PEERS = ("aliasing", "six", "wrapt", "_distutils_hack")

_IMPORT = "import time; start = time.perf_counter(); import {}; print(time.perf_counter() - start)"
_FINDERS = """
import sys, timeit, six, wrapt, aliasing
wrapt.register_post_import_hook(print, "never_imported")
names = ("aliasing", "six", "wrapt")
finders = [next(f for f in sys.meta_path if type(f).__module__.startswith(name)) for name in names]
timers = [timeit.Timer("find('numpy.linalg', None, None)", globals={"find": finder.find_spec}) for finder in finders]
print(*map(min, zip(*([timer.timeit(20000) / 20000 for timer in timers] for _ in range(30)))))
"""


def measure() -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        python = _bare_environment(Path(folder))

        def run(code: str) -> list[float]:
            output = subprocess.run([python, "-I", "-c", code], capture_output=True, text=True, check=True).stdout
            return [float(word) for word in output.split()]

        names = (*PEERS, "logging")
        samples = [[run(_IMPORT.format(name))[0] for name in names] for _ in range(RUNS)]
        times = {
            name: statistics.median(column) for name, column in zip(names, zip(*samples, strict=True), strict=True)
        }
        ours, six, wrapt = run(_FINDERS)
    return {
        **{f"import {name}, ms": seconds * 1e3 for name, seconds in times.items()},
        "import aliasing / import six": times["aliasing"] / times["six"],
        "unrelated import: aliasing's finder, ns": ours * 1e9,
        "unrelated import: six's finder, ns": six * 1e9,
        "unrelated import: wrapt's finder, ns": wrapt * 1e9,
        "unrelated import: aliasing / six": ours / six,
    }


def _bare_environment(folder: Path) -> Path:
    """Only the packages themselves, compiled: no .pth file has imported anything for them."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    (packages,) = folder.glob("lib/python*/site-packages")
    for name in PEERS:
        spec = importlib.util.find_spec(name)
        assert spec and spec.origin, f"{name} is not installed"
        if spec.submodule_search_locations:
            shutil.copytree(Path(spec.origin).parent, packages / name)
        else:
            shutil.copy(spec.origin, packages)
    compileall.compile_dir(packages, quiet=1)
    return folder / "bin" / "python"
