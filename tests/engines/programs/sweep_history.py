"""Usage: sweep_history.py active|plain OUT   Tries each change in the history of vLLM's public API, as old code would.

The changes are read from the history itself, and not from the index or the rules that the run time goes by. A call is
run as far as vLLM's own function, and judged by the arguments that arrive there. OUT gets each change's outcome, the
message of its error, and the stated limit that covers it.
"""

import contextlib
import importlib
import inspect
import json
import os
import re
import sys
import tempfile
import traceback
import warnings
from collections import defaultdict
from pathlib import Path

import aliasing
from aliasing import LegacyWarning, libraries
from aliasing.catalog.changed import PROBED, entries
from aliasing.catalog.history import History
from aliasing.catalog.periods import Place
from aliasing.libraries import resolvers
from aliasing.libraries.vllm.defaults import LEFT_TO_THE_ENGINE, is_configuration
from aliasing.patching.members import definer, is_record
from aliasing.plan.derived import literal
from aliasing.runtime import notices
from aliasing.runtime.packages import PACKAGES

HISTORY = History(resolvers.for_release(resolvers.installed().position.release))
RELEASES = [each.version for each in HISTORY.resolver.catalog.releases]

DECLARED = {
    (HISTORY.resolver.definition(Place.parse(each.target.path)).place.name, each.name)
    for each in libraries.all_changes()
    if each.target.patch and each.form in ("attribute", "keyword") and not each.method
}

#: Those of the change that is being tried.
ERRORS = []

CLIENT = """
import vllm
def call(function, args, kwargs):
    result = function(*args, **kwargs)
    if hasattr(type(result), "__anext__"):
        result = result.__anext__()
    if hasattr(type(result), "send"):
        result.send(None)
    elif hasattr(type(result), "__enter__"):
        result.__enter__()
    elif hasattr(type(result), "__aenter__"):
        result.__aenter__().send(None)
def read(it, name): getattr(it, name)
def assign(it, name, value): setattr(it, name, value)
def derive(base, members): return type(base)("Own", (base,), {"__module__": __name__, **members})
"""


class Reached(BaseException):
    """It holds the function's arguments."""


class Value:
    """What a call passes. An adapter may pass a copy on, with more in it."""

    def __init__(self):
        self.mark = object()

    def is_passed_as(self, other):
        return getattr(other, "mark", None) is self.mark


def package(release):
    return "r" + release.replace(".", "_")


def client(release, words):
    """Code of that release which mentions these words, and the warnings that it gets for that."""
    Path(sys.path[0], f"{package(release)}.py").write_text(f"{CLIENT}\nwords = {'() '.join([*words, ''])!r}")
    importlib.invalidate_caches()
    with watched() as said:
        module = importlib.import_module(package(release))
    return module, " ".join(str(each.message) for each in said)


@contextlib.contextmanager
def watched():
    notices._warned.clear()
    notices._uses.clear()
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", LegacyWarning)
        yield said


def definitions():
    resolver = HISTORY.resolver
    for period in resolver.catalog:
        place = period.place
        if (
            period.kind in ("class", "function")
            and resolver.is_in_force(period)
            and "._" not in f"{place.module}.{place.name}"
        ):
            try:
                thing = vars(importlib.import_module(place.module)).get(place.name)
            except Exception:  # noqa: BLE001  It needs hardware or a library that is not here.
                thing = None
            yield place, thing if getattr(thing, "__module__", None) == place.module else None


def changes_of(place):
    """Each as a kind, a member, a name and the last release before it. An inherited one counts with its own class."""
    own = {fact.member for fact in HISTORY._own(place, HISTORY.now) if not fact.member.startswith(("_", "<"))}
    for name, last in HISTORY.lost_members(place).items():
        if name in own:
            yield "member", name, "", last
            was = HISTORY.signature(place, release=last)
            if HISTORY.signature(place, name, last):
                yield "override", name, "", last
            elif was and name in was.names and set(was.names) <= {fact.member for fact in HISTORY.facts(place)}:
                yield "field", name, "", last
    for method in own:
        now, seen = HISTORY.signature(place, method), set()
        for last, then in HISTORY.signatures(place, method) if now else ():
            moved = [name for name, other in zip(then.positional, now.positional, strict=False) if name != other]
            found = [("keyword", name) for name in then.names if name not in now.names]
            found += [("order", "")] * any(
                name in now.names or now.positional[then.positional.index(name)] in then.names for name in moved
            )
            found += [
                ("default", name)
                for name in now.defaults
                if then.defaults.get(name, now.defaults[name]) != now.defaults[name]
            ]
            found += [("result", "")] * (not then.returns_the_same(now))
            is_extended = then.positional == now.positional[: len(then.positional)] and set(then.names) < set(now.names)
            found += [("parameters", "")] * bool(
                method and is_extended and not (then.takes_keywords or then.takes_args)
            )
            yield from ((kind, method, name, last) for kind, name in found if (kind, name) not in seen)
            seen.update(found)


