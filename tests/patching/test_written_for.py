"""Which release a package counts as written for."""

import json

import pytest

from aliasing import environment
from aliasing.libraries import resolvers
from aliasing.runtime.written_for import Origins
from aliasing.tools.commands.doctor_packages import describe_packages

RESOLVER = resolvers.for_release("0.32.0")


@pytest.fixture
def origin_of(tmp_path, monkeypatch):
    def install(name, *requirements, package=None):
        folder = tmp_path / f"{name.replace('-', '_')}-1.0.dist-info"
        folder.mkdir(exist_ok=True)
        lines = [f"Name: {name}", "Version: 1.0", *(f"Requires-Dist: {each}" for each in requirements)]
        (folder / "METADATA").write_text("\n".join([*lines, "", "Requires-Dist: vllm==0.7.3 is only prose here"]))
        (folder / "RECORD").write_text(f"{package or name}/__init__.py,,\n")
        (tmp_path / "trainer").mkdir(exist_ok=True)

    def find(package, *requirements, setting=""):
        install("vllm")
        install("vllm-cpu", "helper>=1", 'trainer-kit; extra == "rl"', package="vllm")
        install("helper", "deep", "vllm<0.9")
        install("deep", package="examples")
        install("trainer-kit", *requirements, package="trainer")
        monkeypatch.setenv("ALIASING_WRITTEN_FOR", setting)
        origins = Origins()
        origins.use(RESOLVER)
        return origins.of({"__name__": f"{package}.part"})

    monkeypatch.syspath_prepend(tmp_path)
    return find


@pytest.mark.parametrize(
    ("requirements", "release"),
    [
        ([], ""),
        (["vllm"], ""),
        (["vllm>=0.8"], ""),
        (["vllm==0.10.2"], "0.10.2"),
        (["vLLM (<=0.8.5,>=0.7.3)"], "0.8.5"),
        (['vllm<0.11,>=0.10.0; extra == "vllm"'], "0.10.2"),
        (['vllm[audio]==0.8.5; extra == "a"', 'vllm==0.10.2; extra == "b"'], "0.10.2"),
        (['vllm==0.8.5; extra == "a"', 'vllm>=0.30; extra == "b"'], ""),
        (['vllm==0.8.5; python_version < "3"', 'vllm==0.9.2; python_version > "3"'], "0.9.2"),
        (["vllm>=0.34"], "0.34.0"),
        (["vllm<0.3"], ""),
        (["vllm-ascend==0.10.2"], ""),
        (["vllm>=0.8.*,oops"], ""),
    ],
)
def test_metadata_counts_if_it_excludes_the_installed_release(origin_of, requirements, release):
    origin = origin_of("trainer", *requirements)
    assert origin.release == release and ("trainer-kit requires vllm" in origin.source) == bool(release)


@pytest.mark.parametrize(
    ("setting", "package", "release"),
    [
        ("0.9.2", "trainer", "0.9.2"),
        (" v0.9.2+cpu ", "script", "0.9.2"),
        ("0.9", "script", "0.9.2"),
        ("0.9.2, trainer = current", "trainer", "current"),
        ("Trainer-Kit=0.8.5", "trainer", "0.8.5"),
        ("other=0.8.5", "trainer", "0.10.2"),
        ("0.9.2", "examples", "0.9.2"),
        ("0.32.0", "trainer", "current"),
        *(("0.9.2", package, "current") for package in ("vllm", "helper", "deep", "json")),
    ],
)
def test_the_setting_comes_first_but_not_for_what_vllm_requires(origin_of, setting, package, release):
    assert origin_of(package, "vllm==0.10.2", setting=setting).release == release


@pytest.mark.parametrize("setting", ["old", "trl=", "=0.10.2", "0.10.2,0.9.2", "a b=0.10.2;c", "trl==0.10.2"])
def test_a_malformed_value_gets_one_line(monkeypatch, setting):
    monkeypatch.setenv("ALIASING_WRITTEN_FOR", setting)
    assert len(environment.problems()) == 1 and setting in environment.problems()[0]


def test_a_release_that_never_was_gets_one_line(origin_of, capsys):
    assert origin_of("trainer", "vllm==0.10.2", setting="0.10.7,trainer=0.10.7").release == "0.10.2"
    assert [line.count("no vLLM 0.10.7") for line in capsys.readouterr().err.splitlines()] == [1]


def test_a_namesake_of_a_distributions_package_is_not_that(origin_of, tmp_path, monkeypatch):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "trainer.py").touch()
    monkeypatch.syspath_prepend(tmp_path / "mine")
    assert origin_of("trainer", "vllm==0.10.2").release == ""
    link = {"url": (tmp_path / "mine").as_uri(), "dir_info": {"editable": True}}
    (tmp_path / "trainer_kit-1.0.dist-info" / "direct_url.json").write_text(json.dumps(link))
    assert origin_of("trainer", "vllm==0.10.2").release == "0.10.2"


def test_doctor_shows_each_release_and_what_it_restores(origin_of, tmp_path):
    (tmp_path / "vllm").mkdir()
    (tmp_path / "vllm" / "__init__.py").write_text("__version__ = '0.32.0'")
    origin_of("trainer", "vllm==0.7.3", setting="other=current,typo=0.10.7")
    found, problems = describe_packages()
    by_name = {each["package"]: each for each in found}
    assert by_name["trainer-kit"]["release"] == "0.7.3" and "vllm==0.7.3" in by_name["trainer-kit"]["source"]
    assert "EngineArgs(generation_config=)" in by_name["trainer-kit"]["restored"] and not by_name["other"]["restored"]
    assert len(problems) == 1 and "0.10.7" in problems[0]
