"""What a project's CI needs of ``check``: its own release, its gates, a baseline, and SARIF."""

import json

import pytest

from tests.support.commands import brief

SERVED = "from vllm.lora.models import LoRAModel\n"  # last in 0.12.0
GONE = "from vllm.lora.models import LongContextLoRAContext\n"  # last in 0.9.2
LOST = "import vllm\ndef f(mapper):\n    mapper.get_unstacked_mapper()\n"  # last in 0.28.0


def client(requirement, code):
    metadata = f"Metadata-Version: 2.1\nName: own\nVersion: 1\nRequires-Dist: {requirement}\n"
    info = {"site/own-1.dist-info/METADATA": metadata, "site/own-1.dist-info/RECORD": "own/__init__.py,,\n"}
    return {**info, "site/own/__init__.py": "import vllm\n", "site/own/inner/a.py": code}


@pytest.mark.parametrize(("release", "status"), [("0.26.0", 1), ("0.30.0", 0)])
def test_a_use_that_was_dead_on_the_packages_own_release_is_a_note(commands, release, status):
    commands.write(client(f"vllm=={release}", LOST))
    done = commands.run("check", "--json", "site/own")
    (date,) = done.json["dates"]
    assert (date["path"], date["vllm"]["release"], date["vllm"]["firm"]) == ("site/own", release, True)
    assert (done.status, len(done.json["findings"]), len(done.json["notes"])) == (status, status, 1 - status)
    assert f"site/own was written for vLLM {release}: own requires vllm" in commands.run("check", "site/own").out
    assert commands.run("check", "--written-for", "current", "site/own").status == 1


@pytest.mark.parametrize(("release", "found"), [("0.9.2", 2), ("0.10.2", 1), ("0.13.0", 0)])
def test_the_option_dates_all_the_code(commands, release, found):
    commands.write({"a.py": SERVED + GONE})
    document = commands.run("check", "--json", "--written-for", release, "a.py").json
    assert (len(document["findings"]), len(document["notes"])) == (found, 2 - found)


def test_a_use_of_transformers_is_not_held_against_a_release_of_vllm(commands):
    commands.write({"a.py": "import transformers\ntokenizer.batch_encode_plus(texts)"})
    assert len(commands.run("check", "--json", "--written-for", "0.10.2", "a.py").json["findings"]) == 1


def test_each_script_has_its_own_date_and_a_half_ported_one_hides_nothing(commands):
    commands.write({"a.py": SERVED, "b.py": f"from vllm.lora.lora_model import LoRAModel\n{GONE}"})
    done = commands.run("check", "--json", ".")
    dates = [(each["path"], each["vllm"]["release"], each["vllm"]["firm"]) for each in done.json["dates"]]
    assert dates == [("a.py", "0.12.0", False), ("b.py", "0.9.2", False)]
    assert (done.status, done.json["notes"]) == (1, [])


def test_the_fallback_for_a_name_that_is_not_served_to_the_package_is_needed(commands):
    commands.write({"a.py": f"try:\n    {SERVED}except ImportError:\n    from vllm.v1.sample.sampler import Sampler\n"})
    statuses = [commands.run("check", "--written-for", each, "a.py").status for each in ("0.12.0", "0.20.0")]
    assert statuses == [0, 1]


VERSION = "import sys, vllm\nfrom packaging.version import Version\nV = Version(vllm.__version__)\n"


@pytest.mark.parametrize(
    ("code", "refuses"),
    [
        ("if V > Version('0.12'):\n    raise RuntimeError('too new')", True),
        ("if V < Version('0.12'):\n    raise RuntimeError('too old')", False),
        ("if V < Version('0.9'):\n    a = 1\nelif V < Version('0.12'):\n    a = 2\nelse:\n    sys.exit(1)", True),
        ("assert Version('0.8') <= V <= Version('0.12')", True),
        ("assert V >= Version('0.8')", False),
        ("def f():\n    if V < Version('0.12'):\n        return\n    raise ImportError", True),
        ("if V not in SpecifierSet('>=0.8,<0.12'):\n    log('no')\n    raise ValueError", True),
        ("require_version('vllm>=0.8,<=0.12')", True),
        ("require_version('vllm>=0.8')", False),
        ("if V > Version('0.12'):\n    warn('too new')", False),
        ("if V > Version('0.12'):\n    if bad:\n        raise ValueError", False),
        ("try:\n    if V > Version('0.12'):\n        raise ImportError\nexcept ImportError:\n    pass", False),
    ],
)
def test_a_gate_that_refuses_the_target(commands, code, refuses):
    blocking = [each for each in brief(commands.findings(VERSION + code)) if each.endswith("fails")]
    assert blocking == ["version refused changed fails"] * refuses


