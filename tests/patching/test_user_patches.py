"""``aliasing.patch``, ``report`` and ``verify``, on stand-in packages."""

import sys

import pytest

FILES = {
    "lib/__init__.py": "",
    "lib/model.py": "class Model:\n    def size(self): return 1",
    "lib/manager.py": "from lib.model import Model\nclass Manager: pass",
}
HEAD = """
    import functools, importlib, sys, aliasing
    def state(name):
        (record,) = [record for record in aliasing.report().patches if record.name == name]
        return record.state, record.reason
    def double(module):
        inner = module.Model.size
        module.Model.size = lambda self: 2 * inner(self)
"""


@pytest.fixture
def lib(sandbox):
    sandbox.write(FILES)
    return sandbox


@pytest.mark.parametrize("before", ["", "import lib.model"])
def test_it_fires_once_and_again_on_reload_without_stacking(lib, before):
    lib.run(
        before,
        HEAD,
        f"""
        assert aliasing.patch("lib.model", name="double")(double) is double
        aliasing.patch("lib.model", name="double")(double)
        assert state("double")[0] == {"applied" if before else "waiting"!r}
        import lib.model, lib.manager
        assert lib.model.Model().size() == 2 and type(lib.model.__loader__).__name__ == "SourceFileLoader"
        importlib.reload(lib.model)
        aliasing.uninstall(), aliasing.install()
        assert lib.model.Model().size() == 2 and state("double")[0] == "applied"
        """,
    )


def test_reload_does_not_stack_on_a_class_from_elsewhere(lib):
    lib.run(
        HEAD,
        'aliasing.patch("lib.manager")(double)',
        "import lib.manager",
        "importlib.reload(lib.manager)",
        "assert lib.model.Model().size() == 2",
    )


@pytest.mark.parametrize("first", ["lib.model", "lib.manager", "lib.old"])
@pytest.mark.parametrize(
    "rules",
    [[("lib.old", "lib.model")], [("lib.old:Model", "lib.model:Model"), ("lib.old:Manager", "lib.manager:Manager")]],
)
@pytest.mark.parametrize("late", [False, True])
def test_a_patch_aimed_at_a_legacy_name_reaches_the_new_home(lib, first, rules, late):
    steps = [
        'aliasing.patch("lib.old")(double)',
        f"import {first}; lib.old.Model" if first == "lib.old" else f"import {first}",
    ]
    lib.run(
        HEAD,
        f"for rule in {rules}: aliasing.alias(*rule)",
        *(reversed(steps) if late else steps),
        """
        assert sys.modules["lib.model"].Model().size() == 2
        import lib.manager, lib.old
        assert lib.model.Model().size() == 2 and state("double")[0] == "applied"
        lib.model.Model.size = None
        assert state("double")[0] == "overwritten"
        """,
    )


def test_a_patch_on_a_split_module_closes_no_cycle_and_reaches_early_importers(lib):
    lib.write(
        {
            "lib/config.py": "from lib.model import Model\nSETTING = 1",
            "lib/manager.py": "from lib.config import SETTING\nclass Manager: pass",
        }
    )
    lib.run(
        HEAD,
        """
        aliasing.alias("lib.old:Model", "lib.model:Model"), aliasing.alias("lib.old:Manager", "lib.manager:Manager")
        aliasing.patch("lib.old", name="swap")(lambda module: setattr(module, "Model", module.Manager))
        import lib.config
        assert lib.config.Model is lib.model.Model is lib.manager.Manager
        """,
    )


