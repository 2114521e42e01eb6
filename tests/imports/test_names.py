"""A module that was split, and names that left a module which still exists."""

import sys

import pytest

FILES = {
    "lib/__init__.py": "",
    "lib/model.py": "class Model: pass",
    "lib/manager.py": "from lib.model import Model\ndef build(): return Model()",
    "lib/network.py": "def open_port(): return 1",
    "lib/broken.py": "None.oops",
    "lib/needy.py": "import missing_dependency",
    "lib/utils.py": """
        STAYED = 1
        def __getattr__(name):
            if name == "lazy":
                return "own"
            if name == "buggy":
                return None.inner
            raise AttributeError(f"utils says no {name}")
    """,
}
RULES = """
    import importlib, sys, aliasing
    aliasing.alias("lib.models:Model", "lib.model:Model")
    aliasing.alias("lib.models:build", "lib.manager:build")
    aliasing.alias("lib.utils:get_port", "lib.network:open_port")
    for name in ("STAYED", "lazy", "buggy"):
        aliasing.alias(f"lib.utils:{name}", "lib.model:Model")
"""


@pytest.fixture
def lib(sandbox):
    sandbox.write(FILES)
    return sandbox


def test_only_the_home_that_is_asked_for_loads_and_nothing_is_cached(lib):
    lib.run(
        RULES,
        """
        import lib.models
        assert "lib.model" not in sys.modules
        assert lib.models.Model is sys.modules["lib.model"].Model and "lib.manager" not in sys.modules
        lib.model.Model = "patched"
        assert lib.models.Model == "patched"
        from lib.models import *
        assert build is lib.manager.build
        """,
    )


@pytest.mark.parametrize("before", ["", "import lib.utils"])
def test_a_surviving_module_keeps_what_it_has_and_its_own_getattr(lib, before):
    lib.run(
        before,
        RULES,
        """
        from lib.utils import get_port, STAYED, lazy
        assert (get_port(), STAYED, lazy) == (1, 1, "own")
        import lib.utils
        with raises(AttributeError, "utils says no nonsense"):
            lib.utils.nonsense
        with raises(AttributeError, "inner"):
            lib.utils.buggy
        importlib.reload(lib.utils)
        assert (lib.utils.get_port(), lib.utils.lazy) == (1, "own")
        aliasing.uninstall()
        assert not hasattr(lib.utils, "get_port") and lib.utils.lazy == "own" and type(lib.utils) is type(sys)
        """,
    )


def test_a_real_submodule_wins_over_a_lost_name(lib):
    lib.run(RULES, 'aliasing.alias("lib:network", "lib.model:Model")', "from lib import network", "network.open_port")


@pytest.mark.parametrize("before", ["", "import lib.manager"])
@pytest.mark.parametrize("options", ["", ", create=True"])
def test_mock_patch_reaches_the_consumer_and_is_restored(lib, before, options):
    lib.run(
        RULES,
        before,
        f"""
        from unittest import mock
        from lib.model import Model
        with mock.patch("lib.models.Model", lambda: "outer"{options}):
            import lib.manager
            assert lib.manager.build() == "outer"
            with mock.patch("lib.models.Model", lambda: "inner"):
                assert lib.manager.build() == "inner"
            assert lib.manager.build() == "outer"
        assert type(lib.manager.build()) is Model is lib.model.Model is lib.models.Model
        """,
    )


def test_assignment_reaches_the_consumer_and_can_be_taken_back(lib):
    lib.run(
        RULES,
        """
        from unittest import mock
        import lib.models, lib.manager, lib.utils
        original = lib.models.Model
        lib.models.Model = lambda: "patched"
        assert lib.manager.build() == "patched" and "Model" not in vars(lib.models)
        lib.models.Model = original
        with mock.patch("lib.models.Model"):
            lib.models.Model = None
        assert lib.manager.Model is lib.model.Model is lib.models.Model is original

        lib.utils.get_port = "renamed"
        lib.utils.STAYED = lib.models.unrelated = 2
        assert lib.network.open_port == "renamed" and lib.model.Model is original and lib.models.unrelated == 2
        del lib.models.Model
        assert not hasattr(lib.models, "Model") and lib.model.Model is original
        """,
    )


