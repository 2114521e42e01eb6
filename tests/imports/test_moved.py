"""A module that moved whole."""

import sys

import pytest

FILES = {
    "lib/__init__.py": "runs = []",
    "lib/new/__init__.py": "from .run import run\nVALUE = 1",
    "lib/new/run.py": "def run(): return 'ran'",
    "lib/new/base.py": """
        import lib
        from . import helper
        lib.runs.append(__name__)
        class Worker: pass
        if __name__ == "__main__":
            import sys
            print("main", helper.NAME, sys.argv[1:])
    """,
    "lib/new/helper.py": "NAME = 'helper'",
    "lib/new/spaced/deep.py": "DEEP = 1",
}
RULES = """
    import importlib, sys, aliasing
    aliasing.alias("lib.gone.base", "lib.new.base")
    aliasing.alias("lib.old", "lib.new")
"""


@pytest.fixture
def lib(sandbox):
    sandbox.write(FILES)
    return sandbox


@pytest.mark.parametrize("order", ["lib.gone.base, lib.new.base", "lib.new.base, lib.gone.base"])
def test_both_names_give_one_module_that_ran_once_and_keeps_its_identity(lib, order):
    lib.run(
        RULES,
        f"import {order}",
        """
        from importlib.machinery import SourceFileLoader
        module = lib.gone.base
        assert module is lib.new.base is sys.modules["lib.gone.base"]
        assert lib.runs == ["lib.new.base"]
        assert module.__name__ == module.__spec__.name == "lib.new.base" and module.__package__ == "lib.new"
        assert type(module.__loader__) is SourceFileLoader and module.__spec__.loader is module.__loader__
        assert type(module) is type(sys) and "__getattr__" not in vars(module)
        assert not [name for name in sys.modules if " " in name]
        """,
    )


@pytest.mark.parametrize(
    "statement",
    [
        "import lib.gone.base; found = lib.gone.base.Worker",
        "import lib.gone.base as base; found = base.Worker",
        "from lib.gone import base; found = base.Worker",
        "from lib.gone.base import *; found = Worker",
        "import lib; found = lib.gone.base.Worker",
        "import lib.old.base; found = lib.old.base.Worker",
        "from lib.old import base; found = base.Worker",
    ],
)
def test_each_form_of_import(lib, statement):
    lib.run(RULES, statement, "import lib.new.base", "assert found is lib.new.base.Worker and len(lib.runs) == 1")


def test_namespace_packages_on_either_side(lib):
    lib.write({"lib/leftover/__pycache__/stale.pyc": ""})
    lib.run(
        RULES,
        """
        aliasing.alias("lib.leftover.deep", "lib.new.spaced.deep")
        import lib.leftover.deep, lib.old.spaced.deep
        assert lib.leftover.deep is lib.old.spaced.deep is sys.modules["lib.new.spaced.deep"]
        """,
    )


def test_unknown_children_still_fail(lib):
    lib.run(
        RULES,
        """
        import importlib.util
        for name in ("lib.gone.other", "lib.old.other"):
            with raises(ModuleNotFoundError, name) as caught:
                importlib.import_module(name)
            assert caught.error.name == name and importlib.util.find_spec(name) is None
        with raises(ImportError, "other"):
            from lib.gone import other
        """,
    )


def test_what_is_installed_wins(lib):
    lib.write({"lib/gone/base.py": "REAL = True"})
    lib.run(RULES, "import lib.gone.base", "assert lib.gone.base.REAL and lib.runs == []")


def test_find_spec_runs_no_target_nor_its_parents(lib):
    lib.run(
        RULES,
        """
        import importlib.util
        assert importlib.util.find_spec("lib.gone.base").origin.endswith("base.py")
        assert importlib.util.find_spec("lib.old").submodule_search_locations
        assert "lib.new" not in sys.modules
        """,
    )


def test_a_spec_run_by_hand_gives_the_targets_names(lib):
    lib.run(
        RULES,
        """
        import importlib.util
        spec = importlib.util.find_spec("lib.gone.base")
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        assert spec.name == "lib.gone.base" and module.Worker is sys.modules["lib.new.base"].Worker
        """,
    )


def test_reload_source_and_pickles(lib):
    lib.run(
        RULES,
        """
        import inspect, pickle
        assert pickle.loads(b"clib.gone.base\\nWorker\\n.") is sys.modules["lib.new.base"].Worker
        import lib.gone.base
        assert importlib.reload(lib.gone.base) is lib.new.base and len(lib.runs) == 2
        assert "class Worker" in inspect.getsource(lib.gone.base)
        """,
    )


