"""An index of the API history: which members and callables of a module have changed. docs/catalog.md has the format.

The history itself takes too long to ask about each module that is imported.
"""

from collections.abc import Iterator
from typing import NamedTuple

from aliasing.catalog.resolver import Resolver

CALL, BASE, FIELD, MEMBER, METHOD, PROBED, RENAMED = "call", "base", "field", "member", "method", "probed", "renamed"


class Changed(NamedTuple):
    """A callable whose signature has differed in some release, or a member or a base that a class has lost."""

    name: str
    cls: str  # empty for a function or a constructor
    #: A PROBED method is one that vLLM still looks for by name, and so may call if a subclass has it.
    kind: str
    #: The last release that had it. For a callable, each after which a call changed its meaning, joined by "/".
    last: str = ""
    back: str = ""  # the first that has it again
    #: The keywords that a callable has lost, or a member's likely successors, oldest first.
    names: tuple[str, ...] = ()

    def encode(self) -> str:
        return ",".join([*self[:5], *self.names]).rstrip(",")

    @classmethod
    def decode(cls, text: str) -> "Changed":
        name, owner, kind, last, back, *names = f"{text},,".split(",")
        return cls(name, owner, kind, last, back, tuple(filter(None, names)))

    def is_in_force(self, resolver: Resolver) -> bool:
        rank = resolver.catalog.rank
        is_back = self.back and rank(self.back) <= rank(resolver.position.release)
        return self.kind == CALL or (resolver.is_after(self.last) and not is_back)

    def has_turned(self, resolver: Resolver, release: str) -> bool:
        """Whether a call that was written for ``release`` may mean something else to the resolver's vLLM."""
        rank = resolver.catalog.rank
        first, end = sorted([rank(release), rank(resolver.position.release)])
        return any(first <= rank(turn) < end for turn in self.last.split("/") if turn)


def line_of(resolver: Resolver, module: str) -> str:
    """Its entries, still as text and with a space between them."""
    return resolver.catalog.index("changed").get(module, "")


def entries(resolver: Resolver, module: str, having: str = "") -> Iterator[Changed]:
    """Those in force. Only those that have this text in them are decoded."""
    line = line_of(resolver, module)
    found = (Changed.decode(text) for text in (line.split() if having in line else ()) if having in text)
    return (each for each in found if each.is_in_force(resolver))
