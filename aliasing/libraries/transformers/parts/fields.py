"""The attributes that each config class had on transformers 4, with their defaults, from the survey."""

from __future__ import annotations

import ast
import functools
import os
from typing import Any

from aliasing.catalog.periods import header
from aliasing.catalog.store import DATA
from aliasing.plan.releases import LAST_TRANSFORMERS_4, TRANSFORMERS
from aliasing.runtime import callers
from aliasing.runtime.packages import PACKAGES

#: As the first of a pair in place of a default: the attribute had the value of the second.
SAME_AS = "="

_TIED = {"tie_embedding": (SAME_AS, "tie_word_embeddings")}
# Checkpoints hold these, so the survey of the classes cannot show them, or shows the wrong value.
_BY_HAND: dict[str, dict[str, Any]] = {
    "Gemma2Config": {"hidden_act": (SAME_AS, "hidden_activation")},
    "Lfm2Config": {"block_ff_dim": (SAME_AS, "intermediate_size"), **_TIED},
    "Lfm2MoeConfig": _TIED,
    "PreTrainedConfig": {"tie_word_embeddings": False},  # transformers 5 ties nothing for a config that lacks it.
}


@functools.cache
def _rows() -> dict[str, str]:
    with open(os.path.join(DATA, "transformers", "fields.tsv"), encoding="utf-8") as file:
        if file.readline() != header("fields", 1):
            raise ValueError(f"{file.name} is not in the format that this version of aliasing reads")
        return dict(line.rstrip("\n").split("\t") for line in file)


@functools.cache
def of(name: str) -> dict[str, Any]:
    return {**ast.literal_eval(_rows().get(name, "{}")), **_BY_HAND.get(name, {})}


@callers.untraced
def owner(cls: type, field: str) -> str:
    """The name of the nearest of transformers' classes that had the field, or nothing."""
    names = (base.__name__ for base in cls.__mro__ if base.__module__.startswith("transformers."))
    return next((name for name in names if field in of(name)), "")


@callers.untraced
def default(cls: type, field: str) -> Any:
    if field == "tie_word_embeddings" and PACKAGES.of_class(cls).predates(LAST_TRANSFORMERS_4, TRANSFORMERS):
        return True  # The config is as old as its reader, and its checkpoints left the default out.
    return of(owner(cls, field))[field]


def holder(config: Any, field: str) -> Any:
    """The config that has the field now. A multimodal one used to have those of its language model."""
    text = config.__dict__.get("text_config")  # It is a dict while the config is being built from a file.
    is_there = field in getattr(text, "__dict__", ()) and field not in config.__dict__
    return text if is_there and owner(type(config), "hidden_size") else config
