"""``check`` and ``fix`` with the general rules, and with ``--written-for``."""

import pytest

from tests.support.commands import brief

HEAD = "from vllm import EngineArgs, SamplingParams\nfrom vllm.multimodal.media import ImageMediaIO\n"
HEAD += "from vllm.v1.metrics.stats import SchedulerStats\nfrom vllm.model_executor.layers.layernorm import LayerNorm\n"

#: Its first parameter has another name, and may or may not mean the same.
RENAMED = "LayerNorm(positional arguments) changed"


def findings(commands, code, *options):
    commands.write({"code.py": HEAD + code})
    return brief(commands.run("check", "--json", *options, "code.py").json["findings"])


@pytest.mark.parametrize(
    ("code", "release", "expected"),
    [
        ("SchedulerStats(num_corrupted_reqs=0)", "current", ["SchedulerStats(num_corrupted_reqs=) adapted"]),
        ("SchedulerStats(1, 2, 3)", "current", []),
        ("SchedulerStats(1, 2, 3)", "0.10.2", ["SchedulerStats(positional arguments) adapted"]),
        ("SchedulerStats(1, 2, 3, num_skipped_waiting_reqs=1)", "0.10.2", []),
        ("LayerNorm(8)", "0.13.0", [RENAMED, "LayerNorm(eps=) adapted"]),
        ("LayerNorm(8, 1e-3)", "0.13.0", [RENAMED]),
        (
            "SamplingParams(1, 2)",
            "v0.10.2",
            ["SamplingParams(positional arguments) adapted", "SamplingParams(best_of=) adapted"],
        ),
    ],
)
def test_check(commands, code, release, expected):
    found = findings(commands, code, "--written-for", release)
    assert [each for each in found if not each.startswith("vllm.v1.metrics.stats:SchedulerStats ")] == expected


def test_check_goes_by_the_setting(commands, monkeypatch):
    monkeypatch.setenv("ALIASING_WRITTEN_FOR", "0.13.0")
    assert findings(commands, "LayerNorm(8)") == [RENAMED, "LayerNorm(eps=) adapted"]


def test_check_serves_later_names(commands):
    commands.write({"code.py": "from vllm.utils.argparse_utils import FlexibleArgumentParser\n"})
    assert commands.run("check", "--vllm", "0.10.2", "code.py").status == 1
    assert commands.run("check", "--vllm", "0.10.2", "--written-for", "0.13.0", "code.py").status == 0


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "SchedulerStats(1, 2, 3,  # step\n  f(4))",
            "SchedulerStats(1, 2, step_counter=3,  # step\n  current_wave=f(4))",
        ),
        ("SchedulerStats(1, 2, (3, 4))", "SchedulerStats(1, 2, step_counter=(3, 4))"),
        ("SchedulerStats(1, 2, (3 + 1), 4)", "SchedulerStats(1, 2, (3 + 1), 4)"),
        ("SchedulerStats(1, 2, 3, *rest)", "SchedulerStats(1, 2, 3, *rest)"),
        ("LayerNorm(8,)", "LayerNorm(8,)"),
        ("EngineArgs('m',)", "EngineArgs('m',)"),
        ("EngineArgs(model='m', swap_space=2)", "EngineArgs(model='m')"),
        ("EngineArgs(model='m', **more)", "EngineArgs(model='m', **more)"),
        ("EngineArgs()", "EngineArgs(model='facebook/opt-125m')"),
    ],
)
def test_fix_spells_out_what_the_call_meant(commands, before, after):
    commands.write({"code.py": HEAD + before})
    for _ in range(2):
        commands.run(
            "fix",
            "--written-for",
            "0.13.0" if "Norm" in before else "0.9.2" if "Args" in before else "0.10.2",
            "code.py",
        )
        assert (commands.path / "code.py").read_text() == HEAD + after


def test_a_bad_release_gets_one_line(commands):
    commands.write({"code.py": HEAD})
    done = commands.run("check", "--written-for", "0.10.7", "code.py")
    assert done.status == 2 and done.err.count("\n") == 1 and "no vLLM 0.10.7" in done.err
