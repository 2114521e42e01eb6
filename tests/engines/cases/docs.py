"""Runs each Python example in the docs that is not an excerpt of a program with a test of its own."""

import re
from pathlib import Path

from . import ours

ROOT = Path(__file__).resolve().parents[3]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    """Pairs of the file that a block is taken from, if any, and its text."""
    return re.findall(
        rf"^(?:<!-- from (\S+) -->\n)?```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL
    )


def _example(page, code):
    return lambda: exec(compile(code, str(page), "exec"), {"__name__": "example"})


for page in PAGES:
    for number, (origin, code) in enumerate(blocks(page, "python")):
        if not origin:
            function = _example(page, code)
            function.__name__ = f"{page.stem}_{number}"
            ours("new")(function)
