"""Runs programs on a real engine."""

import json

from scripts import engines

LEGACY = engines.ROOT / "examples" / "legacy"
PROGRAMS = engines.ROOT / "tests" / "engines" / "programs"
DATA = engines.ROOT / "tests" / "data"

#: What the legacy examples print on vLLM 0.10.2.
EXPECTED = json.loads((LEGACY / "expected.json").read_text())

#: Even with enforce_eager, the CPU builds spend most of a short run compiling their samplers.
EAGER = {"TORCHDYNAMO_DISABLE": "1"}


def result_of(done):
    """The JSON that a program, which must have succeeded, printed after "RESULT "."""
    results = [line.partition("RESULT ")[2] for line in done.stdout.splitlines() if line.startswith("RESULT ")]
    assert done.returncode == 0 and results, f"exit status {done.returncode}\n{done.stdout[-12000:]}"
    return json.loads(results[-1])


class Engine:
    def __init__(self, name):
        self.name = name
        self.version = engines.recipe_of(name).version

    def run(self, *arguments, active=True, timeout=600, generates=True, **variables):
        return engines.run(self.name, arguments, active=active, extra=variables, timeout=timeout, generates=generates)

    def result(self, *arguments, **options):
        return result_of(self.run(*arguments, **options))

    def failure(self, *arguments, **options):
        """The output of a program that must fail."""
        done = self.run(*arguments, **options)
        assert done.returncode not in (0, 124), f"exit status {done.returncode}\n{done.stdout[-12000:]}"
        return done.stdout
