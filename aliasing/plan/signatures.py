"""The parameters of a callable, and their text form in the catalog."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

_SPACE = r"\x20"


class Signature(NamedTuple):
    """Without ``self`` or ``cls``, for a method."""

    positional: tuple[str, ...] = ()
    keyword_only: tuple[str, ...] = ()
    defaults: Mapping[str, str] = {}  # as source code
    takes_args: bool = False
    takes_keywords: bool = False
    is_async: bool = False
    is_wrapped: bool = False  # A decorator or a foreign base stands before it, so callers may meet other parameters.
    ignores_keywords: bool = False  # Its body never reads its ``**kwargs``.
    returns: int = 0  # the length of the tuple; 1 for what is plainly no tuple, and 0 where that is not known

    @property
    def names(self) -> tuple[str, ...]:
        return self.positional + self.keyword_only

    @property
    def required(self) -> list[str]:
        return [name for name in self.names if name not in self.defaults]

    def misfit(self, count: int, keywords: Collection[str], is_complete: bool) -> str:
        """Why it cannot bind so many positional arguments and these keywords, unknown ones aside. Empty if it can."""
        if count > len(self.positional) and not self.takes_args:
            return f"takes {len(self.positional)} arguments by position, not {count}"
        if twice := [name for name in self.positional[:count] if name in keywords]:
            return f"gets {twice[0]} both by position and by keyword"
        missing = [name for name in self.required if name not in keywords and name not in self.positional[:count]]
        return f"also needs {', '.join(missing)}" if missing and is_complete else ""

    def means_the_same(self, other: "Signature") -> bool:
        """Whether a call that both take is the same call, in its positions, its defaults and its result."""
        return (
            all(one == another for one, another in zip(self.positional, other.positional, strict=False))
            and self.defaults.keys().isdisjoint(other.required)
            and all(other.defaults.get(name, text) == text for name, text in self.defaults.items())
            and set(self.positional).isdisjoint(other.keyword_only)
            and self.returns_the_same(other)
        )

    def returns_the_same(self, other: "Signature") -> bool:
        return self.is_async == other.is_async and len({self.returns, other.returns} - {0}) < 2

    def _words(self) -> list[str]:
        star = ["*args"] if self.takes_args else ["*"] if self.keyword_only else []
        return [*self.positional, *star, *self.keyword_only, *["**kwargs"] * self.takes_keywords]

    def __str__(self) -> str:
        return f"({', '.join(self._words())})"

    def encode(self) -> str:
        """Such as ``(a b=1 * c)async2``."""
        words = (f"{word}={self.defaults[word]}" if word in self.defaults else word for word in self._words())
        marks = "async" * self.is_async + "?" * self.is_wrapped + "!" * self.ignores_keywords + str(self.returns or "")
        return f"({' '.join(word.replace(' ', _SPACE) for word in words)}){marks}"

    @classmethod
    def decode(cls, text: str) -> "Signature":
        inside, _, marks = text[1:].rpartition(")")
        words = [word.partition("=") for word in inside.split()]
        names = [name for name, _, _ in words]
        star = next((index for index, name in enumerate(names) if name.startswith("*")), len(names))
        return cls(
            tuple(names[:star]),
            tuple(name for name in names[star:] if not name.startswith("*")),
            {name: default.replace(_SPACE, " ") for name, _, default in words if default},
            "*args" in names,
            "**kwargs" in names,
            "async" in marks,
            "?" in marks,
            "!" in marks,
            int(marks.lstrip("async?!") or 0),
        )