@pytest.mark.parametrize(("release", "status"), [("0.8.5", 1), ("0.11.0", 1), ("0.20.0", 0)])
def test_a_gate_that_refused_the_codes_own_release_too_is_a_note(commands, release, status):
    code = "if V == Version('0.8.5'):\n    a = 1\nelif V != Version('0.11.0'):\n    raise ValueError"
    commands.write({"a.py": VERSION + code})
    assert commands.run("check", "--written-for", release, "a.py").status == status


def test_a_baseline_lets_only_what_is_new_fail(commands, monkeypatch):
    def check(*more):
        return commands.run("check", "--baseline", "known.json", *more)

    commands.write({"src/a.py": GONE + SERVED, "src/b.sh": "vllm serve m --calculate-kv-scales"})
    assert check("src").status == 2 and "--update-baseline" in check("src").err
    assert check("src", "--update-baseline").status == 0
    commands.write({"src/a.py": f"moved = 1\n{SERVED}{GONE}"})
    assert check("src", "--strict").status == 0
    assert check("src/b.sh", "--update-baseline").status == 0 and check("src").status == 0

    commands.write({"src/c.py": GONE, "pyproject.toml": '[tool.aliasing]\nbaseline = "known.json"'})
    monkeypatch.chdir("src")
    done = commands.run("check", ".")
    assert done.status == 1 and [line[:4] for line in done.out.splitlines() if "fails:" in line] == ["c.py"]
    commands.write({"src/c.py": "", "src/a.py": GONE * 2})
    done = commands.run("check", ".")
    assert done.status == 1 and "1 use no longer found" in done.out


def test_format_1_of_a_baseline_is_read(commands):
    entry = {"path": "a.py", "name": "vllm.lora.models:LongContextLoRAContext", "fails": True, "count": 1}
    commands.write({"a.py": GONE, "b.json": json.dumps({"version": 1, "findings": [entry]}).encode("utf-8-sig")})
    done = commands.run("check", "--json", "--baseline", "b.json", "a.py")
    assert done.status == 0 and done.json["findings"][0]["in_baseline"]


@pytest.mark.parametrize(("text", "cause"), [('{"version": 2}', "format 2"), ("<<<<<<<", "no baseline"), ("[]", "no ")])
def test_a_bad_baseline_is_named_and_not_written_over(commands, text, cause):
    commands.write({"a.py": GONE, "b.json": text})
    done = commands.run("check", "--baseline", "b.json", "--update-baseline", "a.py")
    assert (done.status, (commands.path / "b.json").read_text()) == (2, text) and cause in done.err


def test_sarif(commands):
    commands.write({"a b#.py": SERVED + GONE + "import vllm\nvllm.LLM('m', task='[x](y){0}')", "bad.py": "("})
    done = commands.run("check", "--format", "sarif", ".")
    (run,) = done.json["runs"]
    assert (done.status, done.json["version"], run["invocations"][0]["executionSuccessful"]) == (1, "2.1.0", False)
    served, gone, refused, *_ = run["results"]
    assert (served["level"], gone["level"]) == ("warning", "error")
    assert gone["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "a%20b%23.py"},
        "region": {"startLine": 2, "startColumn": 30},
    }
    assert run["tool"]["driver"]["rules"][gone["ruleIndex"]]["id"] == gone["ruleId"]
    assert r"\[x\](y){{0}}" in refused["message"]["text"]
