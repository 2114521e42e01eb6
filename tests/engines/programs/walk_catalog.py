"""Usage: walk_catalog.py QUESTIONS   Asks this engine for everything that the catalog says it has lost.

QUESTIONS is a JSON file of further names to try: "moves" from an independent oracle, and a "corpus" of imports.
"""

import importlib
import inspect
import json
import os
import sys
from types import FunctionType

from aliasing.catalog.drift import drift_of
from aliasing.catalog.history import History
from aliasing.catalog.periods import SUBMODULE, Place
from aliasing.libraries import resolvers
from aliasing.patching import wrappers

resolver = resolvers.installed()
unloadable = {}
undefined = set()


def load(module):
    """The module, or None if it cannot be imported. It is tried once, since a retry can fail in another way."""
    if module not in unloadable:
        try:
            return importlib.import_module(module)
        except Exception as error:  # noqa: BLE001  Any error is a result, and the test context each.
            unloadable[module] = f"{type(error).__name__}: {error}"[:400]
    return None


def problem_with(answer):
    """None if the old path gives the very object that is at its home."""
    place, home = answer.place, answer.home
    new = load(home.module) if home else None
    if home and new is None:
        return None
    if home and home.name and not hasattr(new, home.name):
        undefined.add(str(home))
        return None
    old = load(place.module)
    if old is None or home is None or place.name in vars(old):  # What is installed wins.
        return None
    served = getattr(old, place.name, None) if place.name else old
    real = getattr(new, home.name) if home.name else new
    is_same = served is real or (
        isinstance(real, str | int) and served == real
    )  # vllm.envs makes a new one for each read.
    return None if is_same else f"it is not {home}"


def try_import(module, name):
    """The object, or the ImportError."""
    namespace = {}
    try:
        exec(f"from {module} import {name} as found" if name else f"import {module} as found", namespace)
    except ImportError as error:
        return error
    return namespace["found"]


def judge_move(old, name, new):
    home = load(new)
    if home is None or not hasattr(home, name):
        return "unloadable"
    if load(old) is None and not unloadable[old].startswith("ModuleNotFoundError: No module named 'vllm"):
        return "unloadable"
    return "same" if try_import(old, name) is getattr(home, name) else f"{old}:{name}"


def judge_import(module, name):
    found = try_import(module, name)
    return str(found) if isinstance(found, ImportError) else "works"


def live_value(change):
    """The name that the live object gives the position, or the default. None if it cannot be had, or is not told."""
    home = resolver.resolve(change.place).home
    found = getattr(load(home.module), home.name, None)
    if not callable(found := getattr(found, "fn", found)):  # A Triton kernel holds its function.
        return None
    parameters = inspect.signature(found).parameters
    if change.parameter:
        return repr(parameters[change.parameter].default) if change.parameter in parameters else None
    leading = list(parameters.values())[: change.position + 1]
    return None if any(each.kind == each.VAR_POSITIONAL for each in leading) else leading[change.position].name


def judge_parameters():
    """For the rows that say what this release has, as an old one or as a new one: what they say, and what it has."""
    here, newest = History(resolver), History(resolvers.for_release(resolver.catalog.releases[-1].version))
    places = dict.fromkeys(row.place for row in resolver.catalog if row.kind in ("class", "function") and row.successor)
    claims = [(each, each.now) for place in places for each in drift_of(place, here)]
    past = (each for place in places for each in drift_of(place, newest))
    claims += [(each, each.was) for each in past if each.release == resolver.position.release]
    return {each.label: (said, live_value(each)) for each, said in claims if resolver.was_defined(each.place)}


def is_vllms_own(replacement):
    """vLLM's CPU backend patches some of its own functions. Our wrappers go on as this program turns out to be old."""
    is_wrapper = isinstance(replacement, FunctionType) and replacement.__globals__ is vars(wrappers)
    return is_wrapper or getattr(replacement, "__module__", "").startswith("vllm.v1.worker.cpu")


with open(sys.argv[1]) as file:
    questions = json.load(file)
load("vllm.entrypoints.llm")  # Some of vLLM's modules can only be imported after others.
before = {name: dict(vars(module)) for name, module in sys.modules.items() if name.startswith("vllm.")}
if load("vllm.platforms").current_platform.is_cpu():
    # Other platforms import these kernels. Where the CPU has loaded another variant of them, that aborts the process.
    sys.modules.setdefault("vllm._C", None)

ended = (period.place for period in resolver.catalog if period.kind != SUBMODULE and resolver.has_ended(period))
served = [answer for answer in map(resolver.resolve, dict.fromkeys(ended)) if answer.is_served]
served = [answer for answer in served if answer.place.module != "vllm.envs"]  # It has an adapter of its own.
served = [answer for answer in served if resolver.resolve(Place(answer.place.module)).status in ("present", "served")]
result = {
    "served": len(served),
    "wrong": {str(answer.place): problem for answer in served if (problem := problem_with(answer))},
    "undefined": sorted(undefined),
    "unloadable": dict(unloadable),
    "unchecked": sum(
        bool({answer.place.module, answer.home and answer.home.module} & set(unloadable)) for answer in served
    ),
    "moves": {release: [judge_move(*move) for move in moves] for release, moves in questions["moves"].items()},
    "corpus": {f"{module}:{name}": judge_import(module, name) for module, name in questions["corpus"]},
    "parameters": judge_parameters(),
    "changed": [
        f"{module}:{name}"
        for module, names in before.items()
        for name, value in names.items()
        if callable(value) and (now := vars(sys.modules[module]).get(name)) is not value and not is_vllms_own(now)
    ],
}
print(f"\nRESULT {json.dumps(result)}", flush=True)
os._exit(0)
