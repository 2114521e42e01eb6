"""What becomes of the flags that a command gives to vLLM."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from aliasing.catalog.periods import Place
from aliasing.libraries.vllm import engine_args
from aliasing.plan.calls import Step
from aliasing.tools.analysis import declared, settings
from aliasing.tools.analysis.findings import Outcome
from aliasing.tools.analysis.launch.commands import Command
from aliasing.tools.analysis.launch.shell import COMPUTED, Word
from aliasing.tools.analysis.library import Library

_SERVER = Place("vllm.entrypoints.openai.cli_args", "FrontendArgs")


class Flags:
    def __init__(self, library: Library) -> None:
        self._resolver, self._history = library.resolver, library.history
        own = (*engine_args.args.changes, *engine_args.async_args.changes)
        flags = (each for each in own if each.form in ("keyword", "flag") and not each.method and len(each.name) > 1)
        self._old = {each.name: each for each in flags if self._resolver.is_after(each.last)}
        self._judged = functools.cache(lambda *flag: list(self._outcomes(*flag)))
        #: The base names of the files that a command has named with --config.
        self.configs: set[str] = set()
        telling = [each for each in self._old.values() if "_" in each.name]
        #: These find the old flags whose names no other program is likely to have: all, and those that are refused.
        self.any_old = _pattern([each.name for each in telling])
        self.refused = _pattern([each.name for each in telling if each.action == "refuse"])

    @functools.cached_property
    def options(self) -> set[str]:
        """The names of all the flags that vLLM has had."""
        past = (each for place in (Place.parse(engine_args.PATH), _SERVER) for each in self._history.signatures(place))
        return {"host", "port", "config", *self._old, *(name for _, each in past for name in each.names)}

    def of(self, command: Command) -> Iterator[tuple[Word, Outcome]]:
        """Each old flag, without its value."""
        words = command.words
        names = {index: _name(each.text) for index, each in enumerate(words) if each.text.startswith("--")}
        if not command.is_sure and not self._are_mostly_vllms(list(names.values())):
            return
        for index, name in names.items():
            flag, equals, text = words[index].text.partition("=")
            if not equals:
                text = "true" if index + 1 in names or index + 1 == len(words) else words[index + 1].text
            if name == "config":
                self.configs.add(os.path.basename(text))
            if command.is_sure or "_" in name:
                for outcome in self._judged(name, flag.partition(".")[2], text):
                    yield Word(flag, words[index].offset), outcome

    def _are_mostly_vllms(self, names: list[str]) -> bool:
        """From the first that is one of vLLM's, since those before it may be Docker's."""
        known = [name.removeprefix("no_") in self.options for name in names]
        start = next((index for index, name in enumerate(names) if known[index] and name != "device"), None)
        return start is not None and sum(known[start:]) > 0.6 * len(known[start:])

    def _outcomes(self, name: str, key: str, text: str) -> Iterator[Outcome]:
        value = False if name.startswith("no_") else _value(text)
        if change := self._old.get(name) or self._old.get(name.removeprefix("no_")):
            is_refused = change.action == "refuse" and not change.adapter and not change.is_harmless(value)
            yield declared.outcome_of(Step(change, change.message)) if is_refused else declared.accepted(change)
        for each in [key] if key else value if isinstance(value, dict) else ():
            if inner := settings.of_key(name, each.replace("-", "_"), self._resolver):
                yield declared.accepted(inner)
        pairs = engine_args.PAIRS
        if name == "limit_mm_per_prompt" and re.match(r"\w+=\d", text) and self._resolver.is_after(pairs.last):
            yield declared.accepted(pairs)


def computed(command: Command) -> list[Word]:
    """The words of a command of vLLM's that may turn out to be flags. The model and a flag's value are none."""
    words = command.words if command.is_sure else []
    return [
        word
        for before, word in pairwise(words)
        if word.text.lstrip("-").startswith(COMPUTED)
        and (word.text.endswith("@") or not re.fullmatch(r"serve|-[^=]+", before.text))
    ]


@functools.lru_cache(4096)
def _name(word: str) -> str:
    return re.split("[=.]", word[2:], maxsplit=1)[0].replace("-", "_")


def _pattern(names: list[str]) -> re.Pattern[str]:
    spellings = "|".join(name.replace("_", "[-_]") for name in names)
    return re.compile(rf"(?<!\w)(?:{spellings or '(?!)'})(?![\w-])")


def _value(text: str) -> Any:
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(text.lower() if text.lower() in ("true", "false") else text)
    return text
