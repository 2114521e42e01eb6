import json


def diagnose(venv, *prefix, **variables):
    done = venv(*prefix, "-m", "aliasing", "doctor", "--json", **variables)
    return done.returncode, json.loads(done.stdout)


def test_its_own_import_does_not_count(venv):
    code, found = diagnose(venv)
    assert (code, found["version"], found["active"], found["vllm"]) == (1, 1, False, None)
    assert "aliasing install" in venv("-m", "aliasing", "doctor").stdout


def test_it_tells_how_the_environment_is_activated(venv, sandbox):
    code, found = diagnose(venv, "-m", "aliasing", "run", venv.python)
    assert code == 0 and "aliasing run" in found["activation"]
    sandbox.write({"mine/sitecustomize.py": "import aliasing"})
    code, found = diagnose(venv, PYTHONPATH=str(sandbox.path / "mine"))
    assert code == 0 and "mine/sitecustomize.py" in found["activation"]
    venv("-m", "aliasing", "install")
    code, found = diagnose(venv)
    assert code == 0 and ".pth" in found["activation"]
    code, found = diagnose(venv, ALIASING="off")
    assert code == 1 and "ALIASING is off" in found["activation"]


def test_it_names_a_sitecustomize_that_shadows_ours(venv, sandbox):
    (venv.packages / "sitecustomize.py").write_text("import aliasing")
    sandbox.write({"theirs/sitecustomize.py": ""})
    code, found = diagnose(venv, PYTHONPATH=str(sandbox.path / "theirs"))
    assert code == 1 and f"theirs/sitecustomize.py shadows {venv.packages}" in found["activation"]


def test_a_failed_patch_is_a_finding(venv, sandbox):
    sandbox.write(
        {
            "mine/sitecustomize.py": "import aliasing\naliasing.patch('vllm', name='mine')(lambda module: 1 / 0)",
            "mine/vllm/__init__.py": "__version__ = '0.0.0'",
        }
    )
    code, found = diagnose(venv, PYTHONPATH=str(sandbox.path / "mine"))
    assert code == 1 and found["vllm"]["catalog"] == "unknown"
    assert "mine is failed: ZeroDivisionError: division by zero" in found["problems"]
