"""The mechanics of ``aliasing audit``, on a stand-in package. engines/test_audit.py has real vLLM."""

import json
import signal
import sys
from textwrap import dedent

import pytest

from tests.support.sandbox import PYTHON

FILES = {
    "vllm/__init__.py": "",
    "vllm/core.py": """
        def helper(x): return x
        def long_call():
            for _ in range(25_000): helper(0)
        class Base:
            def __init__(self): self.steps = 0
            def step(self, x):
                self.steps += 1
                return helper(x)
            def other(self): return "other"
            def reset(self): self.other = self.step
            @staticmethod
            def static(x): return x
            @classmethod
            def build(cls): return cls()
            @property
            def size(self): return 1
        class Left(Base): pass
        class Right(Base): pass
        def make(): return Left()
        def keep_an_error():
            global kept
            try: helper(0) / 0
            except (TypeError, ZeroDivisionError) as error: kept = error
            long_call()
        def tune():
            long_call()
            Right.other = Right.reset
        def load_plugin(name):
            long_call()
            __import__(name).register()
            Left().other()
        def extend(extension):
            Right.__bases__ += (extension,)
            long_call()
            Right().patch()
    """,
}
HEAD = "from vllm import core\nfrom vllm.core import Base, Left, Right\n"


@pytest.fixture
def audit(sandbox):
    sandbox.write(FILES)

    def run(code, *options, **variables):
        (sandbox.path / "script.py").write_text(HEAD + dedent(code).lstrip("\n"))
        return sandbox.command("-m", "aliasing", "audit", *options, PYTHON, "script.py", **variables)

    return run


@pytest.fixture
def states(audit):
    def run(code, *options, **variables):
        done = audit(code, "--json", *options, **variables)
        found = json.loads(done.stdout)
        assert found["status"] == 0 and "Exception ignored" not in done.stderr, done.stderr
        assert done.returncode == any(each["fails"] for each in found["patches"])
        run.patches = sorted(found["patches"], key=lambda each: (each["path"], each["line"]))
        return [(each["target"].partition(":")[2], each["line"], each["state"]) for each in run.patches]

    return run


@pytest.mark.parametrize("setting", ["", "current"])
def test_modules_classes_and_objects_each_with_its_line(states, setting):
    code = """
        def mine(*args): return "mine"
        core.helper = lambda x: x + 1
        Base.other = mine
        Left.size = property(lambda self: 2)
        one = Right()
        one.step = lambda x: "object"
        one.build = lambda: None
        one.callback = lambda: None
        assert Base().step(1) == 2 and Left().size == 2 and one.step(0) == "object" and Base.other is mine
    """
    assert states(code, ALIASING_WRITTEN_FOR=setting) == [
        ("helper", 4, "ran"),
        ("Base.other", 5, "never ran"),
        ("Left.size", 6, "ran"),
        ("Right.step", 8, "ran"),
        ("Right.build", 9, "never ran"),
    ]
    assert [each["kind"] for each in states.patches] == ["module", "class", "class", "object", "object"]
    assert states.patches[1]["defined"]["line"] == 3 and states.patches[1]["who"] == "script.py"


def test_one_line_a_long_call_and_a_loop_hide_nothing(states):
    code = """
        Base.other = lambda self: 1; Base().other(); Base.other = lambda self: 2
        core.long_call()
        def later():
            core.long_call()
            for name in ("step", "reset"):
                setattr(Left, name, lambda self, *args: None)
            Left().step(1)
        later()
    """
    # Two lambdas of one line count as one patch.
    assert sorted(states(code)) == [("Base.other", 3, "ran"), ("Left.reset", 8, "never ran"), ("Left.step", 8, "ran")]


def test_what_is_overwritten_wrapped_or_taken_back(states, sandbox):
    sandbox.write({"rival.py": "import vllm.core\nvllm.core.Base.other = lambda self: 'rival'"})
    code = """
        Base.other = lambda self: "first"
        Base().other()
        import rival
        Base().other()
        core.helper = lambda x: 1
        core.helper(0)
        inner = core.helper
        core.helper = lambda x: inner(x)
        Base.static = staticmethod(lambda x: 1)
        Base._static = Base.static
        Base.static = staticmethod(lambda x: Base._static(x))
        Base.static(0)
        stock = Base.step
        Base.step = lambda self, x: 0
        Base().step(1)
        Base.step = stock
        one = Left()
        one.other = lambda: 1
        one.reset()
    """
    assert states(code) == [
        ("Base.other", 2, "ran"),
        ("Base.other", 3, "overwritten"),
        ("helper", 7, "ran"),
        ("helper", 10, "never ran"),
        ("Base.static", 11, "ran"),
        ("Base.static", 13, "ran"),
        ("Base.step", 16, "ran"),
        ("Left.other", 20, "overwritten"),
    ]
    assert states.patches[1]["overwritten_by"]["who"] == "rival"


