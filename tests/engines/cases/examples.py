"""The legacy examples' imports, which is as far as they get without aliasing."""

import ast
from pathlib import Path

from . import legacy

EXAMPLES = Path(__file__).resolve().parents[3] / "examples" / "legacy"


def _run_imports(name):
    statements = ast.parse((EXAMPLES / name).read_text()).body
    imports = [statement for statement in statements if isinstance(statement, ast.Import | ast.ImportFrom)]
    exec(compile(ast.Module(imports, []), name, "exec"), {})


@legacy("mid", "new")
def verl_rollout_imports():
    _run_imports("verl_rollout.py")


@legacy("mid", "new")
def plugin_model_and_demo_import():
    _run_imports("plugin_model.py")
    _run_imports("demo.py")
