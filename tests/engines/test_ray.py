import json

import pytest

from tests.support.engine import PROGRAMS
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
