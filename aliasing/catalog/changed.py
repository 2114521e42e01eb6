"""An index of the API history: which members and callables of a module have changed.

The history itself takes too long to ask about each module that is imported.

A line has a module and its entries. An entry is a name, its class, a kind, the last release that had it, the first that
has it again, and further names.

- ``call``: A callable whose signature has changed. In place of the last release, it has each after which a call changed
  its meaning. Its further names are the keywords that it has lost.
- ``field``, ``member``: A lost attribute: of a class whose parameters are all members, or of another. Its further
  names are likely successors.
- ``method``: A lost method, with its likely successors.
- ``probed``: A lost method that vLLM still looks for with ``hasattr`` or ``getattr``.
- ``renamed``: A method that was only renamed, with its later names.
- ``idle``: A method that is still there, and that nothing in vLLM calls. It has the last release that called it.
- ``aliased``: A method that is still there, but only as another name for the one that vLLM calls in its place.
- ``base``: A built-in exception that the class has ceased to be.

A method counts as renamed if another came with the same parameters, annotations and decorators, and 90% of the words of
its body. An abstract one needs a like name, or the same rename in another class. ``scripts/survey/not_renamed.tsv``
lists the pairs that pass this and mean something else; it is model-labelled. A likely successor came as the member
went, and has a like name. It is only ever named, never called.
"""

import functools
from collections.abc import Iterator
from typing import NamedTuple

from aliasing.catalog.resolver import Resolver

CALL, BASE, FIELD, MEMBER, METHOD, PROBED, RENAMED = "call", "base", "field", "member", "method", "probed", "renamed"
IDLE, ALIASED = "idle", "aliased"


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
    """Its entries, still as text and with a space between them. A definition that has moved brings its own along."""
    line = functools.partial(resolver.catalog.line, "changed")
    came = [old for new, old in resolver.origins.copy().items() if new.module == module and new.name == old.name]
    brought = (text for old in came for text in line(old.module).split() if old.name in text.split(",")[:2])
    return " ".join([line(module), *brought]).strip() if came else line(module)


def entries(resolver: Resolver, module: str, having: str = "") -> Iterator[Changed]:
    """Those in force. Only those that have this text in them are decoded."""
    line = line_of(resolver, module)
    found = (Changed.decode(text) for text in (line.split() if having in line else ()) if having in text)
    return (each for each in found if each.is_in_force(resolver))
