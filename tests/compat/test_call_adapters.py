"""The generic adapters, on classes that stand for no library."""

import asyncio
import dataclasses
import inspect
from functools import partial

import pytest

from aliasing import LegacyWarning, notices
from aliasing.patching import calls, members
from aliasing.patching.edits import Edits
from aliasing.patching.keywords import Translator
from aliasing.patching.verdict import Rows, Verdict

rows = Rows("Job")
VERDICTS = [
    rows.translate("colour", "1.0", "color", None),
    rows.translate("depth", "1.0", "options.depth", None),
    rows.translate("later", "9.0", "not_here_yet"),
    rows.drop("cache", "1.0", "it did nothing", 4),
    rows.refuse("magic", "1.0", "it is gone", False, use="science"),
    rows.drop("size", "9.0", "it will go"),
]


@pytest.fixture(autouse=True)
def fresh_notices(monkeypatch):
    monkeypatch.setattr(notices, "_uses", {})
    monkeypatch.setattr(notices, "_warned", set())
    monkeypatch.delenv("ALIASING_WARN", raising=False)


@pytest.fixture
def edits():
    return Edits()


@pytest.fixture
def job(edits):
    @dataclasses.dataclass
    class Job:
        color: str = "auto"
        size: int = 1
        options: dict = dataclasses.field(default_factory=dict)

        @property
        def broken(self):
            return self.options.no_such_method()

    members.add_fields(Job, Translator(Job, VERDICTS), (), edits)
    members.add_attributes(Job, [Rows("Job", "attribute").refuse("spell", "1.0", "it is gone")], edits)
    calls.wrap_method(Job, "__init__", edits, partial(calls.translating, verdicts=VERDICTS, target=Job))
    return Job


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"size": 3}, {"size": 3}),
        ({"colour": "red"}, {"color": "red"}),
        ({"colour": "red", "color": "red"}, {"color": "red"}),
        ({"colour": "red", "color": "auto"}, {"color": "red"}),
        ({"colour": None, "color": "red"}, {"color": "red"}),
        ({"depth": 2, "options": {"a": 1}}, {"options": {"a": 1, "depth": 2}}),
        ({"cache": 4, "magic": False}, {}),
    ],
)
def test_keywords(job, old, new):
    assert job(**old) == job(**new)


@pytest.mark.parametrize(
    ("args", "kwargs", "message"),
    [
        ((), {"colour": "red", "color": "blue"}, "conflict"),
        (("blue",), {"colour": "red"}, "conflict"),
        (("blue",), {"color": "blue", "cache": 4}, "multiple values"),
        ((), {"depth": 2, "options": {"depth": 3}}, "conflict"),
        ((), {"magic": True}, "it is gone. Use science"),
        ((), {"later": 1}, "unexpected keyword argument 'later'"),
    ],
)
def test_errors(job, args, kwargs, message):
    with pytest.raises(TypeError, match=message):
        job(*args, **kwargs)


def test_a_drop_warns_at_the_callers_line(job):
    with pytest.warns(LegacyWarning, match="it did nothing") as caught:
        job(cache=5), job(cache=6)
    assert [each.filename for each in caught] == [__file__]


def test_attributes(job):
    one = job()
    one.colour, one.depth = "red", 2
    assert vars(one) == {"color": "red", "size": 1, "options": {"depth": 2}}
    assert (one.colour, one.depth, one.cache, one.magic) == ("red", 2, 4, False)
    with pytest.raises(TypeError, match="science"):
        one.magic = True
    with pytest.raises(AttributeError, match="it is gone"):
        one.spell  # noqa: B018
    with pytest.raises(AttributeError, match="no_such_method"):
        one.broken  # noqa: B018


def test_an_assignment_with_nowhere_to_go_is_an_error(job):
    assert not hasattr(job(), "later")
    with pytest.raises(TypeError, match="neither"):
        job().later = 1


def test_undo(job, edits):
    edits.undo()
    assert not {"colour", "__getattr__"} & vars(job).keys()
    with pytest.raises(TypeError, match="colour"):
        job(colour="red")


def test_a_function_that_takes_every_old_form_is_not_wrapped():
    assert calls.translating(lambda size: size, VERDICTS[-1:]) is None


def test_arguments_that_are_keywords_now():
    def run(self, first, *, color=None):
        return first, color

    position = Verdict("Job.run", "position", "", "translate", "1.0", stable=1, order=("colour",))
    adapted = calls.translating(run, [position, *VERDICTS])
    assert adapted(None, 1, "red") == (1, "red")
    with pytest.raises(TypeError, match="positional"):
        adapted(None, 1, "red", "too many")


def test_a_stream_keeps_its_kind_and_is_closed_with_its_reader():
    closed = []

    async def stream(color):
        try:
            yield color
            yield color
        finally:
            closed.append(True)

    async def read():
        items = adapted(colour="red")
        first = await anext(items)
        await items.aclose()
        return first, list(closed)

    adapted = calls.translating(stream, VERDICTS)
    assert inspect.isasyncgenfunction(adapted) and inspect.signature(adapted) == inspect.signature(stream)
    assert asyncio.run(read()) == ("red", [True])
