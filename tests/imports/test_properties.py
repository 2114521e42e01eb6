"""Random layouts, moves and import orders. The oracle is plain Python importing the new names."""

import json

import pytest
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

from tests.support.sandbox import Sandbox

# Packages and modules draw on different words, so that no path is both.
paths = st.builds(
    lambda above, leaf: (*above, leaf), st.lists(st.sampled_from("pqr"), max_size=2), st.sampled_from("abc")
)
FORMS = [
    "from {module} import {name} as found",
    "import {module}; found = {module}.{name}",
    "import importlib; found = importlib.import_module('{module}').{name}",
    "from {parent} import {leaf} as module; found = module.{name}",
]

PROGRAM = """
    import json, sys
    rules, early, statements = json.load(open("plan.json"))
    for name in early:
        __import__(name)
    if rules:
        import aliasing
    for old, new in rules:
        aliasing.alias(old, new)
    results = []
    for statement in statements:
        exec(statement)
        assert found is getattr(sys.modules[found.__module__], found.__name__)
        results.append(found.__module__)
    print(json.dumps([results, sys.modules["lib"].runs]))
"""


@st.composite
def plans(draw):
    modules = draw(st.lists(paths, min_size=1, max_size=6, unique=True))
    names = [".".join(["lib", "new", *path]) for path in modules]
    files = {"lib/__init__.py": "runs = []", "lib/kept.py": ""}
    for index, (path, name) in enumerate(zip(modules, names, strict=True)):
        needs = draw(st.lists(st.sampled_from(names), max_size=2))  # Cycles included.
        imports = "".join(f"import {other}\n" for other in needs)
        files["/".join(["lib/new", *path]) + ".py"] = (
            f"import lib\nlib.runs.append({name!r})\n{imports}class C{index}: pass"
        )
        if draw(st.booleans()):  # Otherwise a namespace package.
            files["/".join(["lib/new", *path[:-1], "__init__.py"])] = ""

    rules, old_statements, new_statements = {"lib.whole": "lib.new"}, [], []
    for step in range(draw(st.integers(1, 8))):
        index = draw(st.integers(0, len(names) - 1))
        new, name = names[index], f"C{index}"
        kind = draw(st.sampled_from(["current", "package", "moved", "split", "left"]))
        elsewhere = ".".join([f"lib.gone{step}", *draw(paths)])
        old, old_name = {
            "current": (new, name),
            "package": (new.replace("lib.new", "lib.whole"), name),
            "moved": (elsewhere, name),
            "split": (elsewhere, "Renamed"),
            "left": ("lib.kept", name),
        }[kind]
        if kind == "moved":
            rules[old] = new
        elif kind in ("split", "left"):
            rules[f"{old}:{old_name}"] = f"{new}:{name}"
        form = draw(st.sampled_from(FORMS))
        for statements, module, attribute in [(old_statements, old, old_name), (new_statements, new, name)]:
            parent, _, leaf = module.rpartition(".")
            statements.append(form.format(module=module, parent=parent, leaf=leaf, name=attribute))
    early = draw(st.lists(st.sampled_from([*names, "lib.kept"]), max_size=2))
    return files, [list(rules.items()), early, old_statements], [[], early, new_statements]


@pytest.mark.parametrize("examples", [15, pytest.param(200, marks=pytest.mark.long)])
def test_old_names_behave_as_the_new_ones_do(tmp_path_factory, examples):
    @seed(20261225)
    @settings(max_examples=examples, deadline=None, database=None, suppress_health_check=list(HealthCheck))
    @given(plans())
    def check(plan):
        files, legacy, oracle = plan
        sandbox = Sandbox(tmp_path_factory.mktemp("layout"))
        outputs = []
        for version in (legacy, oracle):
            sandbox.write({**files, "plan.json": json.dumps(version)})
            outputs.append(sandbox.run(PROGRAM).stdout)
        assert outputs[0] == outputs[1]

    check()
