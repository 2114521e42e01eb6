"""Runs programs on a real engine."""

import json
import os

from scripts import engines

LEGACY = engines.ROOT / "examples" / "legacy"
PROGRAMS = engines.ROOT / "tests" / "engines" / "programs"
DATA = engines.ROOT / "tests" / "data"
_GPU_RUNNER = engines.ROOT / "tests" / "support" / "gpu_runner"

#: What the legacy examples print on vLLM 0.10.2.
EXPECTED = json.loads((LEGACY / "expected.json").read_text())

#: Even with enforce_eager, the CPU builds spend most of a short run compiling their samplers.
EAGER = {"TORCHDYNAMO_DISABLE": "1"}

#: Each is the engine of the shorter name, with the GPU's model runner, asynchronous scheduling and a forked core.
GPU_RUNNERS = ("new-gpu", "newest-gpu")
NAMES = (*engines.NAMES, *GPU_RUNNERS)


def result_of(done):
    """The JSON that a program, which must have succeeded, printed after "RESULT "."""
    results = [line.partition("RESULT ")[2] for line in done.stdout.splitlines() if line.startswith("RESULT ")]
    assert done.returncode == 0 and results, f"exit status {done.returncode}\n{done.stdout[-12000:]}"
    return json.loads(results[-1])


class Engine:
    def __init__(self, name):
        self.name = name
        self.install = name.removesuffix("-gpu")
        self.version = engines.recipe_of(self.install).version
        self.has_gpu_runner = name != self.install
        #: Its column in docs/results.md.
        self.column = f"{self.version}, GPU's runner" if self.has_gpu_runner else self.version

    def run(self, *arguments, active=True, timeout=600, generates=True, **variables):
        if self.has_gpu_runner:
            folders = variables.get("PYTHONPATH"), engines.build("triton"), _GPU_RUNNER
            variables["PYTHONPATH"] = os.pathsep.join(map(str, filter(None, folders)))
            variables |= {"TRITON_INTERPRET": "1", "OMP_NUM_THREADS": "1"}  # OpenMP's threads do not survive a fork.
        options = {"active": active, "extra": variables, "timeout": timeout, "generates": generates}
        return engines.run(self.install, arguments, **options)

    def result(self, *arguments, **options):
        return result_of(self.run(*arguments, **options))

    def failure(self, *arguments, **options):
        """The output of a program that must fail."""
        done = self.run(*arguments, **options)
        assert done.returncode not in (0, 124), f"exit status {done.returncode}\n{done.stdout[-12000:]}"
        return done.stdout
