"""``import aliasing``, and what it does to the process and its children."""

import pytest

from tests.support.environments import make_venv

IS_ACTIVE = "import sys; print(any(type(finder).__name__ == 'ImportHook' for finder in sys.meta_path))"


def test_it_loads_only_its_own_three_modules_and_says_nothing(venv):
    done = venv(
        "-c", "import sys; before = set(sys.modules); import aliasing; print(sorted(set(sys.modules) - before))"
    )
    assert (done.stdout, done.stderr) == ("['aliasing', 'aliasing.environment', 'aliasing.hook']\n", "")


def test_with_no_vllm_the_error_is_the_usual_one(venv):
    done = venv("-c", "import aliasing; aliasing.verify(); import vllm.worker.worker_base")
    assert done.stderr.endswith("ModuleNotFoundError: No module named 'vllm'\n")


def test_it_registers_nothing_to_run_at_exit(sandbox):
    """That would change the order of vLLM's own handlers, and the process would never end."""
    sandbox.write({"vllm/__init__.py": "", "vllm/v1/worker/worker_base.py": "class WorkerBase: pass"})
    sandbox.run(
        """
        import atexit, logging  # logging has a handler, and vLLM imports it first thing.
        before = atexit._ncallbacks()
        import aliasing, vllm.worker.worker_base
        assert atexit._ncallbacks() == before
        """
    )


def test_off_does_nothing_at_all(sandbox):
    sandbox.run(
        """
        import os, sys
        before = list(sys.meta_path), dict(os.environ)
        import aliasing
        aliasing.install(), aliasing.alias("old_json", "json"), aliasing.patch("os")(lambda module: 1 / 0)
        assert (sys.meta_path, os.environ) == before and not aliasing.report().active
        with raises(ModuleNotFoundError):
            import old_json
        """,
        ALIASING="off",
    )


@pytest.mark.parametrize(
    "variable", ["ALIASING", "ALIASING_WARN", "ALIASING_EXCLUDE", "ALIASING_PATCHES", "ALIASING_MASK_VOCAB"]
)
def test_a_bad_value_gets_a_message_and_stops_nothing(sandbox, variable):
    sandbox.write({"sitecustomize.py": "import aliasing"})
    done = sandbox.command("-W", "error", "-c", IS_ACTIVE, **{variable: "-1;x"})
    assert (done.returncode, done.stdout) == (0, "True\n")
    assert done.stderr.startswith(f"aliasing: {variable}") and "-1;x" in done.stderr and done.stderr.count("\n") == 1


@pytest.mark.parametrize("pythonpath", [None, "", "/a:/b"])
def test_children_are_activated_until_uninstall_restores_the_environment(venv, pythonpath):
    script = f"""
import os, subprocess, sys
del os.environ["PYTHONPATH"]
os.environ.update({{}} if {pythonpath is None} else {{"PYTHONPATH": {pythonpath!r}}})
before = dict(os.environ)
import aliasing
subprocess.run([sys.executable, "-c", {IS_ACTIVE!r}])
aliasing.uninstall()
subprocess.run([sys.executable, "-c", {IS_ACTIVE!r}])
assert os.environ == before
"""
    done = venv("-c", script)
    assert (done.stdout, done.stderr) == ("True\nFalse\n", "")


def test_another_interpreter_gets_aliasing_and_nothing_else_of_ours(venv, sandbox):
    (venv.packages / "private.py").touch()
    other, packages = make_venv(sandbox.path / "other")
    (packages / "sitecustomize.py").write_text("THEIRS = True")
    child = (
        "import sys, sitecustomize, importlib.util as u; print(sitecustomize.THEIRS, u.find_spec('private'), sys.path)"
    )
    plain = sandbox.command("-c", child, python=other, PYTHONPATH="")
    done = venv(
        "-c", f"import aliasing, subprocess; subprocess.run([{str(other)!r}, '-c', {child + ';' + IS_ACTIVE!r}])"
    )
    assert (done.stdout, done.stderr) == (plain.stdout + "True\n", "")


def test_run_activates_children_chains_to_the_users_sitecustomize_and_passes_everything_on(venv, sandbox):
    sandbox.write({"mine/sitecustomize.py": "import sys; sys.mine = True", "aliasing/README.md": "a clone"})
    child = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {IS_ACTIVE!r}])"
    child += "; print(sys.mine, sys.argv[1:]); sys.exit(7)"
    done = venv(
        "-m",
        "aliasing",
        "run",
        venv.python,
        "-c",
        child,
        "--help",
        "$(x) y",
        PYTHONPATH=f"{sandbox.path}/mine:{sandbox.path}",
    )
    assert (done.returncode, done.stdout, done.stderr) == (7, "True\nTrue ['--help', '$(x) y']\n", "")


@pytest.mark.parametrize(
    ("arguments", "message"), [([], "needs a command"), (["no-such-program"], "cannot run no-such-program")]
)
def test_run_says_in_one_line_why_it_cannot(sandbox, arguments, message):
    done = sandbox.command("-m", "aliasing", "run", *arguments)
    assert done.returncode == 2 and message in done.stderr and done.stderr.count("\n") == 1