def test_python_dash_m(lib):
    lib.write({"sitecustomize.py": RULES})
    assert lib.command("-m", "lib.gone.base", "x").stdout == "main helper ['x']\n"


@pytest.mark.parametrize(
    ("body", "error"),
    [("import missing_dependency", "ModuleNotFoundError"), ("None.missing_dependency", "AttributeError")],
)
def test_a_failing_target_shows_its_own_error_leaves_nothing_and_can_be_retried(lib, body, error):
    lib.write({"lib/new/base.py": f"import lib\nif not lib.runs: {body}\nOK = True"})
    lib.run(
        RULES,
        f"""
        with raises({error}, "missing_dependency"):
            import lib.gone.base
        assert not [name for name in sys.modules if "base" in name and name.startswith("lib")]
        sys.modules["lib"].runs.append(1)
        import lib.gone.base
        assert lib.gone.base.OK
        """,
    )


@pytest.mark.parametrize("first", ["lib.gone.base", "lib.new.base"])
def test_a_cycle_through_the_old_name(lib, first):
    lib.write(
        {
            "lib/new/base.py": "EARLY = 1\nimport lib.user\nif not lib.runs: raise KeyError\nLATE = 2",
            "lib/user.py": "from lib.gone.base import EARLY",
        }
    )
    lib.run(
        RULES,
        f"""
        with raises(KeyError):
            import {first}
        assert "lib.gone.base" not in sys.modules and "base" not in vars(sys.modules["lib.gone"])
        del sys.modules["lib.user"]
        sys.modules["lib"].runs.append(1)
        import {first}
        assert lib.gone.base is lib.new.base and lib.gone.base.LATE == 2 and lib.user.EARLY == 1
        """,
    )


def test_an_attribute_that_shadows_a_submodule_stays(lib):
    lib.run(RULES, "from lib.old.run import run", "import lib.new", "assert lib.new.run is run and run() == 'ran'")


def test_aliases_chain_and_a_dangling_one_says_so(lib):
    lib.run(
        RULES,
        """
        aliasing.alias("ancient", "lib.gone.base")
        aliasing.alias("dangling", "lib.nowhere")
        import ancient, importlib.util
        assert ancient.__name__ == "lib.new.base" and importlib.util.find_spec("dangling") is None
        with raises(ModuleNotFoundError, "lib.nowhere"):
            import dangling
        """,
    )


def test_bad_rules_are_refused(lib):
    lib.run(
        RULES,
        """
        aliasing.alias("lib.old", "lib.new")
        for old, new in [("", "a"), ("a b", "c"), ("a:", "b"), ("a:b:c", "d"), ("a", "b:c"), ("a", "a")]:
            with raises(ValueError):
                aliasing.alias(old, new)
        with raises(ValueError, "already"):
            aliasing.alias("lib.old", "lib.other")
        with raises(ValueError, "back to itself"):
            aliasing.alias("lib.new", "lib.old")
        with raises(TypeError):
            aliasing.alias(sys, "a")
        """,
    )


def test_a_module_that_warns_its_importer_still_does(lib):
    lib.write({"lib/new/base.py": "import warnings\nwarnings.warn('old', DeprecationWarning, stacklevel=2)"})
    assert "script.py" in lib.run(RULES, "import lib.gone.base").stderr


def test_uninstall_withdraws_and_install_serves_again(lib):
    lib.run(
        RULES,
        """
        import lib.gone.base, lib.old.base
        aliasing.uninstall()
        assert not hasattr(lib, "gone") and not hasattr(lib, "old") and lib.new.base.Worker
        with raises(ModuleNotFoundError):
            import lib.gone.base
        aliasing.install()
        import lib.gone.base
        assert lib.gone.base is lib.new.base and len(lib.runs) == 1
        """,
    )


def test_a_post_import_hook_on_the_old_name_patches_the_real_module(lib):
    lib.run(
        RULES,
        """
        import wrapt

        @wrapt.when_imported("lib.gone.base")
        def patch(module):
            module.Worker = module.Other = "patched"
            del module.Other
            global seen
            seen = module

        import lib.gone.base, lib.new.base
        assert lib.new.base.Worker == "patched" and not hasattr(lib.new.base, "Other")
        assert seen == lib.new.base and vars(seen) is vars(lib.new.base) and seen.__file__ == lib.new.base.__file__
        """,
        python=sys.executable,
    )
