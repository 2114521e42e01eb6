"""Stand-in packages in a scratch folder, and fresh interpreters to import them in."""

import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

ROOT = Path(__file__).resolve().parents[2]

#: Another interpreter may be named, to run the same tests on each supported Python.
PYTHON = os.environ.get("TEST_PYTHON", sys.executable)

# Given to every snippet, since pytest is too slow to import in each.
_RAISES = """
class raises:
    def __init__(self, kind, *parts):
        self.kind, self.parts = kind, parts
    def __enter__(self):
        return self
    def __exit__(self, kind, error, traceback):
        assert kind is self.kind, f"expected {self.kind.__name__}, got {error!r}"
        assert all(part in str(error) for part in self.parts), str(error)
        self.error = error
        return True
"""


class Sandbox:
    def __init__(self, path):
        self.path = path

    def write(self, files):
        for name, text in files.items():
            path = self.path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(dedent(text))

    def environment(self, **variables):
        kept = {key: value for key, value in os.environ.items() if not key.startswith(("ALIASING", "PYTHON"))}
        path = os.pathsep.join([str(self.path), str(ROOT)])
        return {**kept, "PYTHONPATH": path, "ALIASING_CACHE": str(self.path / "cache"), **variables}

    def command(self, *arguments, python=PYTHON, timeout=120, **variables):
        return subprocess.run(
            [python, *map(str, arguments)],
            cwd=self.path,
            env=self.environment(**variables),
            capture_output=True,
            text=True,
            timeout=timeout,
        )

    def run(self, *snippets, **options):
        """Run the snippets as one script, which must succeed."""
        script = self.path / "script.py"
        script.write_text("\n".join(map(dedent, [_RAISES, *snippets])))
        done = self.command(script, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done
