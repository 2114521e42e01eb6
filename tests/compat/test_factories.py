"""The short way through the adapters, on a class that stands for no library."""

import inspect
import textwrap
from types import SimpleNamespace

import pytest

from aliasing.patching import calls
from aliasing.patching.factories import with_shortcut
from aliasing.patching.verdict import Rows

SOURCE = """
class Job:
    def __init__(self, **fields):
        self.fields = fields

def make({parameters}):
{body}
"""


@pytest.fixture
def adapt(tmp_path, monkeypatch):
    monkeypatch.delenv("ALIASING_WARN", raising=False)

    def adapt(body="return Job(color=color, size=size)", parameters="color=None, size=1"):
        path = tmp_path / "jobs.py"
        path.write_text(SOURCE.format(parameters=parameters, body=textwrap.indent(body, "    ")))
        namespace = {}
        exec(compile(path.read_text(), str(path), "exec"), namespace)
        adapted = calls.translating(namespace["make"], [Rows("make").translate("colour", "1.0", "color")])
        direct = []

        def build(**fields):
            direct.append(fields)
            return job(**fields)

        job = namespace["Job"]
        return SimpleNamespace(make=with_shortcut(adapted, job, build), direct=direct, namespace=namespace)

    return adapt


def test_a_current_call_takes_it_and_a_legacy_one_does_not(adapt):
    jobs = adapt()
    assert jobs.make(colour="red").fields == {"color": "red", "size": 1} and not jobs.direct
    assert jobs.make("red", size=2).fields == jobs.direct[0] == {"color": "red", "size": 2}
    assert str(inspect.signature(jobs.make)) == "(color=None, size=1)"


@pytest.mark.parametrize(
    ("args", "kwargs", "message"),
    [
        (("blue",), {"colour": "red"}, "conflict"),
        ((), {"weight": 1}, r"make\(\) got an unexpected keyword argument 'weight'"),
        ((1, 2, 3), {}, r"make\(\) takes from 0 to 2 positional"),
    ],
)
def test_errors(adapt, args, kwargs, message):
    with pytest.raises(TypeError, match=message):
        adapt().make(*args, **kwargs)


def test_a_class_that_is_patched_in_later_is_the_one_that_is_built(adapt):
    jobs = adapt()
    jobs.namespace["Job"] = dict
    assert jobs.make(size=2) == {"color": None, "size": 2}


@pytest.mark.parametrize(
    "shape",
    [
        {"body": "return color if isinstance(color, Job) else Job(color=color)"},
        {"body": "return Job.other(color)"},
        {"body": "return Job(\n    color=color,\n    kind=Job,\n)"},
        {"body": "return color"},
        {"parameters": "color=None, *, size=1"},
        {"parameters": "color=None, size=1, **others"},
        {"parameters": "color=None, size=1, _cls=None"},
    ],
)
def test_there_is_none_where_it_could_differ(adapt, shape):
    assert adapt(**shape).make is None