def test_a_target_that_pytest_rewrites_is_aliased_and_then_patched_by_verify(lib):
    lib.write(
        {
            "sitecustomize.py": HEAD
            + """
    aliasing.alias("lib.old", "lib.model"), aliasing.patch("lib.model")(double)""",
            "test_it.py": """
                import aliasing, pytest
                pytest.register_assert_rewrite("lib.model")
                def test_it():
                    import lib.old, lib.model
                    aliasing.verify("double")
                    assert lib.old is lib.model and "@pytest_ar" in vars(lib.old) and lib.old.Model().size() == 2
            """,
        }
    )
    done = lib.command("-m", "pytest", "test_it.py", python=sys.executable, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    assert done.returncode == 0, done.stdout


def test_a_patch_registered_while_its_module_runs_waits_for_the_end_of_it(lib):
    lib.write(
        {
            "lib/model.py": "import plugin\n" + FILES["lib/model.py"],
            "plugin.py": HEAD + '\n    aliasing.patch("lib.model")(double)',
        }
    )
    lib.run("import lib.manager", "assert lib.model.Model().size() == 2")


def test_overwritten_is_told_from_wrapped(lib):
    lib.run(
        HEAD,
        """
        aliasing.patch("lib.model")(double)
        aliasing.verify("double")
        from lib.model import Model
        ours = Model.size
        Model.size = functools.wraps(ours)(lambda self: ours(self))
        aliasing.verify()
        Model.size = lambda self: 1
        assert state("double") == ("overwritten", "something else has since replaced Model.size")
        with raises(RuntimeError, "double is overwritten"):
            aliasing.verify()
        """,
    )


def test_a_failing_patch_stops_the_import_each_time(lib):
    lib.run(
        HEAD,
        """
        aliasing.patch("lib.model", name="bad")(lambda module: module.Renamed)
        for _ in range(2):
            with raises(AttributeError, "Renamed"):
                import lib.model
        assert state("bad")[0] == "failed" and "Renamed" in state("bad")[1]
        with raises(RuntimeError, "bad is failed"):
            aliasing.verify("bad")
        """,
    )


def test_verify_refuses_what_is_unregistered_missing_excluded_off_or_inactive(lib):
    lib.run(
        HEAD,
        """
        aliasing.patch("lib.model")(double)
        aliasing.patch("lib.model", name="unwanted", when=lambda: False)(double)
        aliasing.verify(), aliasing.verify("unwanted")
        assert importlib.import_module("lib.model").Model().size() == 1
        assert state("unwanted")[0] == "not needed" and state("double")[0] == "excluded"
        aliasing.patch("lib.nowhere", name="lost")(double)
        reasons = {"typo": "not registered", "lost": "does not exist", "double": "EXCLUDE", "npu_moe": "PATCHES"}
        for name, why in reasons.items():
            with raises(RuntimeError, name, why):
                aliasing.verify(name)
        aliasing.uninstall()
        with raises(RuntimeError, "not active"):
            aliasing.verify()
        """,
        ALIASING_EXCLUDE="double",
    )


def test_mistakes_are_refused_at_once(lib):
    lib.run(
        HEAD,
        """
        with raises(TypeError, "name of a module"):
            aliasing.patch(double)
        with raises(ValueError, "not a version specifier"):
            aliasing.patch("lib.model", when="0.13")(double)
        with raises(ValueError, "already a patch"):
            aliasing.patch("lib.model", name="compute_logits")(double)
        aliasing.patch("lib.model")(double)
        with raises(ValueError, "already a patch"):
            aliasing.patch("lib.model", name="double")(state)
        """,
        python=sys.executable,
    )


@pytest.mark.parametrize(
    ("version", "expected"),
    [
        ("0.13.0rc1", {">=0.13": "applied", "<0.13": "not needed", ">=0.13.0rc2": "not needed"}),
        ("0.13.0.dev4+gabc", {">=0.13,<0.14": "applied", "==0.13.*": "applied"}),
        ("0.10.2.post2+cpu", {"==0.10.2": "applied", "<=0.10.2": "applied", ">0.10.2": "not needed"}),
        ("0.1.dev1+gabc", {">=0.13": "failed", "<0.13": "failed"}),
        ("dev", {">=0.13": "failed"}),
    ],
)
def test_version_conditions(lib, version, expected):
    lib.write({"vllm/__init__.py": "", "vllm/_version.py": f"__version__ = version = {version!r}"})
    done = lib.run(
        HEAD,
        f"""
        import lib.model
        for when, wanted in {expected}.items():
            aliasing.patch("lib.model", name=when, when=when)(lambda module: None)
            assert state(when)[0] == wanted, (when, state(when))
        """,
        python=sys.executable,
    )
    assert ("version is unknown" in done.stderr) == ("failed" in expected.values())


@pytest.mark.parametrize("order", [1, -1])
def test_beside_wrapts_hooks(lib, order):
    steps = [
        HEAD + '\n    aliasing.patch("lib.model")(double)',
        "import wrapt; seen = []; wrapt.register_post_import_hook(seen.append, 'lib.model')",
    ]
    lib.run(
        *steps[::order],
        "import lib.model",
        "assert lib.model.Model().size() == 2 and seen == [lib.model]",
        python=sys.executable,
    )
