"""``python -m scripts.survey`` and its downloads, against an index that the test serves."""

import functools
import hashlib
import http.server
import shutil
import threading

import pytest

from aliasing.survey.files import read_periods, read_releases
from aliasing.tools.errors import CommandError
from scripts.survey import scan_cache
from scripts.survey.__main__ import main
from scripts.survey.fetch import published_versions, source_tree
from tests.survey.bodies import function
from tests.survey.lineages import Lineages


class QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@pytest.fixture
def index(tmp_path, tree, monkeypatch):
    """The folder of the project's files. 0.1.10 has only a wheel."""
    folder = tmp_path / "index" / "vllm"
    folder.mkdir(parents=True)
    for version, module in [("0.1.9", "a.py"), ("0.1.11rc1", "rc.py"), ("0.1.11", "c.py")]:
        root = tree({module: function("f"), "data.json": "{}"})
        (root / "setup.py").write_text("raise SystemExit")
        shutil.make_archive(str(folder / f"vllm-{version}"), "gztar", root.parent, root.name)
    wheel = shutil.make_archive(str(tmp_path / "wheel"), "zip", tree({"b.py": function("f")}))
    shutil.move(wheel, folder / "vllm-0.1.10-py3-none-any.whl")
    digests = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in folder.iterdir()}
    links = (f'<a href="{name}#sha256={digest}">{name}</a>' for name, digest in digests.items())
    (folder / "index.html").write_text("".join(links))

    handler = functools.partial(QuietHandler, directory=folder.parent)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("PIP_INDEX_URL", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("ALIASING_CACHE", str(tmp_path / "cache"))
        yield folder
        server.shutdown()


def test_versions_are_in_order_without_candidates(index):
    assert published_versions() == ["0.1.9", "0.1.10", "0.1.11"]


def test_only_the_packages_python_files_are_kept_and_fetched_once(index):
    tree = source_tree("0.1.9")
    assert sorted(str(path.relative_to(tree)) for path in tree.rglob("*.*")) == ["vllm/__init__.py", "vllm/a.py"]
    shutil.rmtree(index)
    assert source_tree("0.1.9") == tree


def test_damaged_download_leaves_nothing_behind(index, tmp_path):
    (index / "vllm-0.1.9.tar.gz").write_bytes(b"cut short")
    with pytest.raises(CommandError, match=r"cannot download vllm-0\.1\.9"):
        source_tree("0.1.9")
    assert list((tmp_path / "cache" / "sources").iterdir()) == []


def test_command_is_deterministic_and_parses_nothing_twice(index, tmp_path, monkeypatch, capsys):
    assert main(["--since", "0.1.9", "--out", str(tmp_path / "one")]) == 0
    assert "[3/3] vllm 0.1.11" in capsys.readouterr().err
    catalog = Lineages(read_periods(tmp_path / "one"), published_versions())
    assert catalog.now("vllm.a:f") == "vllm.c:f"

    monkeypatch.setattr(scan_cache, "scan", lambda source: pytest.fail("parsed again"))
    assert main(["--since", "0.1.9", "--out", str(tmp_path / "two")]) == 0
    one, two = ({path.name: path.read_bytes() for path in (tmp_path / name).iterdir()} for name in ("one", "two"))
    assert one == two


def test_new_release_is_added_without_matching_the_others_again(index, tmp_path, capsys):
    assert main(["--since", "0.1.9", "--until", "0.1.10", "--out", str(tmp_path / "out")]) == 0
    assert [release.version for release in read_releases(tmp_path / "out")] == ["0.1.9", "0.1.10"]
    capsys.readouterr()
    assert main(["--since", "0.1.9", "--out", str(tmp_path / "out")]) == 0
    assert [line for line in capsys.readouterr().err.splitlines() if line.startswith("[")] == [
        "[2/3] vllm 0.1.10",
        "[3/3] vllm 0.1.11",
    ]
    assert Lineages(read_periods(tmp_path / "out"), published_versions()).now("vllm.a:f") == "vllm.c:f"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--since", "0.1.9", "--until", "nine"], "vllm has no release nine"),
        (["--since", "0.1.11", "--until", "0.1.9"], "0.1.9 is older than 0.1.11"),
    ],
)
def test_errors_are_one_line(index, tmp_path, capsys, arguments, message):
    assert main([*arguments, "--out", str(tmp_path / "out")]) == 2
    assert capsys.readouterr().err == f"scripts.survey: {message}\n"
    assert not (tmp_path / "out").exists()


def test_index_without_the_project(index, tmp_path, capsys):
    shutil.rmtree(index)
    assert main(["--out", str(tmp_path / "out")]) == 2
    assert capsys.readouterr().err.startswith("scripts.survey: cannot list the releases of vllm")
