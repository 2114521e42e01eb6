"""Puts the general rules on the parts of vLLM that the clients mention.

A rule does nothing for current code, so a word too many is harmless. The point is to leave alone what vLLM runs for
each token, where no client has any use for it.
"""

import re
import sys
import weakref
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from aliasing import environment
from aliasing.catalog import changed
from aliasing.catalog.changed import BASE, CALL, FIELD, METHOD, RENAMED, Changed
from aliasing.catalog.periods import Place
from aliasing.catalog.resolver import Resolver
from aliasing.general import calls, members, overrides
from aliasing.general.context import context_of
from aliasing.general.texts import texts_of
from aliasing.patching.edits import Edits
from aliasing.patching.members import is_record
from aliasing.patching.wrappers import on_subclass
from aliasing.runtime.packages import PACKAGES, Package

_WORD = re.compile(r"[A-Za-z_]\w*")


class Demand:
    def __init__(self, resolver: Resolver) -> None:
        self._resolver, self._context = resolver, context_of(resolver)
        self._modules: dict[str, ModuleType] = {}
        self._words: set[str] = set()
        #: Whether a client cannot be read, as in a notebook, and so may use anything.
        self._is_open = False
        self._releases: set[str] = set()
        self._read: set[str] = set()
        self._reviewed: weakref.WeakSet[type] = weakref.WeakSet()
        self._done: dict[tuple[int, Changed | str], object] = {}

    def start(self, edits: Edits) -> None:
        edits.on_import(self._loaded)
        edits.on_undo(self._context.edits.undo)
        for package in (PACKAGES.for_all(), *PACKAGES.clients()):
            self.meet(package)
        named = ((name, module) for name, module in sys.modules.copy().items() if name.partition(".")[0] == "vllm")
        modules = [module for name, module in named if isinstance(module, ModuleType) and module.__name__ == name]
        self.mention(set().union(*(_bases_named(module, self._words) for module in modules)))
        for module in modules:
            self._loaded(module)

    def meet(self, package: Package) -> None:
        """A client has appeared, or has turned out to be older."""
        if package.is_current():
            return
        before = self._is_open, len(self._releases)
        self._releases |= {package.release()} - {""}
        self._is_open |= package.is_client and not package.path and package.may_be_old
        words: set[str] = set()
        if package.is_client and package.path not in self._read:
            self._read.add(package.path)
            words.update(*map(_WORD.findall, texts_of(package)))
        for warn in self._context.warnings:
            warn(package)
        self.mention(words, is_all_new=before != (self._is_open, len(self._releases)))

    def mention(self, words: set[str], is_all_new: bool = False) -> None:
        """With ``is_all_new``, the words that it has had call for another look too."""
        if words <= self._words and not is_all_new:
            return
        modules = list(self._modules.values())
        news = words.union(*(_bases_named(module, words) for module in modules)) - self._words
        self._words |= news
        for module in modules:
            self._look(module, None if is_all_new else news)

    def _loaded(self, module: ModuleType) -> None:
        name = module.__name__
        if name.partition(".")[0] != "vllm" or environment.excludes(name):
            return
        self._modules[name] = module
        for entry in changed.entries(self._resolver, name, f",{FIELD},"):
            if isinstance(cls := _owner(module, entry), type) and is_record(cls) and self._claim(cls, entry):
                members.add_member(cls, entry, self._context)
        self.mention(_bases_named(module, self._words))
        self._look(module, None)

    def _look(self, module: ModuleType, news: set[str] | None) -> None:
        """At what the new words bear on, or with None at everything."""
        for entry in self._mentioned(module.__name__, news):
            if (owner := _owner(module, entry)) is not None:
                self._apply(Place(module.__name__, entry.cls or entry.name), owner, entry)

    def _mentioned(self, module: str, news: set[str] | None) -> Iterator[Changed]:
        words = self._words if news is None else news
        line = changed.line_of(self._resolver, module)
        is_touched = news is None or not news.isdisjoint(line.replace(",", " ").split())
        for text in line.split() if is_touched else ():
            name, cls, _ = text.split(",", 2)
            if name in words or cls in words or (self._is_open and news is None):
                entry = Changed.decode(text)
                if entry.is_in_force(self._resolver):
                    yield entry
        yield from self._context.renames.get(module, ())

    def _apply(self, place: Place, owner: Any, entry: Changed) -> None:
        is_named = self._is_open or entry.name in self._words
        is_of_class = self._is_open or not entry.cls or entry.cls in self._words
        if entry.kind == CALL:
            if is_named and self._is_wanted(entry, is_of_class) and self._claim(owner, entry):
                calls.adapt(place, owner, entry, self._context)
        elif entry.kind != BASE and isinstance(owner, type):
            is_meant = (is_named and is_of_class) or not members.is_layer(owner)
            if is_meant and self._claim(owner, entry):
                members.add_member(owner, entry, self._context)
        is_overridable = entry.kind in (CALL, METHOD, RENAMED) and isinstance(owner, type)
        if is_named and is_overridable and self._claim(owner, "subclasses"):
            on_subclass(owner, self._review, self._context.edits)

    def _is_wanted(self, entry: Changed, is_of_class: bool) -> bool:
        """Whether a client may call it in a way that it no longer takes, or takes for something else."""
        if entry.cls and entry.name.startswith("forward"):  # It runs for each token, and the compiler looks into it.
            return False
        if any(entry.has_turned(self._resolver, each) or self._resolver.is_before(each) for each in self._releases):
            return True
        return bool(entry.names) and (is_of_class or not self._words.isdisjoint(entry.names))

    def _review(self, cls: type) -> None:
        if cls.__module__ not in self._modules and cls not in self._reviewed:
            self._reviewed.add(cls)
            overrides.review(cls, self._context)

    def _claim(self, owner: object, what: Changed | str) -> bool:
        """True once, whichever thread asks."""
        return self._done.setdefault((id(owner), what), mark := [owner]) is mark


def _bases_named(module: ModuleType, words: set[str]) -> set[str]:
    """A word may be another name for a class, whose bases have constructors and members too."""
    named = (value for name, value in vars(module).copy().items() if name in words and issubclass(type(value), type))
    return {base.__name__ for cls in named for base in cls.__mro__}


def _owner(module: ModuleType, entry: Changed) -> Any:
    """None where the entry is from a release in which the module defined it, or it was a class, and this is not."""
    value = vars(module).get(name := entry.cls or entry.name)
    if entry.cls and not isinstance(value, type):
        return None
    is_own = getattr(value, "__module__", None) == module.__name__ and getattr(value, "__name__", None) == name
    return value if is_own and not environment.excludes(f"{module.__name__}.{name}") else None
