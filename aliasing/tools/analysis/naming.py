"""Tells the class of one of vLLM's objects from its name, since the catalog holds no types.

vLLM names an attribute after its class: ``model_config`` is a ``ModelConfig``, and ``llm_engine`` an ``LLMEngine``.
"""

from __future__ import annotations

import os
import re
from collections import defaultdict
from functools import cached_property

from aliasing.catalog import changed
from aliasing.catalog.history import History
from aliasing.catalog.periods import Place
from aliasing.catalog.table import Table

_DEFINITION = re.compile(r"^(?:(vllm\S*):|\t([A-Z]\w+)\t\S+)$", re.MULTILINE)
_LOST_METHOD = re.compile(rf"(?<!\S)(\w+_\w+),(\w+),{changed.METHOD},")


class Naming:
    def __init__(self, history: History) -> None:
        self._history, self._resolver = history, history.resolver
        self._classes: dict[str, Place | None] = {}
        self._is_gone: dict[str, bool] = {}

    def class_of(self, name: str) -> Place | None:
        """The one class that is named as the last two or more words of an attribute's or a function's name."""
        if name not in self._classes:
            words = name.strip("_").split("_")
            found = (self._only_class("".join(words[start:])) for start in range(len(words) - 1))
            self._classes[name] = next(filter(None, found), None)
        return self._classes[name]

    def class_that_lost(self, method: str, receiver: str) -> Place | None:
        """For ``receiver.method()``, where no class of vLLM's has such a method any more.

        The receiver's name must end as the class's does, as ``hf_to_vllm_mapper`` and ``WeightsMapper`` do.
        """
        word = receiver.rpartition("_")[2].capitalize()
        place = next((each for each in self._lost_methods.get(method, ()) if word and each.name.endswith(word)), None)
        if place and method not in self._is_gone:
            having = self._history.search(f"\t{method}(")
            self._is_gone[method] = not any(method in self._history.members(each) for each in having)
        return place if place and self._is_gone[method] else None

    def _only_class(self, key: str) -> Place | None:
        rows = {self._resolver.definition(place) for place in self._by_lower_name.get(key, ())}
        places = [row.place for row in rows if row and row.kind == "class"]
        return places[0] if len(places) == 1 else None

    @cached_property
    def _by_lower_name(self) -> dict[str, list[Place]]:
        found, module = defaultdict(list), ""
        lines = Table(os.path.join(self._resolver.catalog.directory, "api.tsv")).lines()
        for heading, name in _DEFINITION.findall("\n".join(line for line in lines if not line.startswith("\t\t"))):
            module = heading or module
            if name:
                found[name.lower()].append(Place(module, name))
        return found

    @cached_property
    def _lost_methods(self) -> dict[str, list[Place]]:
        found = defaultdict(list)
        for module, line in self._resolver.catalog.index("changed").items():
            for method, cls in _LOST_METHOD.findall(line):
                found[method].append(Place(module, cls))
        return found
