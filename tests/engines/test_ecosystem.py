"""Published plugins, with no network. docs/ecosystem.md has the outcomes."""

import os

import pytest

from scripts import engines
from scripts.ecosystem import installing
from scripts.ecosystem.__main__ import FAILS, LOADS, REFUSED, sweep
from tests.support.engine import EAGER, PROGRAMS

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


def generates_as_transformers_does(engine, case, *needs):
    folders = os.pathsep.join(map(str, [folder(case), *(installing.folder_of([each]) for each in needs)]))
    program = PROGRAMS / "published_plugins.py"
    result = engine.result(program, case, folders, PYTHONPATH=str(engines.ROOT), **EAGER)[case]
    assert "error" not in result and result["tokens"] == result["expected"] != result["without the plugin"], result


@pytest.mark.engine("new")
def test_raif_puts_its_schema_into_the_prompt(engine):
    generates_as_transformers_does(engine, "raif")


@pytest.mark.engine("new-gpu")
def test_hotwire_steers_a_request(engine):
    generates_as_transformers_does(engine, "hotwire")


@pytest.mark.engine("new")
def test_meralions_logits_processor_bans_repeats(engine):
    generates_as_transformers_does(engine, "meralion", "librosa==0.11.0", "lazy-loader==0.4", "soundfile==0.13.1")
