"""Published plugins, with no network. docs/ecosystem.md has the outcomes."""

import os

import pytest

from scripts import engines
from scripts.ecosystem import installing
from scripts.ecosystem.__main__ import FAILS, LOADS, REFUSED, sweep
from tests.support.engine import EAGER, PROGRAMS, result_of

pytestmark = pytest.mark.long


def folder(word):
    (requirements,) = (each for name, each in installing.listed().items() if word in name)
    return installing.folder_of(requirements)


@pytest.mark.engine("official")
def test_the_sweep(engine):
    folders = {word: folder(word) for word in ("vllm-canon", "happy-vllm", "value-steer", "hotwire-vllm")}
    plain, ours = (sweep(engine.name, folders, active=active) for active in (False, True))
    assert [each.verdict for each in plain.values()] == [FAILS, FAILS, FAILS, LOADS]
    assert [each.verdict for each in ours.values()] == [LOADS, LOADS, REFUSED, LOADS]


#: What each plugin needs beside it.
NEEDS = {
    "meralion": ("librosa==0.11.0", "lazy-loader==0.4", "soundfile==0.13.1"),
    **dict.fromkeys(("ablated", "exionos"), ("torchvision==0.28.0",)),
}


def run(engine, plugin, **options):
    folders = folder(plugin), *(installing.folder_of([each]) for each in NEEDS.get(plugin, ()))
    arguments = PROGRAMS / "published_plugins.py", plugin, os.pathsep.join(map(str, folders))
    return engine.run(*arguments, PYTHONPATH=str(engines.ROOT), **EAGER, **options)


@pytest.mark.engine
@pytest.mark.parametrize(
    ("engine", "plugin"),
    [
        *(("new", plugin) for plugin in ("ablated", "canon", "exionos", "meralion", "raif")),
        *(("newest", plugin) for plugin in ("canon", "raif")),
        ("new-gpu", "hotwire"),
    ],
    indirect=["engine"],
)
def test_a_plugin_gives_the_tokens_that_transformers_does(engine, plugin):
    result = result_of(run(engine, plugin))[plugin]
    assert "error" not in result and result["tokens"] == result["expected"] != result["without the plugin"], result


@pytest.mark.engine("new")
@pytest.mark.parametrize(
    ("plugin", "reason"),
    [
        ("ablated", "has no attribute 'GatedDeltaNetAttention'"),
        ("canon", "No module named 'vllm.attention'"),
        ("exionos", "configs.qwen3_5"),
    ],
)
def test_it_fails_without_aliasing(engine, plugin, reason):
    done = run(engine, plugin, active=False, generates=False)
    assert "error" in result_of(done)[plugin] and reason in done.stdout, done.stdout[-6000:]
