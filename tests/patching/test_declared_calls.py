"""Declarations at run time, on classes that stand for no library."""

import asyncio
import dataclasses
import inspect
from types import ModuleType
from unittest import mock

import pytest

from aliasing import LegacyWarning
from aliasing.patching.edits import Edits, Found
from aliasing.patching.wrappers import wrap
from aliasing.plan.change import Refused, Target
from aliasing.runtime import declared, notices
from aliasing.runtime.packages import PACKAGES


def _known_size(size, given):
    if size not in ("small", "large"):
        raise Refused("it is no size")
    return {"size": 1 if size == "small" else 9}


JOB = Target("vllm.jobs:Job", "jobs")
JOB.translate("colour", "1.0", "color", None)
JOB.translate("hue", "0.9", "colour", None)
JOB.translate("depth", "1.0", "options.depth", None)
JOB.translate("kind", "1.0", "a size", None, convert=_known_size)
JOB.translate("later", "9.0", "not_here_yet")
JOB.drop("cache", "1.0", "it did nothing", 4)
JOB.refuse("magic", "1.0", "it is gone", False, use="science")
JOB.drop("size", "9.0", "it will go")
JOB.of("attribute").refuse("spell", "1.0", "it is gone")


def adapt(thing, changes, edits=None):
    module = ModuleType("jobs")
    module.thing = thing
    target, found, edits = Target("vllm.jobs:thing", "jobs"), Found(module, "thing"), edits or Edits()
    target.changes = list(changes)
    declared.add_members(target, None, found, edits)
    declared.adapt_methods(target, None, found, edits, early=False)
    return module.thing


@pytest.fixture(autouse=True)
def fresh_notices(monkeypatch):
    monkeypatch.setattr(notices, "_uses", {})
    monkeypatch.setattr(notices, "_warned", set())
    monkeypatch.delenv("ALIASING_WARN", raising=False)
    PACKAGES.use(None)  # This file starts each test undated.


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

    return adapt(Job, JOB.changes, edits)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"size": 3}, {"size": 3}),
        ({"colour": "red"}, {"color": "red"}),
        ({"hue": "red"}, {"color": "red"}),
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
    def run(size): ...

    assert adapt(run, [change for change in JOB.changes if change.name == "size"]) is run


def test_arguments_that_are_keywords_now():
    def run(first, *, color=None):
        return first, color

    target = Target("vllm.jobs:run", "jobs")
    target.reorder("1.0", "first colour")
    adapted = adapt(run, [*target.changes, *JOB.changes])
    assert adapted(1, "red") == (1, "red")
    with pytest.raises(TypeError, match="fits neither order"):
        adapted(1, "red", "too many")


def test_an_old_order_that_only_a_value_shows():
    def run(rank=0, size=0):
        return rank, size

    target = Target("vllm.jobs:run", "jobs")
    target.reorder("1.0", "config rank", when=lambda args, kwargs: isinstance(args[0], dict))
    target.unused("config", "1.0", "nothing reads it")
    adapted = adapt(run, target.changes)
    assert (adapted({}, 3), adapted(2, 3), adapted(config={}, rank=4)) == ((3, 0), (2, 3), (4, 0))


def test_settings_are_checked_together_whatever_their_order():
    @dataclasses.dataclass
    class Options:
        engine: str = "auto"
        turbo: bool = False

        def __post_init__(self):
            assert self.engine != "auto" or not self.turbo

    @dataclasses.dataclass
    class Car:
        options: Options = dataclasses.field(default_factory=Options)

    target = Target("vllm.jobs:Car", "jobs")
    for name, default in (("turbo", False), ("engine", "auto")):
        target.translate(name, "1.0", f"options.{name}", default)
    assigned = adapt(Car, target.changes)()
    assigned.turbo, assigned.engine = True, "v8"
    assert Car(turbo=True, engine="v8") == assigned == Car(Options("v8", True))


def test_a_subclass_keeps_a_field_of_its_own(job):
    @dataclasses.dataclass(kw_only=True)
    class Own(job):
        cache: str
        colour: str

    own = Own(cache="disk", colour="mine")
    assert (own.cache, own.colour, own.color) == ("disk", "mine", "auto") and notices.uses() == ()
    with pytest.raises(TypeError, match="missing 2 required"):
        Own()


def test_a_subclass_keeps_a_value_that_the_old_field_never_took(job):
    class Own(job):
        __module__ = "program"

    mine, legacy = Own(), Own()
    mine.kind, legacy.kind = "gsm8k", "large"
    assert (mine.kind, mine.size, legacy.size) == ("gsm8k", 1, 9)
    with pytest.raises(TypeError, match="no size"):
        job().kind = "gsm8k"


@pytest.mark.parametrize(
    "look",
    [
        lambda one: mock.Mock(spec=one),
        mock.create_autospec,
        inspect.getmembers,
    ],
)
def test_listing_an_object_is_no_legacy_use(job, look):
    look(job())
    assert notices.uses() == ()
    assert "cache" not in dir(job()) and job().cache == 4 and len(notices.uses()) == 1


def test_introspection_sees_the_real_parameters(job):
    assert inspect.getfullargspec(job.__init__).args == ["self", "color", "size", "options"]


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

    adapted = adapt(stream, JOB.changes)
    assert inspect.isasyncgenfunction(adapted) and inspect.signature(adapted) == inspect.signature(stream)
    assert asyncio.run(read()) == ("red", [True])


def test_an_inherited_method_is_not_wrapped_in_another_library():
    base = type("Base", (), {"__module__": "library", "size": lambda self: 1})
    own = type("Own", (base,), {"__module__": "jobs"})
    wrap(own, "size", lambda size, self: size(self) + 1, Edits())
    assert (own().size(), base().size()) == (2, 1)
