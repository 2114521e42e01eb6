"""The direction of imports between our packages. docs/architecture.md has the picture."""

import ast

import pytest

from tests.support.sandbox import ROOT

#: Each may import from itself, and from the layers after its own.
LAYERS = [
    {"__main__"},
    {"cli"},
    {"commands", "pytest_plugin"},
    {"reporting", "rewriting", "stubbing", "comparing"},
    {"session"},
    {"guards", "recording"},
    {"analysis", "adapting", "versions"},
    {"deriving"},
    {"resolvers", "extras", "transformers5"},
    {"adapters", "survey"},
    {"eras", "behaviours"},
    {"changes", "source", "written_for"},
    {"catalog", "patching"},
    {"imports", "plan"},
    {"notices", "storage", "errors", "requirements"},
    {"hook", "environment", "boot"},
]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer}
PACKAGE = ROOT / "aliasing"
PARTS = sorted(
    {path.relative_to(PACKAGE).parts[0].removesuffix(".py") for path in PACKAGE.rglob("*.py")} - {"__init__"}
)


def imported_by(part):
    for path in [*PACKAGE.glob(f"{part}.py"), *PACKAGE.glob(f"{part}/**/*.py")]:
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{path} has a relative import"
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("part", PARTS)
def test_nothing_points_back(part):
    names = [name.split(".") for name in imported_by(part)]
    ours = {name[1] for name in names if name[0] == "aliasing" and name[1:] and name[1] in PARTS} - {part}
    assert part in DEPTH and {other for other in ours if DEPTH[other] <= DEPTH[part]} == set()
    assert part in ("adapters", "extras") or not {name[0] for name in names} & {"vllm", "torch"}


def test_the_checker_needs_no_adapter():
    assert not [name for name in imported_by("analysis") if name.startswith(("aliasing.adapters", "aliasing.extras"))]
