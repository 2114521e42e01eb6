"""Asks this engine for every name and module that the catalog says it has lost, and prints what went wrong."""

import importlib
import json
import os
import sys
import traceback

import vllm

from aliasing.catalog.stints import SUBMODULE
from aliasing.session import SESSION

resolver = SESSION.resolver()
ROOT = os.path.dirname(vllm.__file__)
unloadable = {}


def load(module):
    """The module, or None if plain vLLM cannot import it here either. It is tried once: a retry can fail otherwise."""
    if module not in unloadable:
        try:
            return importlib.import_module(module)
        except Exception as error:  # noqa: BLE001  Any error counts, and the test judges each.
            frames = [
                frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith("<")
            ]
            unloadable[module] = f"{type(error).__name__}: {str(error)[:200]} [{frames[-1].filename}]"
    return None


def check(answer):
    """None if the old path gives the very object that is at its home."""
    place, home = answer.place, answer.home
    new = load(home.module) if home else None
    if home and new is None:
        return None
    if home and home.name and not hasattr(new, home.name):
        return f"{home} is not there"
    old = load(place.module)
    if old is None:
        return None
    if place.name in vars(old):  # What is installed wins.
        return None
    if home and (getattr(old, place.name, None) if place.name else old) is not (
        getattr(new, home.name) if home.name else new
    ):
        return f"it is not {home}"
    return None


places = dict.fromkeys(
    stint.place for stint in resolver.catalog if stint.kind != SUBMODULE and resolver.has_ended(stint)
)
answers = [resolver.resolve(place) for place in places]
served = [answer for answer in answers if answer.is_served and not answer.place.module.endswith(".__main__")]
reachable = [
    answer for answer in served if resolver.resolve(answer.place._replace(name="")).status in ("present", "served")
]
wrong = {str(answer.place): problem for answer in reachable if (problem := check(answer))}
result = {
    "position": resolver.position,
    "served": len(served),
    "reachable": len(reachable),
    "wrong": wrong,
    "unloadable": unloadable,
}
print(f"\nRESULT {json.dumps(result)}")
sys.stdout.flush()
os._exit(0)
