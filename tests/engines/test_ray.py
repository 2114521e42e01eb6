import json

import pytest

from tests.support.engine import EAGER, PROGRAMS
from tests.support.sandbox import ROOT


@pytest.mark.engine("new")
def test_the_documented_runtime_env_reaches_actors_of_a_head_started_apart(engine):
    done = engine.run(
        PROGRAMS / "ray_cluster.py",
        ROOT / "examples" / "ray_job.py",
        active=False,
        generates=False,
        ALIASING_MASK_VOCAB="300",
    )
    assert done.returncode == 0, done.stdout[-8000:]
    assert "WITHOUT False" in done.stdout
    result = json.loads(done.stdout.partition("RESULT ")[2].splitlines()[0])
    assert result == {"same": True, "adapter": [True, 7], "mask": "300"}


@pytest.mark.engine("new-gpu")
def test_an_engine_over_two_nodes_has_the_mask_on_each_or_refuses_to_start(engine):
    found = engine.result(PROGRAMS / "ray_nodes.py", active=False, timeout=900, **EAGER)
    assert (found["as_documented"], found["unchecked"]) == ([77] * 3, [300] * 3)
    assert "a worker does not have it on" in found["without_aliasing"]["error"]
    assert "ALIASING_MASK_VOCAB is 400, and 100 in the front end" in found["with_another_mask"]["error"]
