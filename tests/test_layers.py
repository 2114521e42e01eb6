"""The direction of imports between our packages. docs/architecture.md has the picture."""

import ast
import re

import pytest

from tests.support.sandbox import ROOT

#: Each may import from itself, and from the layers after its own. A file belongs to the longest name that covers it.
LAYERS = [
    {"__main__", "cli"},
    {"tools.cli"},
    {"tools.commands", "tools.pytest_plugin"},
    {"runtime.reporting", "tools.rewriting", "tools.stubbing", "tools.comparing"},
    {"runtime.session"},
    {"runtime.activation"},
    {"runtime.stages"},
    {"runtime.builtin", "tools.recording", "tools.auditing"},
    {"runtime.declared", "runtime.tested"},
    {"general", "tools.analysis", "runtime.versions"},
    {"extras"},
    {"libraries"},
    {"survey"},
    {"runtime.dating"},
    {"source", "general.texts"},
    {"catalog", "patching"},
    {"imports"},
    {"runtime.notices"},
    {"runtime.callers"},
    {"runtime.packages"},
    {"plan", "runtime.dating.ages", "runtime.storage", "runtime.setting_up", "tools.errors"},
    {"hook", "environment", "boot"},
]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer}
PACKAGE = ROOT / "aliasing"


def part_of(module):
    """``module`` is a dotted name under aliasing. None for a name of the package itself, or of a mere folder."""
    return max((part for part in DEPTH if f"{module}.".startswith(f"{part}.")), key=len, default=None)


FILES = {path: part_of(".".join(path.relative_to(PACKAGE).with_suffix("").parts)) for path in PACKAGE.rglob("*.py")}


def imported_by(part):
    for path in (path for path in FILES if FILES[path] == part):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{path} has a relative import"
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_every_file_has_a_layer():
    assert [path for path, part in FILES.items() if part is None and path.name != "__init__.py"] == []


@pytest.mark.parametrize("part", sorted(DEPTH))
def test_nothing_points_back(part):
    names = [name.partition(".") for name in imported_by(part)]
    ours = {part_of(rest) for top, _, rest in names if top == "aliasing"} - {part, None}
    assert {other for other in ours if DEPTH[other] <= DEPTH[part]} == set()
    assert part in ("libraries", "extras") or not {top for top, _, _ in names} & {"vllm", "torch"}


def test_one_module_looks_at_the_stack():
    looking = [path for path in FILES if re.search(r"_getframe|\.f_back|walk_stack|currentframe", path.read_text())]
    assert looking == [PACKAGE / "runtime" / "callers.py"]
    assert not [path for path in FILES if "f_locals" in path.read_text()]