def blank(cls):
    with contextlib.suppress(TypeError, AttributeError):
        cls.__abstractmethods__ = frozenset()
    for build in (
        object.__new__,
        cls.__new__,
        lambda cls: cls.__base__.__new__(cls),
        tuple.__new__,
        lambda cls: next(iter(cls)),
        lambda cls: cls(),
        lambda cls: cls(**dict.fromkeys(getattr(cls, "__struct_fields__", ()), 1)),
    ):
        with contextlib.suppress(TypeError, ValueError, StopIteration):
            return build(cls)
    return None


def attempt(action, *arguments, stop_at=None):
    """An outcome, and what reached the function or was raised."""

    def trace(frame, event, argument):
        if frame.f_code is stop_at:
            raise Reached(dict(frame.f_locals))

    with watched() as said:
        sys.settrace(trace if stop_at else None)
        try:
            found = action(*arguments)
        except Reached as reached:
            found = reached.args[0]
        except Exception as error:  # noqa: BLE001  It is the result.
            ERRORS.append(error)
            return "raises", error
        finally:
            sys.settrace(None)
    return "warns" if said else "", found


def call(user, thing, method, args, kwargs):
    function = getattr(thing, method) if method else thing
    is_unbound = (
        method and inspect.isfunction(function) and not isinstance(inspect.getattr_static(thing, method), staticmethod)
    )
    inner = function
    if isinstance(function, type):
        inner = (
            getattr(thing, "__post_init__", None)
            if hasattr(thing, "__struct_fields__")
            else thing.__new__
            if issubclass(thing, tuple)
            else thing.__init__
        )
    code = getattr(inspect.unwrap(inner), "__code__", None)
    outcome, given = attempt(user.call, function, [blank(thing), *args] if is_unbound else args, kwargs, stop_at=code)
    if isinstance(given, dict):
        order = HISTORY.signature(thing_place[thing], method).positional
        if hasattr(thing, "__struct_fields__") and not method:
            given = {name: getattr(given["self"], name) for name in order}
        given |= dict(zip(order, given["args"] if isinstance(given.get("args"), tuple) else (), strict=False))
        given |= next((given[name] for name in ("kwargs", "data") if isinstance(given.get(name), dict)), {})
    return outcome, given if isinstance(given, dict | Exception) else {}


def try_call(user, place, thing, kind, method, name, last):
    then, now = HISTORY.signature(place, method, last), HISTORY.signature(place, method)
    values = {each: Value() for each in then.names} | {
        each: value for each in then.names if each not in now.names for value in literal(then.defaults.get(each))
    }
    args, kwargs = [], {each: values[each] for each in then.required}
    if kind == "keyword":
        kwargs = {each: Value() for each in [*now.required, name]}
    elif kind == "order":
        args, kwargs = (
            [values[each] for each in then.positional],
            {each: kwargs[each] for each in kwargs if each in then.keyword_only},
        )
    outcome, given = call(user, thing, method, args, kwargs)
    if kind == "keyword":
        return outcome or "adapted" * bool(notices.uses())
    if outcome:
        return outcome
    if kind == "order":
        return "adapted" * all(
            values[each].is_passed_as(given.get(each)) for each in then.positional if each in now.names
        )
    if kind == "default":
        return "adapted" * (literal(then.defaults[name]) == (given.get(name, Value()),))
    return "adapted" * any(
        "result" in label for each in PACKAGES.clients() for label in each.restored if (method or place.name) in label
    )


def try_override(user, place, thing, kind, method, last):
    then, now = HISTORY.signature(place, method, last), HISTORY.signature(place, method)
    scope = {"__name__": user.__name__}
    names = [*then.positional, *["*"] * bool(then.keyword_only), *then.keyword_only]
    exec(f"def own(_self, {', '.join(names)}): return 'own'", scope)
    member = inspect.getattr_static(thing, method, None) if kind == "parameters" else None
    own = classmethod(scope["own"]) if isinstance(member, classmethod | staticmethod) else scope["own"]
    outcome, cls = attempt(user.derive, thing, {method: own})
    if outcome:
        return outcome
    if kind == "override":
        if sum(callable(each) and inspect.unwrap(each) is own for each in vars(cls).values()) > 1:
            return "adapted"
        return attempt(cls.__new__, cls)[0] if "__new__" in vars(cls) else ""
    # As vLLM would call it: with all that it has today, and the new ones at their defaults.
    defaults = {each.name: each.default for each in inspect.signature(getattr(thing, method)).parameters.values()}
    kwargs = {each: Value() if each in (*then.names, *now.required) else defaults.get(each) for each in now.names}
    outcome, result = attempt(lambda: getattr(cls, method)(*[None] * inspect.isfunction(own), **kwargs))
    return "adapted" if result == "own" else outcome