def test_an_error_in_the_home_does_not_read_as_no_such_name(lib):
    lib.run(
        RULES,
        """
        aliasing.alias("lib.models:Broken", "lib.broken:Broken")
        aliasing.alias("lib.models:Needy", "lib.needy:Needy")
        aliasing.alias("lib.models:Typo", "lib.model:Modle")
        import lib.models
        assert not hasattr(lib.models, "nonsense") and not hasattr(lib.models, "Typo")
        with raises(RuntimeError, "lib.broken", "oops") as caught:
            hasattr(lib.models, "Broken")
        assert type(caught.error.__cause__) is AttributeError
        with raises(ModuleNotFoundError, "missing_dependency"):
            from lib.models import Needy
        with raises(ImportError, "lib.model:Modle"):
            from lib.models import Typo
        """,
    )


def test_walking_sys_modules_imports_nothing_and_warns_of_nothing(lib):
    lib.run(
        RULES,
        """
        import inspect, os, pickle, warnings
        import lib.models, lib.utils, lib.model
        os.environ["ALIASING_WARN"] = "error"
        before = {name for name in sys.modules if name.startswith("lib")}
        for module in [module for name, module in sys.modules.items() if name.startswith("lib")]:
            inspect.getmembers(module), repr(module)
            for name in ("__file__", "__path__", "__all__", "__wrapped__", "__warningregistry__", "torch"):
                getattr(module, name, None)
        inspect.getmodule(sys._getframe()), pickle.whichmodule(object(), "unknown")
        assert {name for name in sys.modules if name.startswith("lib")} == before
        assert "Model" not in dir(lib.models)
        """,
    )


def test_cloudpickle_of_a_function_that_refers_to_served_modules(lib):
    lib.run(
        RULES,
        """
        import cloudpickle
        aliasing.alias("lib.moved", "lib.network")
        from lib import models, moved, utils
        data = cloudpickle.dumps(lambda: (models.Model.__name__, moved.open_port(), utils.get_port()))
        open("function.pickle", "wb").write(data)
        """,
        python=sys.executable,
    )
    lib.run(
        RULES,
        "import pickle",
        'assert pickle.load(open("function.pickle", "rb"))() == ("Model", 1, 1)',
        python=sys.executable,
    )


@pytest.mark.parametrize(("mode", "count"), [("", 0), ("1", 1)])
def test_a_use_warns_once_at_the_callers_line_if_asked(lib, mode, count):
    lib.write({"client.py": "\nfrom lib.utils import get_port\nfrom lib.utils import get_port"})
    done = lib.run(
        RULES,
        """
        import warnings; warnings.simplefilter("always")
        import client
        (use,) = aliasing.report().served
        assert tuple(use) == ("lib.utils:get_port", "lib.network:open_port", client.__file__, 2)
        """,
        ALIASING_WARN=mode,
    )
    assert (
        done.stderr.count("LegacyWarning")
        == done.stderr.count("client.py:2: LegacyWarning: lib.utils:get_port")
        == count
    )


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("from lib.models import Model", "it is now lib.model:Model"),
        ("import lib.models", "see lib.manager, lib.model"),
    ],
)
def test_one_statement_warns_once(lib, statement, message):
    stderr = lib.run(RULES, statement, ALIASING_WARN="1").stderr
    assert stderr.count("LegacyWarning") == 1 and message in stderr


def test_warn_error_raises_each_time(lib):
    lib.run(
        RULES,
        """
        for _ in range(2):
            with raises(aliasing.LegacyWarning, "lib.network:open_port"):
                from lib.utils import get_port
        from lib.utils import STAYED
        """,
        ALIASING_WARN="error",
    )


@pytest.mark.parametrize("excluded", ["lib.models,lib.utils:get_port", " lib.utils.get_port , lib.models", "lib"])
def test_exclude(lib, excluded):
    lib.run(
        RULES,
        """
        import lib.utils
        assert not hasattr(lib.utils, "get_port")
        with raises(ModuleNotFoundError):
            import lib.models
        """,
        ALIASING_EXCLUDE=excluded,
    )
