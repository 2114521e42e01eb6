"""What changed behind the same names from 0.14 on, and needs a running engine. cases/recent.py has the rest."""

import pytest

from tests.support.engine import EAGER, PROGRAMS

OLD_POOLING = {"kept": ["last"], "shape": [6, 128], "ends with the embedding": True}


@pytest.mark.engine("mid", "new", "newest")
def test_an_embedding_server_of_an_old_release(engine):
    program = PROGRAMS / "pooling_clients.py"
    assert engine.result(program, active=engine.name != "mid", ALIASING_WRITTEN_FOR="0.13.0", **EAGER) == OLD_POOLING


@pytest.mark.long
@pytest.mark.engine("new")
def test_a_later_embedding_server_is_left_alone(engine):
    found = engine.result(PROGRAMS / "pooling_clients.py", ALIASING_WRITTEN_FOR="0.26.0", **EAGER)
    assert found == {"kept": ["first"], "shape": [128], "ends with the embedding": True}
