"""Whether a call fits a function, and whether one function can take the calls that are made to another."""

from __future__ import annotations

import ast
from typing import NamedTuple

from aliasing.tools.analysis.scopes import Function, last_name

#: Decorators that leave a function's parameters as they are.
_TRANSPARENT = frozenset(
    {"abstractmethod", "asynccontextmanager", "cache", "classmethod", "contextmanager", "deprecated", "final"}
    | {"inference_mode", "lru_cache", "no_grad", "override", "staticmethod"}
)
#: What makes a class take its fields as parameters, and the bases that bring none.
RECORD_DECORATORS = ("dataclass", "config")
RECORD_BASES = frozenset({"Struct", "NamedTuple"})
PLAIN_BASES = frozenset({"ABC", "Generic", "Protocol", "object"})


class Signature(NamedTuple):
    positional: tuple[str, ...]
    keyword_only: tuple[str, ...]
    required: frozenset[str]
    takes_args: bool = False
    takes_keywords: bool = False

    @classmethod
    def of(cls, function: Function | ast.Lambda, bound: bool = False) -> Signature:
        given = function.args
        positional = [parameter.arg for parameter in [*given.posonlyargs, *given.args]]
        keywords = dict(zip((parameter.arg for parameter in given.kwonlyargs), given.kw_defaults, strict=True))
        required = positional[bound : len(positional) - len(given.defaults)]
        required += [name for name, default in keywords.items() if default is None]
        return cls(
            tuple(positional[bound:]), tuple(keywords), frozenset(required), bool(given.vararg), bool(given.kwarg)
        )

    @property
    def names(self) -> tuple[str, ...]:
        return self.positional + self.keyword_only

    def __str__(self) -> str:
        star = ["*args"] if self.takes_args else ["*"] if self.keyword_only else []
        return f"({', '.join([*self.positional, *star, *self.keyword_only, *['**kwargs'] * self.takes_keywords])})"


class Mismatch(NamedTuple):
    """How a replacement differs from the function whose calls it gets."""

    lacks: list[str]  # parameters that it would be given and does not take
    requires: list[str]  # those that it needs and would not be given
    misplaces: list[str]  # those that both have, in different positions


def compare(replacement: Signature, original: Signature) -> Mismatch:
    def plain(name: str) -> str:
        return name.strip("_")

    own, theirs = [plain(name) for name in replacement.names], [plain(name) for name in original.names]
    lacks = [
        name
        for index, name in enumerate(original.names)
        if plain(name) not in own
        and not (
            replacement.takes_keywords
            and (name not in original.required or name in original.keyword_only or replacement.takes_args)
        )
        and not (replacement.takes_args and len(replacement.positional) <= index < len(original.positional))
    ]
    is_open = original.takes_args or original.takes_keywords
    requires = [name for name in replacement.names if name in replacement.required and plain(name) not in theirs]
    misplaces = [
        name
        for index, name in enumerate(original.positional)
        if name in replacement.positional and replacement.positional.index(name) != index
    ]
    return Mismatch(lacks, [] if is_open else requires, misplaces)


def is_plain(function: Function) -> bool:
    """Whether the parameters that are written are those that callers meet."""
    return _TRANSPARENT.issuperset(map(last_name, function.decorator_list))


def has_decorator(function: Function | ast.ClassDef, *names: str) -> bool:
    return any(last_name(decorator) in names for decorator in function.decorator_list)
