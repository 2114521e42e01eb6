"""Races and forks. Each runs briefly in the quick suite, and at full length with --long."""

import pytest

RACE = """
    import faulthandler, importlib, sys, threading, aliasing
    faulthandler.dump_traceback_later(100, exit=True)
    sys.setswitchinterval(1e-6)
    failures = []

    def race(*attempts):
        barrier = threading.Barrier(len(attempts))
        results = []
        def run(attempt):
            barrier.wait()
            results.append(attempt())
        threads = [threading.Thread(target=run, args=(attempt,)) for attempt in attempts]
        [thread.start() for thread in threads], [thread.join() for thread in threads]
        assert len(results) == len(attempts), "a thread failed"
        return results

    def statement(text):
        def attempt():
            namespace = {}
            exec(text, namespace)
            return namespace["found"]
        return attempt
"""


@pytest.mark.parametrize("imports", [400, pytest.param(10_000, marks=pytest.mark.long)])
def test_threads_racing_on_old_and_new_names(sandbox, imports):
    rounds = imports // 8
    body = "import time, lib\nlib.runs.append(__name__)\ntime.sleep(0.0002)\nclass Last: pass"
    sandbox.write({"lib/__init__.py": "runs = []", **{f"lib/new/m{n}.py": body for n in range(rounds)}})
    sandbox.run(
        RACE,
        f"""
        import lib
        for n in range({rounds}):
            aliasing.alias(f"lib.old.m{{n}}", f"lib.new.m{{n}}")
            aliasing.alias(f"lib.split{{n}}:Last", f"lib.new.m{{n}}:Last")
            attempts = [
                statement(f"from lib.old.m{{n}} import Last as found"),
                statement(f"from lib.new.m{{n}} import Last as found"),
                statement(f"from lib.split{{n}} import Last as found"),
                lambda: vars(importlib.import_module(f"lib.old.m{{n}}"))["Last"],
            ]
            assert len(set(race(*attempts * 2))) == 1
        assert len(lib.runs) == {rounds}
        """,
    )


def test_no_deadlock_when_the_target_imports_its_old_name_while_another_thread_waits_for_it(sandbox):
    target = """
        import time, aliasing, lib
        lib.running.set()
        while not aliasing.report().served:  # until the other thread has asked for the old name
            time.sleep(0.01)
        time.sleep(0.05)
        import lib.old
        DONE = True
    """
    sandbox.write({"lib/__init__.py": "import threading\nrunning = threading.Event()", "lib/new.py": target})
    sandbox.run(
        RACE,
        """
        aliasing.alias("lib.old", "lib.new")
        import lib
        late = statement("import lib; lib.running.wait(); from lib.old import DONE as found")
        assert race(statement("from lib.new import DONE as found"), late) == [True, True]
        """,
    )


def test_no_deadlock_when_threads_race_to_wake_the_machinery(sandbox):
    sandbox.write({"vllm/__init__.py": "", "vllm/a.py": "", "vllm/b.py": ""})
    sandbox.run(
        RACE,
        """
        import collections.abc  # Python 3.13.0 has a race of its own in importing this.
        race(*(statement(f"import {name} as found") for name in ("vllm.a", "vllm.b", "typing")), aliasing.report)
        assert aliasing.report().active
        """,
    )


@pytest.mark.parametrize("rounds", [3, pytest.param(200, marks=pytest.mark.long)])
def test_fork_during_an_import(sandbox, rounds):
    """One child is forked by the target itself, and one by another thread while the target runs."""
    forking = "import os\nCHILD = os.fork()"
    slow = "import lib\nlib.running.set()\nlib.forked.wait()"
    sandbox.write({"lib/__init__.py": "", "lib/other.py": "VALUE = 1"})
    sandbox.write({f"lib/{name}{n}.py": text for n in range(rounds) for name, text in [("f", forking), ("s", slow)]})
    sandbox.run(
        RACE,
        f"""
        import os, lib
        aliasing.alias("lib.old_other", "lib.other")
        def finish(child):
            if child == 0:
                from lib.old_other import VALUE
                os._exit(42)
            assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 42
        for n in range({rounds}):
            aliasing.alias(f"lib.old_f{{n}}", f"lib.f{{n}}")
            aliasing.alias(f"lib.old_s{{n}}", f"lib.s{{n}}")
            finish(importlib.import_module(f"lib.old_f{{n}}").CHILD)
            lib.running, lib.forked = threading.Event(), threading.Event()
            thread = threading.Thread(target=importlib.import_module, args=(f"lib.old_s{{n}}",))
            thread.start(), lib.running.wait()
            finish(os.fork())
            lib.forked.set(), thread.join()
        """,
    )


@pytest.mark.parametrize("rounds", [20, pytest.param(2000, marks=pytest.mark.long)])
def test_repeated_install_and_uninstall_leaves_nothing_behind(sandbox, rounds):
    sandbox.write({"lib/__init__.py": "", "lib/new.py": "VALUE = 1", "lib/kept.py": ""})
    sandbox.run(
        f"""
        import os, sys, lib.kept, lib.new
        def state():
            return list(sys.meta_path), dict(os.environ), type(lib.kept), dict(vars(lib.kept)), dict(vars(lib))
        before = state()
        import aliasing
        aliasing.alias("lib.old", "lib.new")
        aliasing.alias("lib.kept:VALUE", "lib.new:VALUE")
        for _ in range({rounds}):
            aliasing.install(), aliasing.install()
            import lib.old
            assert lib.old.VALUE == lib.kept.VALUE == 1 and len(sys.meta_path) == len(before[0]) + 1
            aliasing.uninstall(), aliasing.uninstall()
            assert state() == before and "lib.old" not in sys.modules
        """
    )
