"""``aliasing install`` and ``aliasing uninstall``."""

import errno
import shutil
import tempfile

from aliasing.tools.cli import main
from aliasing.tools.commands import pth
from tests.activation.test_start_up import IS_ACTIVE


def test_install_and_uninstall_touch_one_file(venv):
    before = set(venv.packages.iterdir())
    assert venv("-c", IS_ACTIVE).stdout == "False\n"
    for _ in range(2):
        assert venv("-m", "aliasing", "install").returncode == 0
    assert set(venv.packages.iterdir()) - before == {venv.packages / pth.FILE_NAME}
    assert venv("-c", IS_ACTIVE + "; import os; print(os.environ['PYTHONPATH'])").stdout == "True\n\n"
    assert venv("-c", IS_ACTIVE, ALIASING="off").stdout == "False\n"
    for _ in range(2):
        assert venv("-m", "aliasing", "uninstall").returncode == 0
    assert set(venv.packages.iterdir()) == before


def test_the_line_runs_after_an_editable_install_and_is_quiet_once_the_package_is_gone(venv, sandbox):
    venv("-m", "aliasing", "install")
    (sandbox.path / "source").mkdir()
    shutil.move(venv.packages / "aliasing", sandbox.path / "source")
    done = venv("-c", IS_ACTIVE)
    assert (done.stdout, done.stderr) == ("False\n", "")
    (venv.packages / "__editable__.vllm_aliasing.pth").write_text(f"{sandbox.path}/source\n")
    assert venv("-c", IS_ACTIVE).stdout == "True\n"


def test_a_file_of_format_1_activates_and_is_removed(venv):
    (venv.packages / "zz_aliasing.pth").write_text(
        "# aliasing activation, format 1. `aliasing uninstall` removes this file.\n"
        "import sys; any(getattr(finder.find_spec('aliasing', None), 'origin', None)"
        " for finder in sys.meta_path if hasattr(finder, 'find_spec')) and __import__('aliasing')\n"
    )
    assert venv("-c", IS_ACTIVE).stdout == "True\n"
    assert "removed" in venv("-m", "aliasing", "uninstall").stdout


def test_someone_elses_file_is_left_alone(venv):
    path = venv.packages / pth.FILE_NAME
    path.write_text("# theirs\n")
    assert [venv("-m", "aliasing", command).returncode for command in ("install", "uninstall")] == [2, 2]
    assert path.read_text() == "# theirs\n"


def test_read_only_site_packages_gets_advice(monkeypatch, tmp_path, capsys):
    def refuse(*args, **kwargs):  # Permissions would not stop root.
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(pth, "pth_path", lambda: tmp_path / pth.FILE_NAME)
    monkeypatch.setattr(tempfile, "mkdtemp", refuse)
    assert main(["install"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "Read-only" in line and "aliasing run" in line


def test_a_clone_that_is_not_installed_says_so(venv, sandbox):
    shutil.move(venv.packages / "aliasing", sandbox.path)
    done = venv("-m", "aliasing", "install")
    assert done.returncode == 2 and "pip install ." in done.stderr and not (venv.packages / pth.FILE_NAME).exists()