def test_a_stale_original_that_another_puts_back_overwrites(states, sandbox):
    sandbox.write({"rival.py": "import vllm.core\nstock = vllm.core.helper\ndef undo(): vllm.core.helper = stock"})
    assert states("import rival\ncore.helper = lambda x: 1\ncore.helper(0)\nrival.undo()") == [
        ("helper", 4, "overwritten")
    ]


def test_other_callables(states):
    code = """
        import functools
        from unittest import mock
        with mock.patch.object(Base, "other") as double, mock.patch("vllm.core.make"):
            Base().other()
        double.assert_called_once()
        core.helper = functools.partial(lambda a, x: a, 1)
        core.long_call = len
        class Mine(Left): pass
        core.Left = Mine
        core.Right = type("Unused", (Right,), {})
        Right.other = Right.reset
        Base.lost = lambda self: None
        core.make().step(1), Right().other()
    """
    assert sorted(states(code)) == [
        ("Base.lost", 14, "never ran"),
        ("Base.other", 5, "ran"),
        ("Left", 11, "ran"),
        ("Right", 12, "never ran"),
        ("Right.other", 13, "ran"),
        ("helper", 8, "ran"),
        ("long_call", 9, "not watched"),
        ("make", 5, "never ran"),
    ]


def test_one_function_on_two_classes(states):
    code = "def mine(self): pass\nLeft.other = mine\nRight.other = mine\nLeft().other()"
    assert states(code) == [("Left.other", 4, "ran"), ("Right.other", 5, "never ran")]


def test_overrides_fail_only_where_vllm_cannot_call_them(states):
    code = """
        class Mixin:
            def reset(self): pass
        class Mine(Mixin, Left):
            def __init__(self): super().__init__()
            def other(self): return super().other()
            def step(self): pass
            def own(self): pass
        assert Mine().other() == "other"
    """
    assert states(code) == [
        ("Base.reset", 4, "never ran"),
        ("Base.__init__", 6, "ran"),
        ("Base.other", 7, "ran"),
        ("Base.step", 8, "never ran"),
    ]
    assert [each["fails"] for each in states.patches] == [False, False, False, True]


def test_a_watched_function_does_as_it_did(states):
    code = """
        import asyncio, contextlib, inspect
        def outer(type, last):
            def plain(self, a, /, b=2, *rest, type=3, **more): return a, b, rest, type, more, last
            def numbers(self): return (yield 1)
            async def waiting(self): return last
            async def managed(self):
                try: yield 1
                except KeyError: seen.append(last)
            return plain, numbers, waiting, managed
        functions, seen = outer(0, "cell"), []
        def looks():
            return [(inspect.signature(f), inspect.getsource(f), f.__code__.co_flags & 0x2AC) for f in functions]
        before, codes = looks(), [f.__code__ for f in functions]
        Base.step, Base.other, Base.reset, Base.build = functions
        assert looks() == before and Base.step is functions[0]
        assert Base().step(1, 5, 6, type=7, c=8) == (1, 5, (6,), 7, {"c": 8}, "cell")
        items = Base().other(); next(items)
        try: items.send("sent")
        except StopIteration as end: seen.append(end.value)
        async def main():
            async with contextlib.asynccontextmanager(Base.build)(Base()): raise KeyError
            return await Base().reset()
        assert asyncio.run(main()) == "cell" and seen == ["sent", "cell"]
        assert all(f.__code__ is code for f, code in zip(functions, codes))
    """
    assert [state for _, _, state in states(code)] == ["ran"] * 4


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_worker_that_is_killed(states, method):
    code = f"""
        import multiprocessing, os, signal
        Base.other = lambda self: None
        def work():
            core.helper = lambda x: None
            Left().step(1), Left().other()
            os.kill(os.getpid(), signal.SIGKILL)
        if __name__ == "__main__":
            worker = multiprocessing.get_context("{method}").Process(target=work, name="Worker")
            worker.start(), worker.join()
    """
    assert states(code) == [("Base.other", 4, "ran"), ("helper", 6, "ran")]
    assert [[each["name"] for each in patch["ran_in"]] for patch in states.patches] == [["Worker"], ["Worker"]]


def test_code_that_vllm_itself_calls(states, sandbox):
    sandbox.write({"plugin.py": "def register():\n    import vllm.core\n    vllm.core.Base.other = lambda self: 1"})
    code = """
        class Extension:
            def patch(self):
                Base.static = staticmethod(lambda x: x)
                Base.static(0)
        core.load_plugin("plugin")
        core.extend(Extension)
    """
    assert states(code) == [("Base.other", 3, "ran"), ("Base.static", 5, "ran")]