def try_change(user, place, thing, kind, method, name, last):
    if method and not isinstance(thing, type):
        return "the class has become a function"
    if kind in ("member", "field", "override"):
        if any((base.__name__, method) in DECLARED for base in thing.__mro__):
            return "declared"
        if definer(thing, method):
            return "the class still has it, in a way that the history does not follow"
        if kind == "field" and not is_record(thing):
            return "the class is no dataclass, msgspec or pydantic class"
    # vLLM's CPU modules replace some functions, and a placeholder for a missing library raises that it is missing.
    is_out_of_reach = thing.__module__ != place.module or place.name == "PlaceholderModule"
    if is_out_of_reach or (isinstance(thing, type) and (it := blank(thing)) is None):
        return "cannot be tried here"
    if kind == "member":
        return attempt(user.read, it, method)[0] or "adapted"
    if kind == "field":
        outcome, _ = attempt(user.assign, it, method, Value())
        return outcome or "adapted" * bool(notices.uses())
    if kind in ("override", "parameters"):
        return try_override(user, place, thing, kind, method, last)
    return try_call(user, place, thing, kind, method, name, last)


def reason_for_leaving(place, thing, kind, method, name, last):
    """The limits that docs/general-rules.md states."""
    now = HISTORY.signature(place, method)
    if method.startswith("forward"):
        return "it runs for each token"
    if vars(thing).get("_is_protocol") or (isinstance(thing, type) and issubclass(thing, dict)):
        return "the class is a protocol or a TypedDict"
    if kind == "result" and any(each.form == "awaited" and each.method == method for each in libraries.all_changes()):
        return "declared"
    if kind == "order" and any(each.adapter and each.owner == place.name for each in libraries.all_changes()):
        return "declared"  # Its adapter passes a copy of an argument.
    if kind == "override" and method == "get_input_embeddings":
        return "adapted once the model is registered"
    if kind == "override" and any(
        isinstance(base, type) and base.__module__.startswith("vllm.") and each[:3] == (method, base.__name__, PROBED)
        for base in thing.__mro__
        for each in entries(HISTORY.resolver, base.__module__, method)
    ):
        return "vLLM still looks for a method of that name"
    if kind == "default":
        old, new = literal(HISTORY.signature(place, method, last).defaults[name]), literal(now.defaults[name])
        if (
            name in LEFT_TO_THE_ENGINE
            or (new == (None,) and is_configuration(place))
            or name in ("method", "pooling_task")
        ):
            return "the default is left to the engine"
        if not (old and new and isinstance(old[0], int | float | str)):
            return "the default was None, a collection or a name"
    if kind == "keyword" and name in getattr(thing, "__struct_fields__", ()):
        return "the class still has it, in a way that the history does not follow"
    if kind == "keyword" and now.takes_keywords:
        return "the keyword goes into **kwargs, to code that mentions it"
    return None


def names_of(place, kind, method, name, last):
    """An error names the change if it has one of these."""
    if kind == "parameters":
        return set(HISTORY.signature(place, method).names) - set(HISTORY.signature(place, method, last).names)
    return {name or method or place.name}


def judged(error, names):
    """An error shows something only if it names the change. It is ours if aliasing's own code has raised it."""
    if not any(re.search(rf"\b{each}\b", str(error)) for each in names):
        return "fails for another reason"
    is_ours = traceback.extract_tb(error.__traceback__)[-1].filename.startswith(os.path.dirname(aliasing.__file__))
    return "raises ours" if is_ours else "raises"


def sweep():
    results, by_release = {}, defaultdict(list)
    for place, thing in list(definitions()):
        for change in changes_of(place):
            results[" ".join((str(place), *change))] = "cannot be tried here", "", None
            by_release[change[3]] += [(place, *change)] * (thing is not None)
    for release, trials in by_release.items():
        user, said = client(release, {word for place, *change in trials for word in (place.name, *change[1:3])})
        for place, *change in trials:
            kind, method, _, _ = change
            thing = vars(sys.modules[place.module])[place.name]
            thing_place[thing] = place
            ERRORS.clear()
            outcome = try_change(user, place, thing, *change)
            outcome = outcome or "warns" * (f"{place.name}{'.' * bool(method)}{method}" in said and kind != "keyword")
            message = str(ERRORS[-1]) if outcome == "raises" else ""
            outcome = judged(ERRORS[-1], names_of(place, *change)) if outcome == "raises" else outcome
            limit = None if outcome else reason_for_leaving(place, thing, *change)
            results[" ".join((str(place), *change))] = outcome, message, limit
    return results


if __name__ == "__main__":
    mode, out = sys.argv[1:]
    os.environ["ALIASING_WRITTEN_FOR"] = ",".join(f"{package(each)}={each}" for each in RELEASES)
    if mode == "plain":
        aliasing.uninstall()
    import vllm.platforms

    vllm.platforms.current_platform.device_type = vllm.platforms.current_platform.device_type or "cpu"
    vllm.platforms.Platform.device_type = "cpu"
    sys.unraisablehook = lambda blank_objects_del: None
    thing_place = {}
    with tempfile.TemporaryDirectory() as folder:
        sys.path.insert(0, folder)
        Path(out).write_text(json.dumps(sweep()))
    os._exit(0)
