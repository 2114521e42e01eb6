"""Makes a small program of each declaration: its own example, or else a plain use of the old form."""

import re
from textwrap import indent

from aliasing import libraries
from aliasing.catalog.periods import Place
from aliasing.libraries import homes

#: No program shows these: a note alters nothing, a flag is no Python, and a result is tested in cases/.
UNSHOWN = ("default", "flag", "result", "metric", "behaviour", "offered", "shape")


def examples(history):
    """Each change that the history's vLLM has made, with each of its programs."""
    catalog = history.resolver.catalog
    now = catalog.rank(history.resolver.position.release)
    for change in libraries.all_changes():
        if change.form not in UNSHOWN and change.action != "note" and catalog.rank(change.last) < now:
            yield from ((change, _program(change, use, history)) for use in _uses(change, history))


def _uses(change, history):
    name, place = change.target.name, Place.parse(change.target.path)
    if change.form == "variable":
        return [f"vllm.envs.{change.name}"]
    if change.form == "name":
        return [f"assert {name} is not None\nNone"]
    if change.form == "awaited":
        return [f"await it.{change.method}()"]
    if change.form == "attribute":
        is_now_a_function = history.resolver.definition(place).kind == "function"
        return [change.example or f"{name if is_now_a_function else 'it'}.{change.name}"]
    signature = history.signature(place, change.method)
    if signature is None and change.form != "override":
        return []  # The method has gone too.
    if change.form == "keyword" and change.by_hook and change.name in signature.names:
        return []  # It has come back.
    if change.form == "added" and change.name not in signature.names:
        return []
    if re.search(r"^(it\.|[A-Z]\w+[.(]|get_rope)|\n", change.example):
        return [change.example]
    callee = f"it.{change.method}" if change.method else name
    built = [each.name for each in change.target.changes if each.form == "added"]
    if change.form == "position":
        given = [f"{each}={_VALUES.get(each, 'mock.Mock()')}" for each in signature.required]
        rest = [each for each in given if each.partition("=")[0] not in (*change.order, *built)]
        return [f"{callee}({', '.join([*(_VALUES.get(each, 'mock.Mock()') for each in change.order), *rest])})"]
    given = [
        f"{each}={_VALUES.get(each, 'mock.Mock()')}" for each in signature.required if each not in (*built, change.new)
    ]
    if change.method == "score":  # It takes its first two only by position.
        given = [each.partition("=")[2] for each in given]
    if change.form == "added":
        return [f"{callee}({', '.join(given)})"]
    values = dict.fromkeys([change.example or "1", *map(repr, change.harmless[:1])])
    return [f"{callee}({', '.join([*given, f'{change.name}={value}'])})" for value in values]


_VALUES = {"config": "mock.Mock([])", "lora_int_id": "1", "prompt_token_ids": "[1]"}


def _program(change, use, history):
    place, lines = Place.parse(change.target.path), ["import vllm, vllm.envs", "from unittest import mock"]
    name = place.name or "object"
    if place.name:
        home, _ = homes.find(change.target.path, history.resolver)
        module = home.module if home.name == name and change.target.patch else place.module
        lines.append(f"from {module} import {name}")
    *steps, last = use.split("\n")
    return "\n".join([*lines, f"async def use(it: {name}):", indent("\n".join([*steps, f"return {last}"]), "    "), ""])