def test_what_vllm_does_to_itself_is_no_patch_but_may_overwrite_one(states):
    code = """
        import importlib
        setattr(Left(), "tuned", core.tune())
        core.helper = lambda x: x
        core.helper(0)
        importlib.reload(core)
    """
    assert states(code) == [("helper", 5, "overwritten")]


def test_an_import_that_keeps_an_error_hides_nothing(states, sandbox):
    optional = "try: import absent\nexcept ImportError as error: kept = error\nimport vllm.core; vllm.core.long_call()"
    sandbox.write({"vllm/optional.py": optional})
    code = "import vllm.optional\nBase.static = staticmethod(lambda x: x)\nBase.static(0)"
    assert states(code) == [("Base.static", 4, "ran")]


def test_a_call_that_keeps_an_error_hides_only_the_line(states):
    code = "Base()\ncore.keep_an_error()\ndef mine(self): pass\nBase.other = mine\nBase().other()"
    assert states(code) == [("Base.other", 5, "ran")]


def test_under_another_tracer_patches_are_still_found(states):
    code = """
        import sys, time
        sys.settrace(tracer := lambda *args: None)
        Base.other = lambda self: None
        core.helper = lambda x: None
        time.sleep(0.5)
        Base().other()
        assert sys.gettrace() is tracer
    """
    assert states(code) == [("Base.other", 5, "ran"), ("helper", 6, "never ran")]


def test_tracing_ends_in_a_loop_and_objects_by_the_thousand_are_left_alone(states):
    code = """
        import sys
        many = [Base() for _ in range(3000)]
        for _ in range(600_000): pass
        assert sys.gettrace() is None and "__setattr__" not in vars(Base)
    """
    assert states(code) == []


def test_a_patch_that_runs_all_the_time_does_not_keep_tracing_on(states):
    code = """
        import sys
        traced = []
        core.helper = lambda x: traced.append(sys.gettrace() is not None)
        for _ in range(4): core.long_call()
        assert sum(traced[25_000:]) < 2000, sum(traced[25_000:])
    """
    assert states(code) == [("helper", 5, "ran")]


def test_exit_statuses_and_idle_patches(audit):
    dead = "Base.other = lambda self: None\nprint('its own')\n"
    done = audit(dead)
    assert done.returncode == 1 and done.stdout.splitlines() == [
        "its own",
        "never ran    vllm.core:Base.other  FAILS",
        "             assigned on the class by script.py, script.py:3",
        "Patches and overrides of vLLM: 1 never ran.",
    ]
    assert [audit(dead, "--idle", each).returncode for each in ("Base.other", "vllm.core:*", "ther")] == [0, 0, 1]
    assert audit(dead + "raise SystemExit(7)").returncode == 7
    done = audit(dead + "import os; os.kill(os.getpid(), 9)")
    assert done.returncode == 128 + signal.SIGKILL and "never ran" in done.stdout


def test_what_it_cannot_do(audit, sandbox):
    assert audit("", ALIASING="off").returncode == 2
    assert sandbox.command("-m", "aliasing", "audit").returncode == 2
    assert "No process was seen" in sandbox.command("-m", "aliasing", "audit", "true").stdout
    done = audit("import os, shutil\nshutil.rmtree(os.environ['ALIASING_AUDIT'])\ncore.helper = len\nprint('on')")
    assert done.returncode == 2 and "is left out of the audit" in done.stderr and done.stdout == "on\n"


def test_nothing_loads_unless_it_is_asked_for(sandbox):
    sandbox.write(FILES)
    sandbox.run("import aliasing, sys, vllm.core\nassert not [name for name in sys.modules if 'auditing' in name]")


@pytest.mark.parametrize("workers", [(), pytest.param(("-p", "xdist.plugin", "-n", "1"), marks=pytest.mark.long)])
def test_the_option_of_pytest(sandbox, workers):
    tests = """
        from vllm import core
        def test_it(monkeypatch):
            monkeypatch.setattr(core.Base, "other", lambda self: 1)
            assert core.Base().other() == 1
    """
    sandbox.write({**FILES, "conftest.py": "import vllm.core\nvllm.core.helper = lambda x: x", "test_it.py": tests})
    command = ("-m", "pytest", "-p", "no:cacheprovider", "-p", "aliasing", "--aliasing-audit", *workers)
    options = {"python": sys.executable, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = sandbox.command(*command, **options)
    assert done.returncode == 1 and "1 passed" in done.stdout, done.stdout + done.stderr
    assert "never ran    vllm.core:helper  FAILS" in done.stdout and "conftest.py:2" in done.stdout
    assert "ran          vllm.core:Base.other" in done.stdout and "test_it.py:4" in done.stdout
    assert sandbox.command(*command, "-o", "aliasing_idle=helper", **options).returncode == 0
